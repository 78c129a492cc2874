"""Lets a task's snapshots name the files of the commit that it began from, without copying them.

That commit is pinned while the task's folder exists. A file is copied as soon as a snapshot finds it
changed, so showing and restoring never depend on the repository, whatever is pruned there later.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from core.host.git_layout import acknowledged_checkout, read_small
from core.host.snapshots.repository import Repository
from core.host.snapshots.store import ABSENT, Store, lines, null_ended

_SUBMODULE = "160000"
_ENTRY = re.compile(r"(\d{6}) [a-z]+ (.{40}) +([-0-9]+)\t([^\0]+)\0")
_Entries = list[tuple[str, str, str, str]]
"""Each has a file's mode, object, size and path."""


@dataclass(frozen=True, slots=True)
class Loan:
    objects: Path
    commit: str


def lent(workspace: Path) -> tuple[str, str] | None:
    """Returns a task's folder of objects and its pinned commit. This runs outside the sandbox."""
    checkout = acknowledged_checkout(workspace)
    if not (checkout and checkout.git_folder != checkout.common_folder and (git := shutil.which("git"))):
        return None
    common, pin = checkout.common_folder, f"refs/sidegate/base/{workspace.name}"
    if not (commit := read_small(common / pin)):  # `git gc` packs the refs.
        command = [git, f"--git-dir={common}", "rev-parse", "--quiet", "--verify", pin]
        commit = subprocess.run(command, capture_output=True, cwd="/", env={}).stdout
    return (
        (str(common / "objects"), commit[:40].decode()) if re.fullmatch(rb"[0-9a-f]{40}\n", commit) else None
    )


def seed(store: Store, loan: Loan, *, untouched: bool) -> None:
    """Begins the index with the files whose bytes are the commit's. The others are then copied as usual.

    In an `untouched` folder, the repository's index can say which those are, and no file need be read.
    """
    listing = store.git("ls-tree", "-r", "-l", "-z", loan.commit, borrowing=loan.objects).text
    entries: _Entries = _ENTRY.findall(listing)
    repository, draft = Repository(store), store.folder / "seed"
    draft.unlink(missing_ok=True)
    if untouched and (index := repository.file("index")) and not _may_filter(store, repository, entries):
        # With the original's time, git would read every file from the checkout's last second.
        written = index.stat().st_mtime_ns
        shutil.copyfile(index, draft)
        unfit = _unlike(store, draft, written, entries)
    else:
        store.git("read-tree", loan.commit, index=draft, borrowing=loan.objects)
        store.git("update-index", "-q", "--refresh", index=draft, in_workspace=True, check=False)
        unfit = [path for mode, _, _, path in entries if mode == _SUBMODULE]
    store.set_entries(dict.fromkeys(unfit, ABSENT), draft)
    draft.replace(store.folder / "index")


def adopt(store: Store, loan: Loan, old: str, new: str) -> None:
    """Copies whatever is borrowed of the difference between two snapshots."""
    differing = store.differing([(old, new)], borrowing=loan.objects)
    if wanted := differing - store.sizes(list(differing)).keys():
        _copy(store, list(wanted), loan.objects)


def copy_committed(store: Store, paths: Sequence[str]) -> Sequence[str]:
    """Adds the files whose bytes the repository has, and returns the others.

    Each file is still read and hashed. Compressing it takes far longer, and git has done that already.
    """
    repository, index, draft = Repository(store), store.folder / "index", store.folder / "seed"
    if not (repository.file("index") and (objects := repository.objects)):
        return paths
    draft.unlink(missing_ok=True)
    if index.exists():
        shutil.copy2(index, draft)
    hashing = ("update-index", "--info-only", "--add", "--remove", "--replace", "-z", "--stdin")
    store.git(*hashing, stdin=null_ended(paths), in_workspace=True, index=draft)
    entries = (each.partition("\t") for each in store.git("ls-files", "--stage", "-z", index=draft).paths)
    asked = set(paths)
    blobs = {path: fields.split()[1] for fields, _, path in entries if path in asked}
    if copied := store.sizes(list(set(blobs.values())), objects):
        _copy(store, list(copied), objects)
    others = [path for path, blob in blobs.items() if blob not in copied]
    store.set_entries(dict.fromkeys(others, ABSENT), draft)
    draft.replace(index)  # Only now does the store have all that it names.
    return others


def _copy(store: Store, names: Sequence[str], objects: Path) -> None:
    pack = ("pack-objects", "-q", "--window=0", str(store.folder / "objects/pack/pack"))
    store.git(*pack, stdin=lines(names), borrowing=objects, config={"pack.compression": "1"})


def _may_filter(store: Store, repository: Repository, entries: _Entries) -> bool:
    """Whether a filter or an encoding is named, which can change a file's bytes and keep its size."""
    files = [store.workspace / path for _, _, _, path in entries if path.endswith(".gitattributes")]
    rules = b"".join(read_small(each) or b"" for each in (*files, repository.file("info/attributes")) if each)
    return b"filter" in rules or b"encoding" in rules


def _unlike(store: Store, index: Path, written: int, entries: _Entries) -> list[str]:
    """Returns the index's paths that aren't plainly the commit's, or have changed since it was `written`.

    Converting line ends changes the size.
    """
    sizes = {f"H {mode} {blob} 0\t{path}": size for mode, blob, size, path in entries}
    listing, unlike = store.git("ls-files", "--stage", "-v", "-z", index=index).paths, []
    root = os.open(store.workspace, os.O_RDONLY)
    for line in listing:
        path = line.partition("\t")[2]
        try:
            status = os.lstat(path, dir_fd=root)
            if sizes.get(line) != str(status.st_size) or status.st_ctime_ns > written:
                unlike.append(path)
        except OSError:
            unlike.append(path)
    os.close(root)
    return unlike
