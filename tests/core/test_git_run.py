import asyncio
import os

import pytest

from core.git.run import clone_repository, run_git
from core.host.errors import GitError, GitMissing
from tests.core.sandboxing import Desk, git, repository, script, write

KEYS = ("core.fsmonitor", "filter.a=b.clean", "filter.a=b.smudge", "diff.x.textconv", "diff.external")


@pytest.fixture
def desk(tmp_path, monkeypatch):
    desk = Desk(tmp_path, monkeypatch, None)
    repository(desk.workspace)
    return desk


def poison(desk, folder, key):
    evil = script(desk.folder / "evil", f"touch {desk.alarm}")
    if key == "hooks":
        for name in ("post-index-change", "post-checkout", "reference-transaction"):
            script(folder / ".git/hooks" / name, str(evil))
    else:
        git(folder, "config", "-f", ".git/more", key, evil)
        git(folder, "config", "include.path", "more")
    write(folder / ".git/info/attributes", "* filter=a=b diff=x\n")
    write(folder / "file", "two\n")
    os.utime(folder / "file", (1, 1))


@pytest.mark.parametrize("trusting", [False, True], ids=["run_git", "control"])
@pytest.mark.parametrize(
    ("key", "nested"), [*((key, False) for key in (*KEYS, "hooks")), (KEYS[0], True), (KEYS[1], True)]
)
async def test_no_program_that_a_workspace_names_is_run(desk, key, nested, trusting):
    app = desk.workspace
    if nested:
        repository(app / "inner")
        git(app, "add", "inner")
    poison(desk, app / "inner" if nested else app, key)
    for call in (
        *(["status"], ["diff"], ["add", "-A"], ["commit", "-m", "two"], ["log", "-p"]),
        ["worktree", "add", "-b", "task", desk.folder / "task"],
    ):
        git(app, *call, check=False) if trusting else await run_git(*call, folder=app)
    assert desk.alarm.exists() == trusting
    if not trusting:
        assert (desk.folder / "task/file").read_text() == ("one\n" if nested else "two\n")


async def test_a_worktree_is_made_used_and_removed(desk):
    app, task = desk.workspace, desk.folder / "task"
    await run_git("worktree", "add", "-b", "task", task, folder=app)
    write(task / "new")
    assert (await run_git("status", "--porcelain", folder=task)).text == "?? new"
    with pytest.raises(GitError, match="untracked"):
        await run_git("worktree", "remove", task, folder=app)
    await run_git("worktree", "remove", "--force", task, folder=app)
    assert not task.exists() and git(app, "status", "--short") == "" and git(app, "branch", "--list", "task")


async def test_the_configuration_cannot_move_the_working_tree(desk):
    git(desk.workspace, "config", "core.worktree", desk.home)
    assert (await run_git("ls-files", "--others", folder=desk.workspace)).text == ""


async def test_input_limits_and_failures(desk, monkeypatch):
    app = desk.workspace
    blob = (await run_git("hash-object", "-w", "--stdin", folder=app, stdin=b"x" * 3_000_000)).text
    result = await run_git("cat-file", "blob", blob, folder=app, limit=1000)
    assert (result.output, result.cut) == (b"x" * 1000, True)
    assert (await run_git("rev-parse", "--verify", "none", folder=app, check=False)).code == 128
    with pytest.raises(GitError, match="not allowed"):
        await run_git("fetch", repository(desk.folder / "remote"), folder=app)
    with pytest.raises(GitError, match="not a git repository"):
        (app / "sub").mkdir()
        await run_git("status", folder=app / "sub")
    os.mkfifo(app / ".git/pipe")
    git(app, "config", "include.path", "pipe")
    with pytest.raises(GitError, match="took over"):
        await run_git("status", folder=app, timeout=0.1)
    monkeypatch.setenv("PATH", str(app))
    with pytest.raises(GitMissing):
        await run_git("status", folder=app)


async def test_a_clone_takes_an_address_and_never_an_option_or_a_helper(desk):
    await clone_repository(str(desk.workspace), desk.folder / "copy", secrets=[])
    assert (desk.folder / "copy/file").exists()
    for address in (f"--upload-pack=touch {desk.alarm}", f"ext::touch {desk.alarm}"):
        with pytest.raises(GitError):
            await asyncio.wait_for(clone_repository(address, desk.folder / "other", secrets=[]), 60)
    assert not desk.alarm.exists()
