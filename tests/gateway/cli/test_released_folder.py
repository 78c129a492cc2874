"""A whole data folder that the second release wrote, with an open task, uploads and checkpoints."""

import hashlib
import itertools
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from adapters.contract import Place
from tests.core.engine.driving import need_sandbox
from tests.fakes.model import Say, call
from tests.fixtures import write_folder
from tests.gateway.features.looking import press, screen
from tests.rig import OTHER, OWNER, USER
from tests.stories.test_long_job import git

THREAD = Place("chat", "g1", "t22")


def unpack(data):
    with tarfile.open(Path(write_folder.__file__).with_name("format-2-folder.tar.gz")) as archive:
        archive.extraction_filter = getattr(tarfile, "tar_filter", None)
        archive.extractall(data.parent)


def as_if_written_at(data):
    """Puts the folder's own path wherever the release had put the first one, so that nothing has moved."""
    old = write_folder.TOP / "data"
    for file in data.glob("workspaces/**/*"):
        if file.name in (".git", "gitdir") and file.is_file():
            file.write_text(file.read_text().replace(str(old), str(data)))
    for folder in (data / "workspaces/chat-101", *data.glob("workspaces/tasks/*")):
        first, now = (
            hashlib.sha256(bytes(each)).hexdigest()[:32] for each in (old / folder.relative_to(data), folder)
        )
        (data / "checkpoints/sidegate" / first).rename(data / "checkpoints/sidegate" / now)
    with closing(sqlite3.connect(data / "sidegate.db")) as db, db:
        for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,)).fetchall():
                change = f'UPDATE {table} SET "{column}" = replace("{column}", :old, :new)'
                db.execute(f'{change} WHERE instr("{column}", :old)', {"old": str(old), "new": str(data)})


async def use(rig, typed, place, tool, person=OWNER, **arguments):
    calls = [Say(calls=[call(tool, **arguments)])]
    rig.model.script = lambda request: calls.pop() if calls else f"Result: {request.last}"
    return screen(await rig.ask(typed, person, place))


async def check_checkpoints(rig):
    shown = screen(await rig.ask("/diff", OWNER, THREAD))
    assert all(line in shown for line in ("-one\n+changed", "+committed", "+staged", "+loose")), shown
    assert "-first\n+second" in screen(await rig.ask("/diff"))
    await press(rig, await rig.reply("/undo"), "Restore files")
    assert (rig.workspace() / "notes.txt").read_text() == "first\n"


async def check_uploads(rig):
    found = await use(rig, "look", None, "grep", pattern="apple|tangerine|plum")
    assert "apple" in found and "tangerine" not in found
    assert "tangerine" in await use(rig, "/side again", None, "read", file_path="uploads/aside.txt")
    assert "plum" in await use(rig, "look", THREAD, "read", file_path="uploads/task.txt")


async def check_task(rig, task):
    clone, branch = rig.data / "workspaces/clones/shop", f"sidegate/{task.name}"
    command = "git status --short; git commit -qm Staged; cat result.out uploads/task.txt"
    shown = await use(rig, "commit", THREAD, "bash", command=command, description="Commit")
    assert " M a.txt\nA  staged.txt\n?? loose.txt\nignored\nplum" in shown
    assert git(clone, "log", "--format=%s", branch) == "Staged\nWork\nBegin\n"
    await press(rig, await rig.reply("/close", OWNER, THREAD), "Commit")
    assert not task.exists()
    files = git(clone, "ls-tree", "-r", "--name-only", branch).split()
    assert files == [".gitignore", "a.txt", "committed.txt", "loose.txt", "staged.txt"]
    assert git(clone, "show", f"{branch}:a.txt") == "changed\n"
    assert git(clone, "status", "--short", "--branch") == "## main...origin/main\n"
    assert "ignored" in await use(rig, "go on", THREAD, "read", file_path="result.out")


@pytest.mark.parametrize("way", ["in place", "moved", "restored before opening", "restored after opening"])
async def test_it_opens_whole(rig, sidegate, home, tmp_path, way):
    await need_sandbox()
    unpack(rig.data)
    if way != "moved":
        as_if_written_at(rig.data)
    rig.chat._ids = itertools.count(1000)
    if way == "restored after opening":
        await rig.start()
        await rig.settle()
        await rig.stop()
    if way.startswith("restored"):
        for command, folder in (("backup", rig.data), ("restore", tmp_path / "new")):
            home.export(data_dir=folder)
            assert (await sidegate(command, tmp_path / "saved.tar.gz")).status == 0
        shutil.rmtree(rig.data)
        rig.data = tmp_path / "new"
    await rig.start()
    (task,) = rig.data.glob("workspaces/tasks/*")
    if not way.startswith("restored"):  # No backup has checkpoints.
        await check_checkpoints(rig)
    await check_uploads(rig)
    assert "one" in await use(rig, "look", rig.chat.group(), "read", USER, file_path="a.txt")
    assert "may not use" in screen(await rig.ask("look", OTHER, rig.chat.group()))
    await check_task(rig, task)
