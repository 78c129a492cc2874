"""What file tools, commands outside and outside agents get of the operator's repositories."""

import pytest

from core.host.files import access, editing, search
from core.host.policy import Command, Program
from core.support.errors import ToolError
from tests.core.sandboxing import git, printed, repository, script, write


@pytest.fixture
async def app(desk):
    await desk.open()
    return repository(desk.workspace)


@pytest.mark.parametrize("path", [".git/config", "alias/config", "inner/.git/config"])
async def test_no_file_tool_reads_a_token_in_the_operators_repository(desk, app, path):
    for folder in (app, repository(app / "inner")):
        git(folder, "remote", "add", "origin", "https://dev:hunter2@example.org/app")
    (app / "alias").symlink_to(".git")
    assert "hunter2" not in await desk.output(f"cat {path}")
    call = desk.hosts.open(app).call
    with pytest.raises(ToolError):
        await call(access.fetch, path, 10_000)
    with pytest.raises(ToolError):
        await call(search.grep, path, "hunter2", None, 20)
    assert await call(access.fetch, "inner/file", 100) == b"one\n"


async def test_nor_does_one_where_there_is_no_sandbox(desk, app):
    await desk.open(sandbox=False)
    with pytest.raises(ToolError, match="git's own files"):
        await desk.hosts.open(app).call(access.fetch, ".git/config", 10_000)


async def test_the_sandbox_of_file_tools_hides_git_folders_whatever_the_path(desk, app):
    git(app, "init", "--separate-git-dir", "store")
    with pytest.raises(ToolError, match="does not exist"):
        await desk.hosts.open(app).call(access.fetch, "store/config", 10_000)


async def test_file_tools_cannot_write_the_hooks_of_the_repository_around_a_subfolder(desk, app):
    git(app, "config", "core.hooksPath", "web/hooks")
    with pytest.raises(ToolError, match="git's own files"):
        await desk.hosts.open(write(app / "web/page").parent).call(editing.write, "hooks/pre-commit", "x")


async def test_git_outside_enters_no_repository_that_a_running_job_has_made(desk, app):
    write(app / "src/a")
    evil = script(app / "evil", f"touch {desk.alarm}")
    job = await desk.start(f"git init -q in; git -C in config core.fsmonitor {evil}; echo up; sleep 90")
    await printed(job, "up")
    line = "git -C in status; (cd in; git status); cd src; git status -s .; git rev-parse --show-prefix"
    process = await desk.start(line, key="other", where="outside")
    await process.wait()
    await job.kill()
    said = process.output.read()[0]
    assert not desk.alarm.exists() and said.count("did not enter") == 2 and said.endswith("?? ./\nsrc/\n")


async def test_git_outside_wants_no_editor(desk, app):
    await desk.output("git commit -q --amend", where="outside")


async def test_a_folder_with_no_repository_is_left_as_it_was(desk):
    await desk.open()
    job = await desk.start("echo up; sleep 90", key="job")
    await printed(job, "up")
    await desk.output("true")
    assert (desk.workspace / ".git").is_dir()
    await job.kill()
    await desk.carry()
    assert not list(desk.workspace.iterdir())


async def test_masked_files_that_git_tracks_do_not_look_deleted(desk, app):
    git(app, "add", write(app / ".codex/config.toml", "planted"))
    git(app, "commit", "-m", "settings")
    work = "ls .codex >&2; echo two > file; git add -A; git status -s >&2; git commit -qam two"
    program = Program(args=["-c", work], masked=[".codex"])
    agent = await desk.hosts.open(app, owner=True).start("agent", Command("sh", program=program))
    assert (await agent.wait(), agent.output.read()[0]) == (0, "M  file\n")
    await desk.carry()
    assert git(app, "show", "--format=%s", "--name-only").split() == ["two", "file"]
    assert await desk.output("echo more >> .codex/config.toml; git status -s") == "M .codex/config.toml"


async def test_room_on_the_disk_is_taken_only_by_writing(desk, app):
    assert "not supported" in (await desk.run("fallocate -l 1M a"))[1]
    assert await desk.output("fallocate --posix -l 1M b; stat -c %s b") == "1048576"
