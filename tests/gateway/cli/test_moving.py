"""A data folder works in a new place, whether it was moved or restored there."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.fakes.model import Say, call
from tests.gateway.tasks.conftest import shop
from tests.rig import OWNER, USER, script
from tests.stories.test_long_job import git

__all__ = ["shop"]

WORKS = script(
    read_it=Say(calls=[call("read", file_path="a.txt")]),
    write_it=Say(calls=[call("write", file_path="new.txt", content="fresh words\n")]),
)


def mentions(database, path):
    with closing(sqlite3.connect(database)) as db:
        return [line for line in db.iterdump() if f"{path}/" in line]


@pytest.mark.parametrize("recorded", [True, False], ids=["now", "format 2"])
@pytest.mark.parametrize("way", ["moved", "restored"])
async def test_everything_follows(rig, sidegate, home, shop, tmp_path, way, recorded):
    rig.model.script = WORKS
    await rig.start(workspaces={"outer": {"path": shop}})
    await rig.ask(f"/workspace add file://{shop}")
    await rig.ask("/workspace shop")
    await rig.ask("write it")
    await rig.ask("write it", USER)
    group = rig.chat.group()
    for name in ("shop", "outer"):
        await rig.ask(f"/workspace {name}", OWNER, group)
        await rig.ask(f"/task write it in {name}", OWNER, group)
    await rig.stop()
    old, new = rig.data, tmp_path / "新 place"
    assert mentions(old / "sidegate.db", old)
    if not recorded:
        with closing(sqlite3.connect(old / "sidegate.db")) as db, db:
            db.execute("DELETE FROM data_folder")

    if way == "moved":
        old.rename(new)
    else:
        home.export(data_dir=old)
        assert (await sidegate("backup", file := tmp_path / "saved.tar.gz")).status == 0
        home.export(data_dir=new)
        assert (await sidegate("restore", file)).status == 0
        shutil.rmtree(old)
    rig.data = new
    await rig.start()

    assert "one" in (await rig.reply("read it")).text
    shown = (await rig.reply("/diff", USER)).text
    assert ("new.txt" in shown.replace("\\", "")) == (way == "moved"), shown  # No backup has checkpoints.
    assert "can't be shown" not in shown
    await rig.ask("write it", USER)
    tasks = list((new / "workspaces/tasks").iterdir())
    assert len(tasks) == 2
    listed = git(shop, "worktree", "list") + git(new / "workspaces/clones/shop", "worktree", "list")
    for task in tasks:
        assert "new.txt" in git(task, "status", "--short")
        assert str(task) in listed
    await rig.stop()
    assert not old.exists()
    assert not mentions(new / "sidegate.db", old)


async def test_a_folder_that_only_looks_like_a_clone_stays(rig, tmp_path):
    rig.model.script = WORKS
    (folder := tmp_path / "other/workspaces/clones/shop").mkdir(parents=True)
    (folder / "a.txt").write_text("theirs")
    await rig.start()
    await rig.ask(f"/workspace add {folder}")
    await rig.ask("/workspace shop")
    await rig.stop()
    with closing(sqlite3.connect(rig.data / "sidegate.db")) as db, db:
        db.execute("DELETE FROM data_folder")
    await rig.start()
    assert "theirs" in (await rig.reply("read it")).text
