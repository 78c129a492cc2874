"""Snapshots and restoring, with real git."""

import os
import subprocess

import pytest

from core.git.patches import split_patch
from core.git.snapshots import SnapshotStore
from core.host.operations import Here
from core.host.snapshots import bulky, restoring, taking
from core.host.snapshots.store import MAX_FILE_BYTES, STORE, Store
from core.store.checkpoints import Checkpoint, Claim
from core.workspace.protocols import WorkspaceId

MANY = "echo many > .gitignore; mkdir -p many/d; echo a | tee many/{{1..600},d/e}; chmod 600 many/5"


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
            "claim": Claim(("**",)),
        }
        return store, [Checkpoint(old_tree=old, new_tree=await store.take(closely=True), **fields)]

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
        ("mkdir -m 700 d; echo a > d/f; chmod 600 d/f", "rm -r d"),
        ("echo a > f; chmod 600 f; touch -d yesterday f", "chmod 644 f; touch f"),
        ("echo a > .env", "mv .env .env.production"),
        ("echo a > .env", "echo b > .env"),
        ("echo a > f", "echo f > .gitignore; rm f"),
        ("echo key > .gitignore; echo a > key", "rm .gitignore"),
        ("echo out > .gitignore; mkdir -p out/a; echo a > out/a/f", "rm -r out/a; echo b > out/g"),
        ("git init -q; mkdir node_modules; echo a > node_modules/f; git add .", "echo b > node_modules/f"),
        ("yes | head -c 6000000 > big", "echo small > big"),
        ("yes | head -c 6000000 > .env", "rm .env"),
        (MANY, "rm -r many"),
        (MANY, "rm many/1*"),
        (MANY, "echo b > many/7; rm many/8; echo c > many/new; chmod 600 many/9"),
        (MANY, "mv many moved"),
        (MANY, "rm .gitignore; echo b > many/7"),
        ("echo many > .gitignore; mkdir many; echo a > many/7", MANY),
        ("echo '*.o' > .gitignore; touch {1..600}.o", "echo b > 7.o; rm 8.o"),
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
    made = contents(folder)
    await store.keep_only(checkpoints)
    assert set((await store.restore(checkpoints)).values()) <= {"restored", "removed"}
    assert (contents(folder), contents(folder.parent / "out")) == was
    await store.redo(checkpoints)
    assert contents(folder) == made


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
    assert (await changed_files(store, checkpoints)) == [".env", "b", "c", "a"]
    assert (await store.patch(checkpoints)).text.count("new, contents not shown") == 3


@pytest.mark.parametrize(
    ("before", "script", "names"),
    [
        ("echo secret > key", "echo key > .gitignore; echo secret2 > key", ["key", ".gitignore"]),
        ("echo key > .gitignore; echo secret > key", "rm .gitignore; echo b > key", ["key", ".gitignore"]),
        ("echo secret > .env", "mv .env production", [".env", "production"]),
    ],
)
async def test_an_ignored_file_is_named_without_its_contents(folder, changed, before, script, names):
    sh(folder, before)
    store, checkpoints = await changed(folder, script)
    assert await changed_files(store, checkpoints) == names
    assert "secret" not in (await store.patch(checkpoints)).text


async def test_a_tracked_file_is_shown_though_a_rule_matches_it(folder, changed):
    sh(folder, "git init -q; echo a > .env; git add -f .env")
    store, checkpoints = await changed(folder, "echo b > .env")
    assert "-a\n+b" in (await store.patch(checkpoints)).text


async def test_what_was_too_large_to_keep_is_named_and_left(folder, changed):
    sh(folder, f"printf 'many\\n*.db' > .gitignore; truncate -s {MAX_FILE_BYTES + 1} a.db b.db")
    sh(folder, f"mkdir many; cd many; seq {bulky.MOST_FILES + 1} | xargs touch")
    store, checkpoints = await changed(
        folder, "rm .gitignore; echo small > a.db; mv b.db c.db; mv many/1 moved; rm many/*??"
    )
    outcomes = await store.restore(checkpoints)
    assert [outcomes[name] for name in ("a.db", "b.db", "many/")] == ["not_kept"] * 3
    assert (outcomes[".gitignore"], outcomes["moved"]) == ("restored", "only_copy")
    assert all((folder / name).exists() for name in ("a.db", "c.db", "moved", "many/2"))


@pytest.mark.parametrize(
    "bring", ["merge up", "merge --no-ff up", "merge --no-ff --no-commit up", "switch up"]
)
async def test_files_that_came_with_other_commits_stay_with_them(folder, changed, bring):
    sh(folder, "git init -qb main; echo a | tee f own; git add .; git commit -qm a; git switch -c up")
    sh(folder, "echo b | tee f new; git add .; git commit -qm b; git switch main")
    store, checkpoints = await changed(folder, f"git {bring}; echo c > own")
    assert await store.restore(checkpoints) == {"f": "merged", "new": "merged", "own": "restored"}


async def test_uncommitted_work_that_a_checkout_destroyed_comes_back(folder, changed):
    sh(folder, "git init -qb main; echo a > f; git add .; git commit -qm a; git switch -c up")
    sh(folder, "echo b > f; git commit -qam b; git switch main; echo mine > f")
    store, checkpoints = await changed(folder, "git checkout -f up")
    assert await store.restore(checkpoints) == {"f": "restored"}
    assert (folder / "f").read_text() == "mine\n"


@pytest.mark.parametrize(
    "rules",
    ["", "*.txt text eol=crlf", "*.txt filter=turn"],
)
async def test_a_task_borrows_what_it_leaves_alone_and_outlives_its_repository(folder, changed, hosts, rules):
    sh(folder.parent, f"git init -q r; cd r; mkdir d; echo '{rules}' > .gitattributes; echo one > d/a.txt")
    sh(origin := folder.parent / "r", "head -c 300000 /dev/urandom > noise")
    sh(origin, "for way in clean smudge; do git config filter.turn.$way 'tr a-z n-za-m'; done")
    sh(
        origin,
        "git add .; git commit -qm a; git worktree add ../work; git update-ref refs/sidegate/base/work @",
    )
    was = contents(folder)
    store, checkpoints = await changed(folder, "git -C ../r gc -q --prune=now; echo two > d/a.txt")
    assert await store.size() < 100_000
    await store.keep_only(checkpoints)
    sh(origin, "rm -r .git/objects/*")
    assert "+two" in (await store.patch(checkpoints)).text
    assert await store.restore(checkpoints) == {"d/a.txt": "restored"}
    assert contents(folder) == was


async def test_checkpoints_of_format_2_show_and_restore(folder, hosts):
    """Such a store has plain trees of all that is not ignored, and an index."""
    sh(folder, "echo key | tee .gitignore key; echo a > f; chmod 600 f")
    git = f"git --git-dir={hosts.state}/store --work-tree=."
    sh(folder, f"git init -q --bare {hosts.state}/store; {git} add -A; {git} write-tree > ../old")
    sh(folder, f"echo b > f; : > .gitignore; {git} add -A; {git} write-tree > ../new")
    trees = {f"{each}_tree": (folder.parent / each).read_text().strip() for each in ("old", "new")}
    stored = [
        Checkpoint(conversation=1, turn=1, position=0, workspace="", source="own", opened_at=0, **trees)
    ]
    store = SnapshotStore(hosts.workspaces, "store", WorkspaceId(folder))
    await store.keep_only(stored)
    assert "-a\n+b" in (await store.patch(stored)).text
    assert await store.restore(stored, doubtful_too=True) == {
        ".gitignore": "restored",
        "f": "restored",
        "key": "not_kept",
    }
    assert contents(folder)[folder / "f"] == (0o100600, b"a\n")


async def test_a_second_run_clears_up_after_a_killed_one(folder, changed):
    sh(folder, "echo a | tee f g")
    was = contents(folder)
    store, checkpoints = await changed(folder, "echo b | tee f g")
    sh(folder, f"echo a > f; echo half > {restoring._draft_of(folder / 'g')}")
    assert await store.restore(checkpoints, resumed=True) == {"f": "restored", "g": "restored"}
    assert contents(folder) == was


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
    assert Store(here).git("ls-tree", "--name-only", tree).text == ".sidegate-notes\nlog"
    assert Store(here).git("cat-file", "blob", f"{tree}:log").text == "second"


async def test_many_files_are_kept_and_come_back(folder, changed):
    sh(folder, "for n in $(seq 600); do echo $n > $n; done")
    was = contents(folder)
    store, checkpoints = await changed(folder, "rm 1*")
    await store.keep_only(checkpoints)
    await store.restore(checkpoints)
    assert contents(folder) == was
