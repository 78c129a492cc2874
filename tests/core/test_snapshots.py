"""Snapshots and restoring, with real git."""

import os
import subprocess

import pytest

from core.git import diffs, objects
from core.git.restoring import restore
from core.git.snapshots import SnapshotStore
from core.store.checkpoints import Checkpoint


def sh(folder, script):
    identity = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | identity, check=True, capture_output=True
    )


def contents(folder):
    return {
        each: (
            each.lstat().st_mode,
            each.readlink() if each.is_symlink() else each.is_file() and each.read_bytes(),
        )
        for each in folder.rglob("*")
    }


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    sh(tmp_path, "mkdir -p work .config/git; echo .env > .config/git/ignore")
    return tmp_path / "work"


async def changed(folder, script, **options):
    store = SnapshotStore(folder.parent / "store", folder, **options)
    old = await store.take()
    sh(folder, script)
    fields = {"conversation": 1, "turn": 1, "position": 0, "workspace": "", "source": "own", "opened_at": 0}
    return store, [Checkpoint(old_tree=old, new_tree=await store.take(), **fields)]


@pytest.mark.parametrize(
    ("before", "script"),
    [
        ("printf 'a\\r\\nb' > f; echo '* text eol=lf' > .gitattributes", "echo c > f"),
        ("echo a > f; chmod 600 f", "echo b > f"),
        ("echo a > f; chmod +x f", "rm f"),
        ("echo a > f", "chmod +x f"),
        ("echo a > f", "rm f; mkdir f; echo b > f/g"),
        ("mkdir d; echo a > d/f", "rm -r d; echo b > d"),
        ("mkdir d ../out; echo a > d/f; echo b > ../out/f", "rm -r d; ln -s ../out d"),
        ("echo a > f; ln -s f l", "ln -sf /nowhere l"),
        ("echo a > f", "mv f $'odd\\n\\xff \"name'; echo b > ':(top)*'; echo c > -n"),
        ("git init -q a; git init -q a/b; echo 1 > a/b/f", "echo 2 > a/b/f; echo 3 > a/g"),
        (
            "git init -q ../r; git -C ../r commit -qm a --allow-empty; git -C ../r worktree add $PWD",
            "echo 1 > f",
        ),
    ],
)
async def test_restoring_brings_back_exactly_what_was_there(folder, before, script):
    sh(folder, before)
    was = contents(folder), contents(folder.parent / "out")
    store, checkpoints = await changed(folder, script)
    assert (await diffs.patch(store, checkpoints)).totals == await diffs.totals(store, checkpoints)
    assert set((await restore(store, checkpoints)).values()) == {"restored"}
    assert (contents(folder), contents(folder.parent / "out")) == was


async def test_the_users_repository_is_neither_touched_nor_trusted(folder):
    sh(
        folder,
        "git init -q; echo a > f; git add f; git commit -qm a; echo b > f; git stash; echo c > f; git add f",
    )
    sh(
        folder,
        "for k in core.fsmonitor filter.x.clean diff.x.textconv; do git config $k 'touch ../ran'; done",
    )
    sh(folder, "echo '* filter=x diff=x' > .gitattributes")
    was = contents(folder / ".git")
    store, checkpoints = await changed(folder, "echo d > f")
    assert "-c\n+d" in (await diffs.patch(store, checkpoints)).text
    await restore(store, checkpoints)
    assert contents(folder / ".git") == was
    assert not (folder.parent / "ran").exists()


@pytest.mark.parametrize("repository", [".", ".."])
async def test_every_kind_of_ignore_rule_holds(folder, repository):
    sh(folder / repository, "git init -q; echo b > .gitignore; echo c > .git/info/exclude")
    script = "mkdir data; touch .env a b c data/db"
    store, checkpoints = await changed(folder, script, hidden=[folder / "data"])
    assert list(await diffs.file_changes(store, checkpoints)) == ["a"]


async def test_a_file_that_has_become_ignored_is_not_shown(folder):
    sh(folder, "echo a > key")
    store, checkpoints = await changed(folder, "echo key > .gitignore; echo b > key")
    assert list(await diffs.file_changes(store, checkpoints)) == [".gitignore"]


async def test_a_file_that_only_seems_new_is_not_removed(folder):
    sh(folder, f"echo key > .gitignore; echo a > key; truncate -s {objects.MAX_FILE_BYTES + 1} big")
    store, checkpoints = await changed(folder, "rm .gitignore; echo small > big")
    assert await restore(store, checkpoints) == {
        ".gitignore": "restored",
        "key": "not_kept",
        "big": "not_kept",
    }
    assert (folder / "key").exists() and (folder / "big").exists()


async def test_restoring_keeps_off_hooks_and_follows_no_link(folder):
    sh(folder, "git init -q; git config core.hooksPath hooks; mkdir hooks d; echo a | tee hooks/pre-push d/f")
    store, checkpoints = await changed(folder, "echo b | tee hooks/pre-push d/f")
    sh(folder, "mv d ../out; ln -s ../out d")
    assert await restore(store, checkpoints) == {"hooks/pre-push": "protected", "d/f": "changed"}
    assert (folder / "hooks/pre-push").read_text() == (folder / "d/f").read_text() == "b\n"


async def test_a_file_that_changes_during_a_snapshot_is_caught_up_with(folder, monkeypatch):
    def copy_then_change(*arguments):
        versions = copy_in(*arguments)
        (folder / "log").write_text("second\n")
        return versions

    copy_in, store = objects.copy_in, SnapshotStore(folder.parent / "store", folder)
    (folder / "log").write_text("first\n")
    monkeypatch.setattr(objects, "copy_in", copy_then_change)
    for expected in ("first", "second"):
        assert (await store.git("cat-file", "blob", f"{await store.take()}:log")).text == expected
