"""`git clone URL .` works in an empty workspace, although sandboxes have their mount points there."""

import os
import subprocess

import pytest

from core.host.policy import Command, Program
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, printed, repository, write

ANN = {"owner": False, "account": "telegram:7", "name": "Ann"}


@pytest.fixture
async def far(desk):
    far = repository(desk.folder / "far")
    git(far, "branch", "-m", "trunk")
    git(far, "branch", "other")
    git(far, "commit", "--allow-empty", "-m", "second")
    await desk.open({desk.workspace: WorkspaceOptions(read=[far])})
    desk.hosts.workspaces.agent_folders = lambda: [".codex"]
    return far


def log(desk):
    assert git(desk.workspace, "status", "-s") == ""
    return git(desk.workspace, "log", "--format=%s").split()


async def test_an_owners_clone_follows_its_remote(desk, far):
    desk.workspace.chmod(0o700)
    await desk.output(f"git clone {far} . && git commit -q --allow-empty -m mine")
    assert log(desk) == ["mine", "second", "first"] and [each.kind for each in desk.news] == ["remote"]
    assert git(desk.workspace, "status", "-sb") == "## trunk...origin/trunk [ahead 1]"
    assert await desk.output("git status -sb; git log --format=%s origin/other") == (
        "## trunk...origin/trunk [ahead 1]\nfirst"
    )
    assert desk.workspace.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("line", "history"),
    [
        ("git clone -q -- {} ./", ["second", "first"]),
        ('git -c a.b=c clone file://{} "$PWD" --depth 1', ["second"]),
        ("bash -lc 'cd /tmp; git -C $OLDPWD clone --filter=blob:none -b other file://{} .'", ["first"]),
    ],
)
async def test_a_user_clones(desk, far, line, history):
    git(far, "config", "uploadpack.allowFilter", "true")
    await desk.output(line.format(far), **ANN)
    assert not desk.news and log(desk) == history
    await desk.output("git commit -q --allow-empty -m mine")
    assert log(desk) == ["mine", *history]


async def test_an_outside_agent_clones(desk, far):
    program = Program(args=["-c", f"git clone -q {far} ."], masked=[".claude"])
    agent = await desk.hosts.open(desk.workspace, owner=True).start("agent", Command("sh", program=program))
    assert await agent.wait() == 0
    await desk.carry()
    assert log(desk) == ["second", "first"]


@pytest.mark.parametrize("where", ["sandbox", "outside"])
async def test_an_owner_clones_while_a_users_job_runs(desk, far, where):
    await printed(job := await desk.start("echo up; sleep 90", key="job", **ANN), "up")
    await desk.output(f"git clone -q {far} .", where=where)
    assert log(desk) == ["second", "first"] == (await desk.output("git log --format=%s", **ANN)).split()
    await job.kill()


async def test_an_old_history_with_a_flaw_and_a_submodule_arrives(desk, far):
    git(far, "-c", "protocol.file.allow=always", "submodule", "add", repository(desk.folder / "part"))
    text = f"tree {git(far, 'write-tree')}\nauthor A <a@b> 1 +051800\ncommitter A <a@b> 1 +0000\n\nold\n"
    writing = ["git", "hash-object", "-t", "commit", "-w", "--literally", "--stdin"]
    git(far, "update-ref", "HEAD", subprocess.check_output(writing, input=text, text=True, cwd=far).strip())
    assert "Submodules" in await desk.output(f"git clone -q --recurse-submodules {far} .", **ANN)
    assert not desk.news and log(desk) == ["old"]


async def test_a_clone_that_fails_or_finds_files_changes_nothing(desk, far):
    assert (await desk.run(f"git clone {far}/missing ."))[0] and not os.listdir(desk.workspace)
    write(desk.workspace / "file", "mine")
    assert "not an empty directory" in (await desk.run(f"git clone {far} ."))[1]
    assert [each.read_text() for each in desk.workspace.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("fetch", "history"),
    [
        ("git fetch -q --unshallow", ["mine", "second", "first"]),
        ("git fetch -q --deepen 1; git switch -qc old HEAD~", ["mine", "first"]),
        ("git fetch -q --depth 1 origin side:side; git switch -q side", ["mine", "late"]),
    ],
)
async def test_a_shallow_clone_fetches_more(desk, far, fetch, history):
    await desk.output(f"git clone -q --depth 1 file://{far} .", **ANN)
    git(far, "tag", "old-one", "other")
    git(far, "switch", "-c", "side")
    for message in ("between", "late"):
        git(far, "commit", "--allow-empty", "-m", message)
    await desk.output(fetch, **ANN)
    await desk.output("git commit -q --allow-empty -m mine", **ANN)
    assert not desk.news and log(desk) == history == (await desk.output("git log --format=%s")).split()
    git(desk.workspace, "fsck")
    await desk.output("git fsck", **ANN)


async def test_no_command_cuts_the_operators_history_short(desk, far):
    await desk.output(f"git clone -q {far} .")
    await desk.output("git commit -q --allow-empty -m mine; git rev-parse HEAD HEAD~ > .git/shallow")
    assert log(desk) == ["mine", "second", "first"] and not (desk.workspace / ".git/shallow").exists()


async def test_the_operators_own_deepening_reaches_commands(desk, far):
    await desk.output(f"git clone -q --depth 1 file://{far} .")
    git(desk.workspace, "fetch", "--unshallow", far)
    assert (await desk.output("git log --format=%s")).split() == ["second", "first"]
