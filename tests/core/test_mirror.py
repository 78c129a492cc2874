"""A folder and its copy in a pod. The operations run here, on two folders."""

import os
import random
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from core.host.errors import ToolError
from core.host.mirror import files, parcels, taking
from core.host.mirror.files import Change
from core.host.operations import Here
from core.host.policy import Policy
from core.host.repositories.positions import Position
from core.workspace.far.mirror import Mirror
from core.workspace.far.pods import mounts_for
from tests.stories.test_long_job import git

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="there is no git")


@dataclass
class Side:
    root: Path
    state: Path
    cut_after: int = -1

    async def call(self, operation, *arguments):
        given = operation.given(Policy(workspace=self.root)) if operation.given else b""
        result = operation.function(Here(root=self.root, state=self.state, given=given), *arguments)
        self.cut_after -= 1
        if self.cut_after == -1:
            raise ConnectionError
        return result

    def files(self):
        found = (each for each in self.root.rglob("*") if ".git" not in each.parts)
        return {
            str(each.relative_to(self.root)): each.readlink() if each.is_symlink() else each.read_text()
            for each in found
            if each.is_symlink() or each.is_file()
        }

    def write(self, path, text):
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def commit(self, message, *options):
        git(self.root, "add", "-A")
        git(self.root, "commit", "-q", "--allow-empty", "-m", message, *options)


@pytest.fixture
async def mirror(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_TICK_SECONDS", 0.005)
    near, there = (Side(tmp_path / name / "shop", tmp_path / name / "state") for name in ("near", "pod"))
    near.write("a.txt", "one")
    near.write(".gitignore", "build\n.env\n")
    git(near.root, "init", "-qb", "main")
    git(near.root, "config", "core.hooksPath", "tools/hooks")
    git(near.root, "remote", "add", "origin", "https://me:password@example.org/shop")
    near.commit("Begin")
    await (made := Mirror(near, there, "ledger")).push(is_new=True)
    return made


async def align(mirror):
    await mirror.pull()
    await mirror.push(is_new=False)


async def test_files_modes_links_and_commits_go_both_ways(mirror):
    near, there = mirror.near, mirror.there
    assert not git(there.root, "status", "--porcelain")
    assert "password" not in git(there.root, "config", "--list")
    (there.root / "a.txt").unlink()
    there.write("a.txt/inner", "now a folder")
    there.write(odd := os.fsdecode(b"odd \n\xff"), "x")
    (there.root / odd).chmod(0o755)
    (there.root / "link").symlink_to("/etc/passwd")
    there.commit("Theirs")
    near.write(".env", "small, and so mirrored")
    await align(mirror)
    assert near.files() == there.files() and ".env" in there.files() and os.access(near.root / odd, os.X_OK)
    assert "Theirs" in git(near.root, "log") and not git(near.root, "status", "--porcelain")
    shutil.rmtree(near.root / "a.txt")
    near.write("a.txt", "a file again")
    near.commit("Ours")
    await align(mirror)
    assert near.files() == there.files() and not git(there.root, "status", "--porcelain")
    assert "Ours" in git(there.root, "log")


async def test_a_submodule_and_a_file_of_several_parts_arrive_whole(mirror, tmp_path):
    near, there = mirror.near, mirror.there
    git(tmp_path, "clone", "-q", near.root, "lib")
    git(near.root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "lib")
    near.commit("Add lib")
    there.write("large", random.Random(1).randbytes(parcels.PART_BYTES).hex())
    await align(mirror)
    await align(mirror)
    assert near.files() == there.files() and {"lib/a.txt", "large"} < near.files().keys()
    assert git(near.root, "status", "-s") == git(there.root, "status", "-s") == "?? large\n"


async def test_what_both_changed_is_kept_twice_and_a_change_outlasts_a_deletion(mirror):
    near, there = mirror.near, mirror.there
    near.write("a.txt", "ours")
    there.write("a.txt", "theirs")
    near.write(".gitignore", "build\n")
    (there.root / ".gitignore").unlink()
    await align(mirror)
    assert (
        near.files()
        == there.files()
        == {"a.txt": "ours", "a.txt.from-pod": "theirs", ".gitignore": "build\n"}
    )
    assert [each.beside for each in mirror.objections if each.beside] == [["a.txt"]]


async def test_a_second_clash_leaves_the_first_ones_file(mirror):
    for turn in "12":
        mirror.near.write("a.txt", f"ours {turn}")
        for text in ("draft", f"theirs {turn}"):
            mirror.there.write("a.txt", text)
            await mirror.pull()
        await align(mirror)
    kept = {"a.txt": "ours 2", "a.txt.from-pod": "theirs 1", "a.txt.2.from-pod": "theirs 2"}
    assert mirror.near.files() == mirror.there.files() == kept | {".gitignore": "build\n.env\n"}


async def test_an_ignored_file_that_both_made_is_kept_twice_and_out_of_commits(mirror, monkeypatch):
    near, there = mirror.near, mirror.there
    monkeypatch.setattr(files, "_IGNORED_IN_A_FOLDER", 2)
    for path in (".env", "build/a", "build/b", "build/c"):
        near.write(path, "ours")
    there.write(".env", "theirs")
    for text in ("built", "built again"):
        there.write("build/a", text)
        await align(mirror)
    for side in (near, there):
        assert (side.files()[".env"], side.files()[".from-pod/.env.from-pod"]) == ("ours", "theirs")
        assert not git(side.root, "status", "--porcelain")
    assert there.files()["build/a"] == near.files()["build/.from-pod/a.from-pod"] == "built again"
    assert near.files()["build/a"] == "ours"
    assert [sorted(each.beside) for each in mirror.objections if each.beside] == [[".env", "build/a"]]


@pytest.mark.parametrize("sender", ["there", "near"])
async def test_a_change_that_was_accepted_but_never_settled_can_be_reverted(mirror, sender):
    near, there, before = mirror.near, mirror.there, mirror.near.files()
    source, target = (there, near) if sender == "there" else (near, there)
    source.write("a.txt", "two")
    source.write("new", "new")
    changes = await source.call(files.offer, "ledger")
    await target.call(parcels.write, "ledger", 0, await source.call(parcels.read, "ledger", 0))
    await target.call(files.accept, "ledger", changes, source is there)
    there.write("a.txt", "one")
    (there.root / "new").unlink()
    await align(Mirror(near, there, "ledger"))
    assert near.files() == there.files() == before


async def test_a_large_ignored_folder_stays_and_too_much_is_refused_until_it_goes(mirror, monkeypatch):
    monkeypatch.setattr(files, "_IGNORED_IN_A_FOLDER", 2)
    monkeypatch.setattr(files, "MOST_BYTES", 2000)
    for name in "abc":
        mirror.there.write(f"build/{name}", name)
    mirror.there.commit("Kept")
    mirror.there.write("huge", "x" * 3000)
    with pytest.raises(ToolError, match="over the limit"):
        await mirror.pull()
    assert "Kept" in git(mirror.near.root, "log")
    mirror.there.write("huge", "small")
    await mirror.pull()
    assert set(mirror.near.files()) == {"a.txt", ".gitignore", "huge"}
    monkeypatch.setattr(files, "_IGNORED_FILE_BYTES", 100)
    for text in ("small", "x" * 3000):
        mirror.there.write(".env", text)
        await mirror.pull()
    assert mirror.near.files()[".env"] == "small"


async def test_the_operators_commits_and_other_tasks_branches_are_not_the_pods_to_change(mirror, tmp_path):
    near, there = mirror.near, mirror.there
    git(near.root, "worktree", "add", "-q", "-b", "other", tmp_path / "other")
    await align(mirror)
    before = git(near.root, "rev-parse", "main", "other")
    there.commit("Rewritten", "--amend")
    git(there.root, "branch", "-f", "other")
    git(there.root, "update-ref", "refs/remotes/origin/main", "HEAD")
    await align(mirror)
    assert (
        git(near.root, "rev-parse", "main", "other")
        == before
        == git(there.root, "rev-parse", "main", "other")
    )
    assert not git(near.root, "branch", "-r") and {each.kind for each in mirror.news} == {"aside"}
    assert "Rewritten" in git(near.root, "log", mirror.news[0].branch)


async def test_a_path_that_no_command_could_write_is_refused(mirror):
    near, paths = mirror.near, ["../out", "a/../../out", ".git/config", "x/.GIT/config", "x/HEAD", ""]
    paths += ["tools/hooks/pre-commit", "away/out", "a.txt/x", "nul\0", "n" * 300]
    (near.root / "away").symlink_to(near.root.parent)
    before = sorted(near.root.rglob("*"))
    for path, kind in (*((each, "file") for each in paths), ("tools", "link"), (".git/HEAD", "gone")):
        await near.call(parcels.write, "ledger", 0, b"bad")
        objections = await near.call(files.accept, "ledger", [Change(path, kind, 3, 0o4777)], True)
        assert objections.refused == [path[:200]]
    assert sorted(near.root.rglob("*")) == before and not (near.root.parent / "out").exists()


async def test_a_folder_that_becomes_a_link_during_the_offer_is_not_read_through(mirror, monkeypatch):
    near = mirror.near
    near.write("inner/key", "plain!")
    (near.root.parent / "key").write_text("secret")

    def swap(*_):
        shutil.rmtree(near.root / "inner")
        (near.root / "inner").symlink_to(near.root.parent)

    monkeypatch.setattr(files, "require_room", swap)
    assert await near.call(files.offer, "ledger") == []


async def test_a_position_or_a_pack_that_makes_no_sense_changes_nothing(mirror):
    near, commit = mirror.near, git(mirror.near.root, "rev-parse", "HEAD").strip()
    sound = Position("refs/heads/main", {"refs/heads/main": commit})
    for wrong in (
        replace(sound, head="refs/heads/../../config"),
        replace(sound, refs={"refs/tags/a\ndelete refs/heads/main": commit}),
        replace(sound, refs={"refs/heads/x": "--all"}),
        replace(sound, entries={"a": "junk"}),
        replace(sound, refs={"refs/heads/main": "1" * 40}),
    ):
        with pytest.raises(ToolError):
            await near.call(taking.carry, "ledger", taking.Standing("", wrong), False)
    await near.call(parcels.write, "ledger", 0, b"no pack")
    with pytest.raises(ToolError):
        await near.call(taking.carry, "ledger", taking.Standing("", sound), True)
    assert git(near.root, "for-each-ref", "--format=%(objectname)").split() == [commit]


async def test_a_cut_at_any_step_loses_and_doubles_nothing(mirror):
    near, there, chance = mirror.near, mirror.there, random.Random(1)
    for step in range(12):
        there.write("theirs", str(step))
        there.commit(f"Step {step}")
        near.write(".env", str(step))
        git(near.root, "tag", f"v{step}")
        (near, there)[step % 2].cut_after = step // 2 + chance.randrange(3)
        with pytest.raises(ConnectionError):
            await align(mirror)
        await align(mirror := Mirror(near, there, "ledger"))
        assert near.files() == there.files() and near.files()["theirs"] == there.files()[".env"] == str(step)
        assert git(near.root, "show-ref") == git(there.root, "show-ref") and not mirror.news
    assert len(near.files()) == 4 and not git(near.root, "status", "--porcelain")


def test_a_pod_has_room_for_both_folders_and_owns_its_workspace():
    def mounts(state, folder):
        return list(map(str, mounts_for(Path(state), Path(folder))))

    assert mounts("/data/sidegate", "/data/sidegate/workspaces/tasks/a") == ["/data/sidegate"]
    assert mounts("/data/sidegate", "/data/shop") == ["/data"]
    assert mounts("/root/.local/share/sidegate", "/srv/shop") == ["/root", "/srv"]


async def test_a_filter_that_the_operators_global_attributes_name_holds_in_the_pod(
    mirror, tmp_path, monkeypatch
):
    (rules := tmp_path / "settings/git/attributes").parent.mkdir(parents=True)
    rules.write_text("*.nb filter=strip\n")
    with monkeypatch.context() as operators:
        operators.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
        mirror.near.commit("More")
        await align(mirror)
    assert git(mirror.there.root, "check-attr", "filter", "a.nb") == "a.nb: filter: strip\n"
