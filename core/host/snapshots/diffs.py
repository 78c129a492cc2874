"""What changed over a series of checkpoints, leaving out what others changed between them."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from core.host.errors import GitError
from core.host.operations import Here, operation
from core.host.snapshots.finding import encrypted, ignored, once_encrypted
from core.host.snapshots.notes import EMPTY_TREE, NO_NOTE, UNSEEN, Notes, notes_of
from core.host.snapshots.repository import Repository
from core.host.snapshots.store import ABSENT, NOT_KEPT, NOTES, PLACEHOLDER, FileVersion, Store, blob_id, lines

MAX_PATCH_BYTES = 1_000_000

_LEAST_ALIKE = "20%"
_RAW = re.compile(r"\w{40} \w{40}\n|:(\d{6}) (\d{6}) (\w{40}) (\w{40}) \w\0([^\0]*)\0")
_COUNTS = re.compile(r"(\d+|-)\t(\d+|-)\t([^\0]*)\0")


@dataclass(frozen=True, slots=True)
class Step:
    """The part of a checkpoint that the host needs."""

    old_tree: str
    new_tree: str
    own: bool
    claimed: Sequence[str] = ()
    """Its calls plainly wrote these paths, which may be patterns."""


@dataclass(frozen=True, slots=True)
class FileChange:
    old: FileVersion
    new: FileVersion
    alone: bool
    """Nobody else can be seen to have had a hand in it."""
    before: Notes | None
    """These are the notes of the snapshot that has the old version."""
    private: bool = False
    """It is or was ignored, or git encrypts it. It may hold secrets, so it is only named."""
    claimed: bool = True
    """What it holds now was plainly written by a call, so it is not what a person saved meanwhile."""

    @property
    def kept(self) -> bool:
        return NOT_KEPT.content not in (self.old.content, self.new.content)

    @property
    def shown(self) -> bool:
        return self.kept and not self.private and self.old.content != self.new.content


@dataclass(frozen=True, slots=True)
class DiffTotals:
    files: int = 0
    added: int = 0
    removed: int = 0


@dataclass(frozen=True, slots=True)
class Patch:
    totals: DiffTotals
    text: str = ""
    cut: bool = False


def file_changes(store: Store, steps: Sequence[Step]) -> dict[str, FileChange]:
    """Returns each file's first and last version."""
    changes: dict[str, FileChange] = {}
    for path, step in _step_changes(store, steps):
        if earlier := changes.get(path):
            alone = step.alone and earlier.alone and earlier.new == step.old
            private, claimed = earlier.private or step.private, earlier.claimed and step.claimed
            step = FileChange(earlier.old, step.new, alone, earlier.before, private, claimed)
        changes[path] = step
    hidden = ignored(store, changes) | encrypted(store, changes)
    hidden |= {path for path, each in changes.items() if each.private}
    hidden |= _copies(store, steps[0].old_tree, changes, hidden) if changes.keys() - hidden else set()
    return {
        path: replace(each, private=path in hidden) for path, each in changes.items() if each.old != each.new
    }


def _copies(store: Store, tree: str, changes: dict[str, FileChange], hidden: set[str]) -> set[str]:
    """Returns the other files that have a hidden one's content, which is as secret under a new name."""
    others = {path: each for path, each in changes.items() if path not in hidden}
    held = {path: (each.old if each.new == ABSENT else each.new).blob for path, each in others.items()}
    gone = {path: each for path in hidden if (each := changes[path]).new == ABSENT != each.old and each.kept}
    secrets = {changes[path].old.blob for path in hidden}
    before = next((each.before for each in others.values() if each.before), None)
    hidden_before = _hidden_paths(store, before) if before else set()
    secrets |= _blobs_of(store, tree, hidden_before)
    secrets -= {ABSENT.blob, blob_id(b"")}
    if before and (gone or not secrets.isdisjoint(held.values())):
        secrets -= _open_blobs(store, tree, hidden_before | hidden)
    copies = {path for path, blob in held.items() if blob in secrets}
    moved = {path: each for path, each in gone.items() if each.old.blob in secrets}
    new = {path: each for path, each in others.items() if each.old == ABSENT != each.new and each.kept}
    return copies | _renamed(store, moved, new)


def _hidden_paths(store: Store, notes: Notes) -> set[str]:
    """Returns a snapshot's ignored and encrypted files, which a turn may have copied."""
    return once_encrypted(store) | {path for path, note in notes.files.items() if note.ignored and note.size}


def _open_blobs(store: Store, tree: str, hidden: set[str]) -> set[str]:
    """Returns the contents of a snapshot's tracked files, which an ignored copy doesn't make secret."""
    entries = (each.partition("\t") for each in store.git("ls-tree", "-r", "-z", tree, check=False).paths)
    tracked = Repository(store).tracked() - hidden
    return {fields.split()[-1] for fields, _, path in entries if path and path in tracked}


def _blobs_of(store: Store, tree: str, paths: set[str]) -> set[str]:
    if not (asked := [f"{tree}:{path}" for path in paths if "\n" not in path]):
        return set()
    said = store.git(
        "cat-file", "--batch-check=%(objectname)", "--buffer", stdin=os.fsencode("\n".join(asked))
    )
    return set(said.text.split("\n"))


def _renamed(store: Store, gone: dict[str, FileChange], new: dict[str, FileChange]) -> set[str]:
    """Returns the new files that git takes for hidden ones which were moved and also edited."""
    if not (gone and new):
        return set()
    trees = _trees(store, {path: replace(each, private=False) for path, each in (gone | new).items()})
    options = ("-r", "-z", "--name-only", f"-C{_LEAST_ALIKE}", "--diff-filter=RC")
    return set(store.git("diff-tree", *options, *trees, check=False).paths)


def _step_changes(store: Store, steps: Sequence[Step]) -> Iterator[tuple[str, FileChange]]:
    for step, (changes, before, after) in zip(steps, _compared(store, steps, {}), strict=False):
        if before and before.bulky != after.bulky:
            _add_bulky(store, Step(before.bulky, after.bulky, step.own), changes, before, after)
        patterns = [each.removeprefix(f"{store.workspace}/") for each in step.claimed]
        for path, change in changes.items():
            is_written = change.new != ABSENT and change.new.content != change.old.content
            is_named = any(_fits(path, each, is_new=change.old == ABSENT) for each in patterns)
            yield path, replace(change, claimed=is_named or not is_written)


def _fits(path: str, pattern: str, *, is_new: bool) -> bool:
    """A shell's pattern stands only for files that are there already, so it can't have made a new one."""
    is_level = path.count("/") == pattern.count("/")
    return pattern in (path, "**") or (is_level and not is_new and fnmatchcase(path, pattern))


def _add_bulky(store: Store, step: Step, changes: dict[str, FileChange], before: Notes, after: Notes) -> None:
    """Adds the changes in bulky folders. A file that has passed from one tree to the other is in both."""
    for path, change in next(_compared(store, [step], {EMPTY_TREE: Notes()}))[0].items():
        if before.misses(path) or after.misses(path):
            continue
        change = replace(change, private=True)
        if other := changes.pop(path, None):
            change = replace(change, new=other.new) if other.old == ABSENT else replace(change, old=other.old)
        if change.old != change.new:
            changes[path] = change


def _compared(
    store: Store, steps: Sequence[Step], known: dict[str, Notes]
) -> Iterator[tuple[dict[str, FileChange], Notes | None, Notes]]:
    """Yields each step's changes, with the notes from before and after it."""
    pairs = lines([f"{each.old_tree} {each.new_tree}" for each in steps])
    raw = store.git("diff-tree", "--stdin", "-r", "-z", "--no-renames", stdin=pairs)
    if raw.errors or raw.cut:  # Git goes on after a missing tree, as when only the database was restored.
        raise GitError("The copies of these files are no longer kept.")
    listings: list[dict[str, tuple[FileVersion, FileVersion]]] = []
    for old_mode, new_mode, old_blob, new_blob, path in _RAW.findall(os.fsdecode(raw.data)):
        if not path:
            listings.append({})
        elif path != NOTES:
            listings[-1][path] = FileVersion(old_mode, old_blob), FileVersion(new_mode, new_blob)
    notes = known | notes_of(store, {tree for each in steps for tree in (each.old_tree, each.new_tree)})
    for step, listed in zip(steps, listings, strict=False):
        before, after = notes.get(step.old_tree), notes.get(step.new_tree, Notes())
        if before:
            listed |= _only_noted(store, step, before, after, set(listed))
        changes = {}
        for path, (old, new) in listed.items():
            was, now = (each.files.get(path, NO_NOTE) for each in (before or Notes(), after))
            if before or not now.ignored:  # A snapshot with no notes has no ignored files either.
                versions = (before or after).version(path, old), after.version(path, new)
                changes[path] = FileChange(*versions, step.own, before, was.ignored or now.ignored)
        yield changes, before, after


def _only_noted(
    store: Store, step: Step, before: Notes, after: Notes, listed: set[str]
) -> dict[str, tuple[FileVersion, FileVersion]]:
    """Returns the changes that git can't see: to permissions, and to that of which no copy is kept."""
    outgrown = (each for each, is_kept in after.folders.items() if before.folders.get(each) and not is_kept)
    found, unsure = dict.fromkeys(filter(None, outgrown), (NOT_KEPT, NOT_KEPT)), set()
    for path in {path for path, _ in before.files.items() ^ after.files.items()} - listed - {""}:
        was, now = (each.files.get(path, NO_NOTE) for each in (before, after))
        if path.endswith("/"):
            if UNSEEN in (was, now) and not (before.folders.get(path) or after.folders.get(path)):
                found[path] = (NOT_KEPT, ABSENT) if was == UNSEEN else (ABSENT, NOT_KEPT)
        elif was.stamp or now.stamp:
            found[path] = NOT_KEPT, NOT_KEPT
        elif was.permissions != now.permissions:
            unsure.add(path)
    for entry in store.git("ls-tree", "-r", "-z", step.new_tree, check=False).paths if unsure else ():
        fields, _, path = entry.partition("\t")
        if path in unsure:
            mode, _, blob = fields.split()
            found[path] = FileVersion(mode, blob), FileVersion(mode, blob)
    return found


@operation(seconds=120)
def totals(here: Here, steps: Sequence[Step]) -> DiffTotals:
    """Counts the changed files and lines.

    An answer waits for this, so the usual case of checkpoints with no gap takes a shorter way.
    """
    changes = file_changes(store := Store(here), steps)
    has_gap = any(one.new_tree != other.old_tree for one, other in pairwise(steps))
    trees = _trees(store, changes) if has_gap else (steps[0].old_tree, steps[-1].new_tree)
    return _totals(store, changes, *trees)


@operation(seconds=120, largest=8 * MAX_PATCH_BYTES)
def patch(here: Here, steps: Sequence[Step]) -> Patch:
    changes = file_changes(store := Store(here), steps)
    trees = _trees(store, changes)
    named = "".join(_named(path, each) for path, each in sorted(changes.items()) if not each.shown)
    found = store.git("diff-tree", "-p", "--no-renames", *trees, limit=MAX_PATCH_BYTES)
    whole = os.fsencode(named) + found.data
    # Only whole lines are kept, since half of a secret would not be redacted.
    text = whole[:MAX_PATCH_BYTES].rpartition(b"\n")[0].decode(errors="replace")
    return Patch(_totals(store, changes, *trees), text, found.cut or len(whole) > MAX_PATCH_BYTES)


def _named(path: str, change: FileChange) -> str:
    """Returns a section of a patch that says what happened to a file, without its content."""
    name = path if path.isprintable() else json.dumps(path)[1:-1]
    what = "new" if change.old == ABSENT else "deleted" if change.new == ABSENT else "changed"
    why = "contents not shown" if change.private else "permissions only"
    return (
        f"diff --git a/{name} b/{name}\n{what}, {why if change.kept else 'too large or unreadable to show'}\n"
    )


def _trees(store: Store, changes: dict[str, FileChange]) -> tuple[str, str]:
    """Returns two trees that hold just the changed files. The placeholder keeps either from being empty."""
    versions = {f"{side}/{PLACEHOLDER}": NOT_KEPT for side in ("old", "new")}
    for path, change in changes.items():
        if change.shown:
            versions |= {f"old/{path}": change.old, f"new/{path}": change.new}
    with tempfile.TemporaryDirectory(dir=store.folder) as scratch:
        index = Path(scratch, "index")
        store.set_entries({path: each for path, each in versions.items() if each != ABSENT}, index)
        tree = store.git("write-tree", index=index).text
    return f"{tree}:old", f"{tree}:new"


def _totals(store: Store, changes: dict[str, FileChange], old: str, new: str) -> DiffTotals:
    found = store.git("diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new)
    counts = [
        (int(added), int(removed))
        for added, removed, path in _COUNTS.findall(found.text)
        if added != "-" and path in changes and changes[path].shown
    ]
    return DiffTotals(len(changes), sum(added for added, _ in counts), sum(removed for _, removed in counts))
