"""What a step costs, by counts, and that the sandbox which is built ahead is as good as a new one."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from core.git.snapshots import SnapshotStore
from core.host.operations import Here
from core.host.policy import Command
from core.host.repositories import tasks
from core.host.snapshots import taking
from core.host.snapshots.notes import notes_of
from core.host.snapshots.store import STORE, Store
from core.workspace.protocols import WorkspaceId
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, repository, write
from tests.hosts import is_gone, until

_WHICH = "readlink /proc/self/ns/pid"


async def run(desk, line, **how):
    workspace = desk.hosts.open(desk.workspace, owner=True, main=1)
    process = await workspace.start(os.urandom(4).hex(), Command(line, lease=60, **how))
    assert await process.wait() == 0, process.output.read()[0]
    process.release()
    return process.output.read()[0].strip()


def waiting_shells(desk):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_shell = (process / "cmdline").read_bytes() == b"/bin/sh\0"
            if is_shell and f" {desk.workspace} " in (process / "mountinfo").read_text():
                found.append(int(process.name))
    return found


async def built_ahead(desk):
    """Returns the process and the namespace of the sandbox that waits after a second command."""
    await run(desk, "true")
    assert not waiting_shells(desk)
    await run(desk, "true")
    await until(lambda: waiting_shells(desk))
    await desk.hosts.open(desk.workspace).call(tasks.exists)  # This returns once it is built.
    (shell,) = waiting_shells(desk)
    return shell, os.open(f"/proc/{shell}/ns/pid", os.O_RDONLY)  # No other then gets its number.


def name_of(namespace):
    with open(namespace):
        return os.readlink(f"/proc/self/fd/{namespace}")


async def test_a_further_command_waits_for_no_sandbox_and_sees_no_difference(desk):
    await desk.open()
    look = (
        "env | grep -vi _proxy | sort; ulimit -u; ls /proc/$$/fd; readlink /proc/$$/fd/0; cd /proc/self; "
        "grep -E '^(Cap|Sec|NoNew|SigIgn)' status; cut -d' ' -f4-6 mountinfo; cat oom_score_adj; "
        "ulimit -f | tr -d 0-9; echo 'é \"$x\" '\\''\n}'"
    )
    usual = await run(desk, f"{_WHICH}; {look}")
    await run(desk, "true")
    await until(lambda: waiting_shells(desk))
    ahead = os.readlink(f"/proc/{waiting_shells(desk)[0]}/ns/pid")
    assert await run(desk, f"{_WHICH}; {look}") == ahead + usual[usual.index("\n") :]


def _replace_workspace(desk):
    desk.workspace.rename(desk.workspace.with_name("old"))
    desk.workspace.mkdir()


def _replace_mount_point(desk):
    (desk.workspace / ".git").rmdir()
    (desk.workspace / ".git").mkdir()


def _add_repository(desk):
    git(repository(desk.workspace), "config", "core.hooksPath", "hooks")


@pytest.mark.parametrize("change", [_replace_workspace, _replace_mount_point, _add_repository])
async def test_a_sandbox_that_is_out_of_date_is_not_used(desk, change):
    await desk.open()
    shell, namespace = await built_ahead(desk)
    change(desk)
    used = await run(desk, f"{_WHICH}; touch made .git/planted")
    assert used != name_of(namespace) and is_gone(shell)
    assert (desk.workspace / "made").exists() and not (desk.workspace / ".git/planted").exists()


async def test_a_replaced_file_does_not_come_out_from_under_its_mount(desk):
    git(repository(desk.workspace), "config", "include.path", "../settings")
    write(desk.workspace / "settings")
    await desk.open()
    os.close((await built_ahead(desk))[1])
    write(desk.workspace / "draft").replace(desk.workspace / "settings")
    assert "Read-only" in await run(desk, "! echo planted > settings")


async def test_new_settings_hold_from_the_next_command(desk):
    await desk.open(listed := {desk.workspace: WorkspaceOptions(env={"KEY": "given"})})
    os.close((await built_ahead(desk))[1])
    listed[desk.workspace] = WorkspaceOptions()
    assert await run(desk, "echo ${KEY-none}") == "none"


async def test_a_waiting_sandbox_is_not_at_work_and_ends_with_its_host(desk):
    await desk.open()
    shell, namespace = await built_ahead(desk)
    os.close(namespace)
    await desk.carry()
    assert not list(desk.workspace.iterdir()) and not is_gone(shell)
    await desk.hosts.restart()
    await until(lambda: is_gone(shell))


async def test_commands_side_by_side_each_run_once(desk):
    await desk.open()
    os.close((await built_ahead(desk))[1])
    await asyncio.gather(*(run(desk, f"echo {number} >> log") for number in range(4)))
    assert sorted((desk.workspace / "log").read_text().split()) == list("0123")


async def test_a_commit_arrives_with_no_second_call(desk):
    repository(desk.workspace)
    await desk.open()
    process = await desk.start("echo two > file; git commit -qam two")
    assert (await process.wait(), process.carried) == (0, True)
    assert git(desk.workspace, "log", "-1", "--format=%s") == "two"


@pytest.fixture
def gits(monkeypatch):
    """Lists each git command of a snapshot, with how many paths it was given."""
    ran = []

    def noting(store, *arguments, stdin=b"", run=Store.git, **how):
        ran.append((" ".join(arguments), stdin.count(b"\0")))
        return run(store, *arguments, stdin=stdin, **how)

    monkeypatch.setattr(Store, "git", noting)
    return ran


def test_a_first_snapshot_compresses_only_what_is_not_committed_and_borrows_nothing(desk, gits):
    for number in range(600):
        write(desk.workspace / str(number), f"{number}\n", 0o600 if number == 7 else 0o644)
    repository(desk.workspace)
    git(desk.workspace, "update-index", "--assume-unchanged", write(desk.workspace / "1", "2nd"))
    write(desk.workspace / "new", "new")
    (folder := desk.folder / "store").mkdir()
    here = Here(root=desk.workspace, places={str(STORE): folder})
    tree = taking.take.function(here, "", 1000, 10**6).tree
    assert [count for words, count in gits if words.startswith("update-index --add")] == [2]
    shutil.rmtree(desk.workspace / ".git")
    files = {f"{tree}:{each.name}": each.read_bytes() for each in desk.workspace.iterdir()}
    assert Store(here).contents(list(files)) == files
    assert notes_of(Store(here), [tree])[tree].files["7"].permissions == 0o600
    gits.clear()
    assert taking.take.function(here, tree, 1000, 10**6).tree == tree
    assert len(gits) == 3


async def test_a_snapshot_is_one_round_trip(desk, monkeypatch):
    await desk.open()
    machine, called = desk.hosts.workspaces.machine, []
    call = machine.call
    monkeypatch.setattr(machine, "call", lambda *given: called.append(given[2]) or call(*given))
    await SnapshotStore(desk.hosts.workspaces, "store", WorkspaceId(desk.workspace)).take()
    assert called == [taking.take]


def test_a_change_of_the_same_size_within_a_second_is_not_missed(desk):
    (folder := desk.folder / "store").mkdir()
    here, file = Here(root=desk.workspace, places={str(STORE): folder}), desk.workspace / "file"
    os.utime(write(file, "a"), (1000, 1000))
    write(gone := desk.workspace / "gone")
    tree = taking.take.function(here, "", 10, 100).tree
    git(folder, "config", "core.trustCtime", "false")  # A test can't set that time.
    os.utime(write(file, "b"), (1000, 1000))
    os.utime(folder / "index", (1000, 1000))
    gone.unlink()
    tree = taking.take.function(here, tree, 10, 100).tree
    assert Store(here).git("cat-file", "blob", f"{tree}:file").text == "b"
