"""What changed over a series of checkpoints, leaving out what others changed between them."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from core.host.errors import GitError
from core.host.operations import Here, operation
from core.host.snapshots.store import ABSENT, NOT_KEPT, PLACEHOLDER, FileVersion, Store, lines, null_ended

MAX_PATCH_BYTES = 1_000_000

_RAW = re.compile(r"\w{40} \w{40}\n|:(\d{6}) (\d{6}) (\w{40}) (\w{40}) \w\0([^\0]*)\0")
_COUNTS = re.compile(r"(\d+|-)\t(\d+|-)\t([^\0]*)\0")


@dataclass(frozen=True, slots=True)
class Step:
    """The part of a checkpoint that the host needs."""

    old_tree: str
    new_tree: str
    own: bool


@dataclass(frozen=True, slots=True)
class FileChange:
    old: FileVersion
    new: FileVersion
    alone: bool
    """Nobody else can be seen to have had a hand in it."""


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
    """Returns each file's first and last version. A file that is ignored by now is left out."""
    pairs = lines([f"{each.old_tree} {each.new_tree}" for each in steps])
    raw = store.git("diff-tree", "--stdin", "-r", "-z", "--no-renames", stdin=pairs)
    if raw.errors or raw.cut:  # Git goes on after a missing tree, as when only the database was restored.
        raise GitError("The copies of these files are no longer kept.")
    changes: dict[str, FileChange] = {}
    following = iter(steps)
    for old_mode, new_mode, old_blob, new_blob, path in _RAW.findall(os.fsdecode(raw.data)):
        if not path:
            own = next(following).own
            continue
        old, new = FileVersion(old_mode, old_blob), FileVersion(new_mode, new_blob)
        earlier = changes.get(path, FileChange(old, old, alone=True))
        changes[path] = FileChange(earlier.old, new, own and earlier.alone and earlier.new == old)
    hidden = ignored(store, changes)
    return {path: each for path, each in changes.items() if each.old != each.new and path not in hidden}


def ignored(store: Store, paths: Iterable[str]) -> set[str]:
    # Git refuses to judge a path that leads through a link.
    is_direct = cache(
        lambda folder: os.path.realpath(store.workspace / folder) == str(store.workspace / folder)
    )
    asked = [f"./{path}" for path in paths if is_direct(os.path.dirname(path))]
    if not (asked and store.workspace.is_dir()):
        return set()
    options = ("--no-index", "-z", "--stdin")
    found = store.git("check-ignore", *options, stdin=null_ended(asked), in_workspace=True, check=False)
    return {path.removeprefix("./") for path in found.paths}


@operation(seconds=120)
def totals(here: Here, steps: Sequence[Step]) -> DiffTotals:
    """An answer waits for this, so the usual case of one checkpoint takes a shorter way."""
    store = Store(here)
    if len(steps) == 1:
        counts = _counts(store, steps[0].old_tree, steps[0].new_tree)
        hidden = ignored(store, counts)
        return _sum([each for path, each in counts.items() if path not in hidden])
    trees = _trees(store, file_changes(store, steps))
    return _sum(list(_counts(store, *trees).values()))


@operation(seconds=120, largest=7 * MAX_PATCH_BYTES)
def patch(here: Here, steps: Sequence[Step]) -> Patch:
    store = Store(here)
    trees = _trees(store, file_changes(store, steps))
    counts = _counts(store, *trees)
    found = store.git("diff-tree", "-p", "--no-renames", *trees, limit=MAX_PATCH_BYTES)
    # Only whole lines are kept, since half of a secret would not be redacted.
    text = found.data.rpartition(b"\n")[0].decode(errors="replace")
    return Patch(_sum(list(counts.values())), text, found.cut)


def _trees(store: Store, changes: dict[str, FileChange]) -> tuple[str, str]:
    """Returns two trees that hold just the changed files. The placeholder keeps either from being empty."""
    versions = {f"{side}/{PLACEHOLDER}": NOT_KEPT for side in ("old", "new")}
    for path, change in changes.items():
        versions |= {f"old/{path}": change.old, f"new/{path}": change.new}
    with tempfile.TemporaryDirectory(dir=store.folder) as scratch:
        index = Path(scratch, "index")
        store.set_entries({path: each for path, each in versions.items() if each != ABSENT}, index)
        tree = store.git("write-tree", index=index).text
    return f"{tree}:old", f"{tree}:new"


def _counts(store: Store, old: str, new: str) -> dict[str, tuple[int, int]]:
    found = store.git("diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new)
    return {
        path: (0, 0) if added == "-" else (int(added), int(removed))
        for added, removed, path in _COUNTS.findall(found.text)
    }


def _sum(counts: Sequence[tuple[int, int]]) -> DiffTotals:
    return DiffTotals(len(counts), sum(added for added, _ in counts), sum(removed for _, removed in counts))
