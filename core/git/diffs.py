"""What changed over a series of checkpoints, leaving out what others changed between them."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from core.git.objects import ABSENT, NOT_KEPT, FileVersion
from core.git.run import GitError
from core.git.snapshots import PLACEHOLDER, SnapshotStore, index_entries, null_ended
from core.store.checkpoints import Checkpoint

MAX_PATCH_BYTES = 1_000_000

_RAW = re.compile(r"\w{40} \w{40}\n|:(\d{6}) (\d{6}) (\w{40}) (\w{40}) \w\0([^\0]*)\0")
_COUNTS = re.compile(r"(\d+|-)\t(\d+|-)\t([^\0]*)\0")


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


async def file_changes(store: SnapshotStore, checkpoints: Sequence[Checkpoint]) -> dict[str, FileChange]:
    """Returns each file's first and last version. A file that is ignored by now is left out."""
    pairs = "".join(f"{each.old_tree} {each.new_tree}\n" for each in checkpoints)
    raw = await store.git("diff-tree", "--stdin", "-r", "-z", "--no-renames", stdin=pairs.encode())
    if raw.errors or raw.cut:  # Git goes on after a missing tree, as when only the database was restored.
        raise GitError("The copies of these files are no longer kept.")
    changes: dict[str, FileChange] = {}
    following = iter(checkpoints)
    for old_mode, new_mode, old_blob, new_blob, path in _RAW.findall(os.fsdecode(raw.output)):
        if not path:
            own = next(following).source == "own"
            continue
        old, new = FileVersion(old_mode, old_blob), FileVersion(new_mode, new_blob)
        earlier = changes.get(path, FileChange(old, old, alone=True))
        changes[path] = FileChange(earlier.old, new, own and earlier.alone and earlier.new == old)
    hidden = await ignored(store, changes)
    return {path: each for path, each in changes.items() if each.old != each.new and path not in hidden}


async def ignored(store: SnapshotStore, paths: Iterable[str]) -> set[str]:
    # Git refuses to judge a path that leads through a link.
    is_direct = cache(
        lambda folder: os.path.realpath(store.workspace / folder) == str(store.workspace / folder)
    )
    asked = [f"./{path}" for path in paths if is_direct(os.path.dirname(path))]
    if not (asked and store.workspace.is_dir()):
        return set()
    options = ("--no-index", "-z", "--stdin")
    found = await store.git_in_workspace("check-ignore", *options, stdin=null_ended(asked), check=False)
    return {path.removeprefix("./") for path in found.text.split("\0")[:-1]}


async def totals(store: SnapshotStore, checkpoints: Sequence[Checkpoint]) -> DiffTotals:
    """An answer waits for this, so the usual case of one checkpoint takes a shorter way."""
    if len(checkpoints) == 1:
        counts = await _counts(store, checkpoints[0].old_tree, checkpoints[0].new_tree)
        hidden = await ignored(store, counts)
        return _sum([each for path, each in counts.items() if path not in hidden])
    trees = await _trees(store, await file_changes(store, checkpoints))
    return _sum(list((await _counts(store, *trees)).values()))


async def patch(store: SnapshotStore, checkpoints: Sequence[Checkpoint]) -> Patch:
    trees = await _trees(store, await file_changes(store, checkpoints))
    counts = await _counts(store, *trees)
    found = await store.git("diff-tree", "-p", "--no-renames", *trees, limit=MAX_PATCH_BYTES)
    # Only whole lines are kept, since half of a secret would not be redacted.
    text = found.output.rpartition(b"\n")[0].decode(errors="replace")
    return Patch(_sum(list(counts.values())), text, found.cut)


async def _trees(store: SnapshotStore, changes: dict[str, FileChange]) -> tuple[str, str]:
    """Returns two trees that hold just the changed files. The placeholder keeps either from being empty."""
    versions = {f"{side}/{PLACEHOLDER}": NOT_KEPT for side in ("old", "new")}
    for path, change in changes.items():
        versions |= {f"old/{path}": change.old, f"new/{path}": change.new}
    entries = index_entries({path: each for path, each in versions.items() if each != ABSENT})
    with tempfile.TemporaryDirectory(dir=store.folder) as scratch:
        git = partial(store.git, environment={"GIT_INDEX_FILE": str(Path(scratch, "index"))})
        await git("update-index", "-z", "--index-info", stdin=entries)
        tree = (await git("write-tree")).text
    return f"{tree}:old", f"{tree}:new"


async def _counts(store: SnapshotStore, old: str, new: str) -> dict[str, tuple[int, int]]:
    found = await store.git("diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new)
    return {
        path: (0, 0) if added == "-" else (int(added), int(removed))
        for added, removed, path in _COUNTS.findall(found.text)
    }


def _sum(counts: Sequence[tuple[int, int]]) -> DiffTotals:
    return DiffTotals(len(counts), sum(added for added, _ in counts), sum(removed for _, removed in counts))
