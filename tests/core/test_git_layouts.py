"""A `.git` that is a symbolic link is as safe and as useful as a folder."""

import os

import pytest

from core.support.errors import ToolError
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, printed, repository, write


@pytest.fixture
async def app(desk):
    await desk.open({desk.workspace: WorkspaceOptions()})
    write(desk.workspace / ".gitignore", "store\n")
    return repository(desk.workspace)


def linked(folder, target):
    git(folder, "remote", "add", "origin", "https://dev:hunter2@example.org/app")
    (folder / ".git").rename(folder / target)
    (folder / ".git").symlink_to(target)


@pytest.mark.parametrize(("name", "target"), [(".", "store"), (".", "../store"), ("lib", "../store")])
async def test_commits_arrive_and_the_link_is_neither_changed_nor_read_through(desk, app, name, target):
    linked(place := app if name == "." else repository(app / name), target)
    config = (place / ".git/config").read_text()
    await desk.output(f"cd {name}; echo two > file; git commit -qam two; git config core.fsmonitor ./evil")
    changes = f"cd {name}; cat {target}/config .git/config; rm .git; ln -sfn evil .git; mv {target} moved"
    assert "hunter2" not in (await desk.run(changes))[1]
    assert (os.readlink(place / ".git"), (place / ".git/config").read_text()) == (target, config)
    assert (git(place, "log", "-1", "--format=%s"), git(place, "status", "-s")) == ("two", "")


async def test_the_operators_git_works_while_a_job_runs(desk, app):
    linked(app, "../store")
    await printed(job := await desk.start("echo up; sleep 90", key="job"), "up")
    git(app, "commit", "--allow-empty", "-m", "mine")
    await desk.output("git commit -q --allow-empty -m outside", where="outside")
    assert await desk.output("git log --format=%s") == "outside\nmine\nfirst"
    await job.kill()


async def test_a_link_through_one_that_commands_could_change_is_refused(desk, app):
    (app / "up").symlink_to("..")
    linked(app, "up/store")
    with pytest.raises(ToolError, match="doesn't lead straight"):
        await desk.run("true")


async def test_git_outside_pushes_from_a_worktree_of_a_git_folder_among_the_files(desk):
    await desk.open({desk.workspace: WorkspaceOptions()})
    far = repository(desk.folder / "far")
    git(desk.workspace, "clone", "--bare", far, ".bare")
    git(desk.workspace / ".bare", "worktree", "add", "../main", "main")
    await desk.output("git -C main commit -q --allow-empty -m mine && ! touch .bare/planted")
    assert not desk.news
    await desk.output("git -C main push -q origin main:topic", where="outside")
    assert git(far, "log", "-1", "--format=%s", "topic") == "mine"
