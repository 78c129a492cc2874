"""A repository's filters work in the sandbox, which never holds git-crypt's key."""

import asyncio
import shutil
import socket
import subprocess

import pytest

from core.host.git_layout import acknowledged_checkout
from core.host.repositories import filters
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, printed, repository, script, write

ANN = {"owner": False, "account": "telegram:7", "name": "Ann"}
needs_git_crypt = pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")


@pytest.fixture
async def app(desk):
    await desk.open({desk.workspace: WorkspaceOptions()})
    return repository(desk.workspace)


@pytest.fixture
def secrets(app):
    git(app, "crypt", "init")
    git(app, "crypt", "init", "-k", "team")
    rules = "*.key filter=git-crypt diff=git-crypt\n*.team filter=git-crypt-team diff=git-crypt-team\n"
    write(app / ".gitattributes", rules)
    git(app, "add", ".gitattributes", write(app / "a.key", "old\n"), write(app / "a.team", "old\n"))
    git(app, "commit", "-m", "secrets")
    return app


def stored(folder, name):
    return subprocess.check_output(["git", "show", f"HEAD:{name}"], cwd=folder)


@needs_git_crypt
@pytest.mark.parametrize("name", ["a.key", "a.team"])
async def test_git_crypt_works_with_no_key_in_the_sandbox(desk, secrets, name):
    work = f"""set -e; touch {name}; git status -s; echo new > {name}; git diff | tail -2; git commit -qam new
    rm {name}; git checkout -q HEAD~ -- {name}; cat {name}; git reset -q --hard
    ! grep -rals GITCRYPTKEY .git /sandbox/git ~ /tmp"""
    assert await desk.output(work, **ANN) == "-old\n+new\nold"
    assert stored(secrets, name).startswith(b"\0GITCRYPT") and git(secrets, "status", "-s") == ""
    assert git(secrets, "cat-file", "--filters", f"HEAD:{name}") == "new"
    kept = (each for each in desk.hosts.state.rglob("*") if each.is_file())
    assert not [each for each in kept if each.read_bytes().startswith(b"\0GITCRYPTKEY")]


@needs_git_crypt
async def test_a_forged_file_is_not_decrypted(desk, secrets):
    forged = "(git cat-file blob HEAD:a.key; echo more) | git hash-object -w --stdin"
    code, said = await desk.run(f"git cat-file --filters --path=a.key $({forged})")
    assert code and "does not fit" in said and "old" not in said


@needs_git_crypt
async def test_the_relay_outlasts_a_restart_and_ends_after_the_last_job(desk, secrets, monkeypatch):
    work = "echo up; until [ -e go ]; do sleep 0.02; done; echo new > a.key; git commit -qam new"
    await printed(await desk.start(work, key="job", lease=60), "up")
    await desk.open({secrets: WorkspaceOptions()})
    write(secrets / "go")
    assert await (await desk.hosts.open(secrets, owner=True).attach("job")).wait() == 0
    monkeypatch.chdir(next(desk.hosts.state.glob("workspaces/.repositories/*/*/crypt")))
    while True:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex("socket"):
                break
        await asyncio.sleep(0.1)
    assert await desk.output("touch a.key; git status -s a.key") == ""


def task_under_a_filter(desk, app, program):
    """The files are first checked out as a task's are, with no filter."""
    for key in ("clean", "smudge"):
        git(app, "config", f"filter.rot.{key}", program)
    write(app / ".gitattributes", "*.rot filter=rot\n")
    write(app / "a.rot", "hello\n")
    git(app, "add", "-A")
    git(app, "commit", "-m", "filtered")
    git(app, "-c", "filter.rot.smudge=", "worktree", "add", task := desk.folder / "task")
    filters.smudge(acknowledged_checkout(task), sandboxed=True)
    return task


async def test_a_filter_among_the_files_runs_for_a_task_and_only_in_a_sandbox(desk, app):
    script(app / "rot", f"case $PWD in */task) touch {desk.alarm};; esac 2>/dev/null; tr a-z n-za-m")
    task = task_under_a_filter(desk, app, "./rot")
    work = "cat a.rot; git status -s; echo world > a.rot; git commit -qam new"
    assert await desk.output(work, task, origin=app) == "hello"
    assert stored(task, "a.rot") == b"jbeyq\n" and not desk.alarm.exists()


async def test_a_file_whose_filter_could_not_run_is_not_committed(desk, app):
    task = task_under_a_filter(desk, app, script(desk.home / "rot", "tr a-z n-za-m"))
    work = "cat a.rot; git status -s; echo two > file; git commit -qam fine"
    assert await desk.output(work, task, origin=app) == "uryyb"
    code, said = await desk.run("echo world >> a.rot; git commit -qam new", task, origin=app)
    assert code and "its filter could not run" in said and stored(task, "a.rot") == b"uryyb\n"
    assert filters.obstacle(acknowledged_checkout(task), ["file", "a.rot"]).startswith(
        "a.rot is as git stores"
    )
