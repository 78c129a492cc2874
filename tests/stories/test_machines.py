"""Other machines, behind a stand-in for `ssh` that runs the far command here with a home of its own."""

import shutil
import sys

import pytest
from pydantic import ValidationError

from gateway.cli.machine_checks import check_machine
from gateway.settings import Settings
from tests.agents import outside
from tests.fakes.forges import FakeGitHub
from tests.fakes.forges import site as forges
from tests.gateway.features.looking import press, screen
from tests.gateway.test_network import ALLOW, site
from tests.hosts import end_commands, sandbox_problem
from tests.machines.chats import *  # noqa: F403
from tests.machines.chats import Far, make_shop
from tests.rig import OWNER

__all__ = ["site"]


@pytest.fixture
async def far(rig, tmp_path, monkeypatch):
    if sandbox_problem() or not shutil.which("git"):
        pytest.skip("there is no sandbox, or no git")
    (home := tmp_path / "far").mkdir()
    real = f'for last; do :; done; HOME={home} exec sh -c "$last"'
    entry = {"ssh": "big", "python": sys._base_executable}
    yield await Far.begin(rig, monkeypatch, tmp_path, "ssh", real, entry, make_shop(tmp_path / "shop"), home)
    for state in home.glob(".local/state/sidegate-host/*"):
        end_commands(state)


async def test_an_outside_agent_runs_there(rig, far):
    await outside.begin(rig)
    assert await rig.ask("hello")
    session = await rig.read(lambda tx: tx.conversations[2].session)
    assert session and session.id and session.workspace == f"//big{far.shop}", screen(rig.chat.seen)
    assert list(far.states.glob("**/sandbox/agents/*/2/*-owners")) and not list(
        rig.data.glob("sandbox/agents/*")
    )


async def test_an_allowed_host_is_not_allowed_for_the_same_folder_here(rig, far, site):
    fetch = f"curl -s {site}"
    await rig.start(workspaces={"shop": {"path": far.shop, "machine": "big"}, "twin": {"path": far.shop}})
    assert "refused a connection" in await far.bash(fetch)
    await press(rig, await outside.shown(rig, "private address"), ALLOW)
    assert "hello from outside" in await far.bash(fetch)
    await rig.ask("/workspace twin")
    assert "refused a connection" in await far.bash(fetch)


async def test_a_pull_request_is_opened_with_no_token_there(rig, far, tmp_path):
    (tmp_path / "forge").mkdir()
    async with FakeGitHub(tmp_path / "forge") as forge:
        repo, clone = await forge.create("shop", {"a.txt": "one\n"}), tmp_path / "clone"
        await forges.git(tmp_path, "clone", "-q", forge.remote(repo), clone, config=forge.login(forges.OWNER))
        await rig.start(
            forges={"home": {"kind": forge.kind, "url": forge.url, "token": forge.token}},
            workspaces={"shop": {"path": clone, "machine": "big"}},
        )
        await rig.ask("/workspace shop", OWNER, group := rig.chat.group())
        commit = "echo two > a.txt; git -c user.name=a -c user.email=a@example.org commit -qam Fix"
        await far.bash(commit, OWNER, group, typed="/task fix")
        said = screen(await rig.ask("/pr", OWNER, rig.chat.threads[-1]))
        (folder,) = far.states.glob(".local/state/*/*/workspaces/tasks/*")
        tip = await forge.tip(repo, f"sidegate/{folder.name}")
        assert tip == await forges.git(folder, "rev-parse", "HEAD") and "#1" in said, said
    files = (each for top in (far.states, clone) for each in top.rglob("*") if each.is_file())
    assert not any(forge.token.encode() in each.read_bytes() for each in files)


async def test_a_machine_that_lost_its_state_is_begun_afresh(rig, far):
    await far.bash("sleep 600", files=[("n.txt", b"fig")], run_in_background=True)
    far.cut()
    (state,) = far.states.glob(".local/state/sidegate-host/*")
    end_commands(state)
    state.rename(far.states / "gone")
    far.mend()
    await outside.shown(rig, "was lost")
    await rig.settle()
    assert "fig" in await far.bash("cat uploads/n.txt")


async def test_an_unknown_host_key_ends_the_turn_with_the_next_step(rig, far):
    (far.switch.parent / "bin/ssh").write_text(
        "#!/bin/sh\necho Host key verification failed. >&2; exit 255\n"
    )
    await rig.start()
    assert "run `ssh big` once" in screen(await rig.ask("hi")).replace("\\", "")


async def test_doctor_names_a_folder_that_is_missing_or_a_link(far, tmp_path):
    (tmp_path / "link").symlink_to(far.shop)
    listed = {name: {"path": tmp_path / name, "machine": "big"} for name in ("shop", "link", "none")}
    settings = Settings(machines=far.rig.gateway.assembly.base.settings.machines, workspaces=listed)
    shop, link, none = (await check_machine(settings, "big"))[-3:]
    assert "is a folder" in shop.detail and str(far.shop) in link.fix and "no folder" in none.detail


@pytest.mark.parametrize(
    ("machines", "cause"),
    [
        ({}, "there is no"),
        ({"big": {}}, "either ssh or container"),
        ({"big": {"ssh": "-v"}}, "one word"),
        ({"big": {"ssh": "big", "cpus": 2}}, "no meaning"),
        ({"big": {"ssh": "big"}, "a/b": {"ssh": "big"}}, "one short word"),
    ],
)
def test_wrong_settings_name_their_cause(machines, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(machines=machines, workspaces={"shop": {"path": "/srv/shop", "machine": "big"}})
