"""Snapshots and restoring, with real git."""

import os
import subprocess

import pytest

from core.git.patches import split_patch
from core.git.snapshots import SnapshotStore
from core.host.operations import Here
from core.host.snapshots import taking
from core.host.snapshots.store import MAX_FILE_BYTES, STORE, Store
from core.store.checkpoints import Checkpoint
from core.workspace.protocols import WorkspaceId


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


@pytest.fixture(params=["sandboxed", "bare"])
def changed(request, hosts):
    async def changed(folder, script, hidden=()):
        await hosts.restart(sandbox=request.param == "sandboxed", hidden=[hosts.state, *hidden])
        store = SnapshotStore(hosts.workspaces, "store", WorkspaceId(folder))
        old = await store.take()
        sh(folder, script)
        fields = {
            "conversation": 1,
            "turn": 1,
            "position": 0,
            "workspace": "",
            "source": "own",
            "opened_at": 0,
        }
        return store, [Checkpoint(old_tree=old, new_tree=await store.take(), **fields)]

    return changed


async def changed_files(store, checkpoints):
    return [each.name for each in split_patch((await store.patch(checkpoints)).text)]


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
async def test_restoring_brings_back_exactly_what_was_there(folder, changed, before, script):
    sh(folder, before)
    was = contents(folder), contents(folder.parent / "out")
    store, checkpoints = await changed(folder, script)
    assert (await store.patch(checkpoints)).totals == await store.totals(checkpoints)
    assert set((await store.restore(checkpoints)).values()) == {"restored"}
    assert (contents(folder), contents(folder.parent / "out")) == was


async def test_the_users_repository_is_neither_touched_nor_trusted(folder, changed):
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
    assert "-c\n+d" in (await store.patch(checkpoints)).text
    await store.restore(checkpoints)
    assert contents(folder / ".git") == was
    assert not (folder.parent / "ran").exists()


@pytest.mark.parametrize("repository", [".", ".."])
async def test_every_kind_of_ignore_rule_holds(folder, changed, repository):
    sh(folder / repository, "git init -q; echo b > .gitignore; echo c > .git/info/exclude")
    script = "mkdir data; touch .env a b c data/db"
    store, checkpoints = await changed(folder, script, hidden=[folder / "data"])
    assert (await changed_files(store, checkpoints)) == ["a"]


async def test_a_file_that_has_become_ignored_is_not_shown(folder, changed):
    sh(folder, "echo a > key")
    store, checkpoints = await changed(folder, "echo key > .gitignore; echo b > key")
    assert (await changed_files(store, checkpoints)) == [".gitignore"]


async def test_a_file_that_only_seems_new_is_not_removed(folder, changed):
    sh(folder, f"echo key > .gitignore; echo a > key; truncate -s {MAX_FILE_BYTES + 1} big")
    store, checkpoints = await changed(folder, "rm .gitignore; echo small > big")
    assert await store.restore(checkpoints) == {
        ".gitignore": "restored",
        "key": "not_kept",
        "big": "not_kept",
    }
    assert (folder / "key").exists() and (folder / "big").exists()


async def test_restoring_keeps_off_hooks_and_follows_no_link(folder, changed):
    sh(folder, "git init -q; git config core.hooksPath hooks; mkdir hooks d; echo a | tee hooks/pre-push d/f")
    store, checkpoints = await changed(folder, "echo b | tee hooks/pre-push d/f")
    sh(folder, "mv d ../out; ln -s ../out d")
    assert await store.restore(checkpoints) == {"hooks/pre-push": "protected", "d/f": "changed"}
    assert (folder / "hooks/pre-push").read_text() == (folder / "d/f").read_text() == "b\n"


def test_a_file_that_goes_during_a_snapshot_is_caught_up_with(folder, tmp_path, monkeypatch):
    def look_then_change(*arguments, look=taking._sorted_out):
        found = look(*arguments)
        (folder / "gone").unlink(missing_ok=True)
        (folder / "log").write_text("second")
        return found

    sh(folder, "echo first | tee log gone; mkdir ../store")
    here = Here(root=folder, places={str(STORE): tmp_path / "store"})
    monkeypatch.setattr(taking, "_sorted_out", look_then_change)
    tree = taking.take.function(here, "", 10, 100).tree
    assert Store(here).git("ls-tree", "--name-only", tree).text == "log"
    assert Store(here).git("cat-file", "blob", f"{tree}:log").text == "second"


async def test_many_files_are_kept_and_come_back(folder, changed):
    sh(folder, "for n in $(seq 600); do echo $n > $n; done")
    was = contents(folder)
    store, checkpoints = await changed(folder, "rm 1*")
    await store.keep_only({checkpoints[0].old_tree, checkpoints[0].new_tree})
    await store.restore(checkpoints)
    assert contents(folder) == was
