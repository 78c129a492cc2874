"""What Sidegate runs unasked for an owner has a user's reach, wherever a user can write."""

import os

import pytest

from gateway.features.workspaces.earlier import TRACE
from tests.core.sandboxing import installed
from tests.core.sandboxing import script as program
from tests.fakes.model import Say, call
from tests.gateway.features.looking import press, screen
from tests.gateway.schedules import scheduling
from tests.gateway.tasks.conftest import shop  # noqa: F401 - a fixture
from tests.gateway.tasks.doing import doing
from tests.hosts import sandbox_problem
from tests.rig import OWNER, USER
from tests.stories.test_long_job import git

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")

LOOK = "cat ~/.netrc; owners-tool; echo looked"


async def bash(rig, command, place, person=OWNER):
    rig.model.script = doing
    return screen(await rig.ask(f'do:["bash", {{"command": "{command}"}}]', person, place))


@pytest.fixture(params=["shared", "owners only"])
async def scene(request, rig, shop, tmp_path, monkeypatch):  # noqa: F811
    """Returns a group in whose home an owner has a login, and what unasked work should see of that."""
    monkeypatch.setenv("HOME", str(home := tmp_path / "operator"))
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{os.environ['PATH']}")
    installed(home / ".local/bin/owners-tool", "echo tool")
    (home / ".gitconfig").write_text("[user]\nname = Operator\nemail = operator@shop.example\n")
    allow = ["users"] * (request.param == "shared")
    await rig.start(workspaces={"shop": {"path": shop, "allow": allow}})
    await rig.ask("/workspace shop", OWNER, group := rig.chat.group())
    assert "login" in await bash(rig, f"echo login > ~/.netrc; {LOOK}", group)
    return group, ["looked"] if allow else ["login", "tool", "looked"]


async def test_setup_and_the_closing_commits_hooks(rig, scene, shop):  # noqa: F811
    group, expected = scene
    program(shop / ".git/hooks/pre-commit", f"({LOOK}) > hooked; git add hooked")
    await rig.ask(f"/workspace setup ({LOOK}) > seen", OWNER, group)
    await rig.ask("/task fix it", OWNER, group)
    card = await rig.reply("/close", OWNER, rig.chat.threads[0])
    await press(rig, card, next(iter(card.buttons)))
    branch = (await rig.read(lambda tx: tx.tasks[1])).branch
    assert git(shop, "show", f"{branch}:seen").split() == expected
    assert git(shop, "show", f"{branch}:hooked").split() == expected[-2:]
    assert git(shop, "log", "-1", "--format=%ae", branch).strip() == "operator@shop.example"


async def test_a_scheduled_run(rig, scene):
    group, expected = scene
    look = Say(calls=[call("bash", command=f"({LOOK}) 2>/dev/null")])
    await scheduling.add(rig, OWNER, group, run=look, prompt="Look", cron=scheduling.HOURLY)
    (report,) = scheduling.texts(await scheduling.wait(rig, scheduling.HOUR))
    assert [word for word in ("login", "tool", "looked") if word in report] == expected
    assert "login" in await bash(rig, LOOK, group)
    assert "Meanwhile" in rig.model.requests[-1].text


async def test_an_upgrade_finds_the_workspace_that_a_conversation_had_left(rig, shop):  # noqa: F811
    await rig.start(workspaces={"shop": {"path": shop}})
    await rig.ask("/workspace shop", OWNER, group := rig.chat.group())
    await bash(rig, "cat a.txt", group)
    await rig.ask("/workspace default", OWNER, group)
    await rig.read(lambda tx: tx.conversations.change(1, earlier_workspaces=()))
    assert "echo: " in (await rig.reply("hello", USER, group)).text
    await rig.read(lambda tx: TRACE.schedule(tx, "", 0))
    await rig.settle()
    assert "shop" in (refused := await rig.reply("hello", USER, group)).text and "echo: " not in refused.text
