"""`bash` as a developer uses it, from the chat down to real bubblewrap and git."""

import os
import shutil

import pytest

from tests.core.engine.driving import bash, fifo, knock, need_sandbox, public_networks, results, steps, use
from tests.core.sandboxing import Desk, git, installed, repository
from tests.rig import OWNER, USER


@pytest.fixture
async def desk(tmp_path_factory, monkeypatch):
    await need_sandbox()
    return Desk(tmp_path_factory.mktemp("desk"), monkeypatch, None)


async def open_workspace(rig, desk, options=None, **settings):
    await rig.start(
        workspaces={"app": {"path": desk.workspace, "allow": ["users"], **(options or {})}}, **settings
    )
    for person in (OWNER, USER):
        await rig.ask("/workspace app", person)


async def answer(rig, step, label):
    rig.model.script = steps(step, "done")
    card = await rig.reply("go")
    shown = card.text, list(card.buttons)
    await rig.chat.press(OWNER, card, label)
    await rig.settle()
    return *shown, results(rig.model.requests[-1])[0]


async def test_a_fix_is_committed_unasked_and_pushed_after_one_approval(rig, desk, monkeypatch):
    app, remote = repository(desk.workspace), desk.folder / "remote.git"
    git(desk.folder, "init", "--bare", remote)
    git(app, "remote", "add", "origin", remote)
    installed(desk.home / ".local/bin/fixer", "echo fixed > file")
    monkeypatch.setenv("PATH", f"{desk.home}/.local/bin:{os.environ['PATH']}")
    await open_workspace(rig, desk)
    assert "not found" in await use(rig, bash("fixer"), person=USER)
    assert await use(rig, bash("fixer && git commit -qam fix")) == "[exit code 0]"
    assert "[exit code 128]" in await use(rig, bash("git push origin main"))
    push = bash("git push -u origin main", outside_sandbox=True)
    text, buttons, result = await answer(rig, push, "Allow once")
    assert "outside the sandbox" in text and "git push -u origin main" in text
    assert buttons == ["Allow once", "Deny"] and result.endswith("[exit code 0]")
    assert git(remote, "log", "-1", "--format=%s by %an", "main") == "fix by Dev"
    assert "denied" in (await answer(rig, push, "Deny"))[2]


async def test_a_standing_approval_does_not_reach_the_operators_environment(rig, desk, monkeypatch):
    monkeypatch.setenv("MINE", "the operator's")
    await open_workspace(rig, desk, sandbox=False)
    rig.model.script = steps(bash("echo $MINE"), "done")
    card = await rig.reply("go")
    await rig.chat.press(OWNER, card, list(card.buttons)[1])
    await rig.settle()
    assert await use(rig, bash("echo -n $MINE")) == "[exit code 0]"
    assert "the operator's" in (await answer(rig, bash("echo $MINE", outside_sandbox=True), "Allow once"))[2]


@pytest.mark.parametrize("general", [False, True])
async def test_a_workspace_decides_its_own_network(rig, desk, general):
    await open_workspace(rig, desk, {"network": not general}, sandbox_network=general)
    public = public_networks(rig)
    assert "local or private address" in await use(rig, bash(knock(rig)))
    assert public == [not general]


async def test_a_dev_server_is_reached_by_its_conversation_alone(rig, desk):
    if not shutil.which("perl"):
        pytest.skip("perl is not installed")
    await open_workspace(rig, desk)
    listen = '$s = IO::Socket::INET->new(Listen => 9, LocalAddr => "127.0.0.1:8000"); warn "up"; sleep'
    async with fifo(desk.workspace / "up") as up:
        await use(rig, bash(f"perl -MIO::Socket -e '{listen}' 2> up", run_in_background=True))
        await up.readline()
    connect = bash("exec 3<>/dev/tcp/127.0.0.1/8000")
    assert await use(rig, connect) == "[exit code 0]"
    assert "refused" in await use(rig, connect, person=USER)
