"""Takes snapshots, and erases those that are no longer needed. One of these runs at a time."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from core.host.errors import GitError, require_room
from core.host.git_layout import checkout_at, read_small
from core.host.operations import Here, operation
from core.host.policy import Policy
from core.host.sandbox.git_identity import operator_settings
from core.host.snapshots.store import (
    ABSENT,
    MAX_FILE_BYTES,
    NOT_KEPT,
    NOT_KEPT_TEXT,
    PLACEHOLDER,
    STORE,
    FileVersion,
    Store,
    null_ended,
)

_MAX_NESTING = 8
_PACKED_FROM = 500
_ATTEMPTS = 3
# These outrank a workspace's own attributes, so bytes are kept as they are and no file can hide its diff.
_ATTRIBUTES = "* -text -ident !eol !filter !diff !working-tree-encoding\n"


class FolderTooLarge(GitError):
    pass


@dataclass(frozen=True, slots=True)
class Snapshot:
    tree: str
    grown: int = 0
    """The store has grown by about so many bytes."""


def ignore_rules(policy: Policy) -> bytes:
    """Git finds a workspace's own rules, but not the operator's or those of the repository around it."""
    rules = operator_settings(policy.workspace, (policy.workspace, *policy.changeable))[1].splitlines()
    folders = [policy.workspace, *policy.workspace.parents]
    for depth, folder in enumerate(folders):
        if checkout := checkout_at(folder):
            files = [each / ".gitignore" for each in folders[depth:0:-1]]
            for file in (checkout.common_folder / "info/exclude", *files):
                found = (read_small(file) or b"").splitlines()
                rules += filter(_applies_at_any_depth, found) if depth else found
            break
    return b"\n".join(rules)


@operation(seconds=300, given=ignore_rules)
def take(here: Here, known: str, most_files: int, most_bytes: int) -> Snapshot:
    """`known` is the tree that the last call returned, if that ended well. A missing workspace has none."""
    store = Store(here)
    try:
        if not here.root.is_dir():
            raise GitError("The workspace is gone.")
        if not known:
            _prepare(store)
        if read_small(exclude := store.folder / "info/exclude") != here.given:
            exclude.write_bytes(here.given)
        paths = _changed_paths(store, here, most_files)
        return Snapshot(known) if known and not paths else _record(store, paths, most_bytes)
    except GitError:
        (store.folder / "index").unlink(missing_ok=True)  # It may be damaged, and is only a cache.
        raise


@operation(seconds=1200)
def keep_only(here: Here, trees: Sequence[str]) -> None:
    """Erases every object that neither these trees nor the latest snapshot hold."""
    store = Store(here)
    if not here.root.is_dir():
        (store.folder / "index").unlink(missing_ok=True)
    (store.folder / "packed-refs").write_text("".join(f"{tree} refs/kept/{tree}\n" for tree in sorted(trees)))
    store.git("hash-object", "-w", "--stdin", stdin=NOT_KEPT_TEXT)
    (store.folder / "refs/not-kept").write_text(f"{NOT_KEPT.blob}\n")
    store.git("repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index")
    store.git("prune", "--expire=now")


@operation(outside=True)
def size(here: Here) -> int:
    """Every store is measured at each start, so this needs no sandbox of its own. It reads no file."""
    walk = os.walk(here.mounted(STORE) / "objects")
    return 512 * sum(os.lstat(f"{folder}/{name}").st_blocks for folder, _, names in walk for name in names)


@operation()
def has_workspace(here: Here) -> bool:
    return here.root.is_dir()


def _prepare(store: Store) -> None:
    """This also mends what a kill has left."""
    (store.folder / "info").mkdir(exist_ok=True)
    for lock in store.folder.glob("*.lock"):
        lock.unlink(missing_ok=True)
    (store.folder / "info/attributes").write_text(_ATTRIBUTES)
    store.git("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
    store.git("hash-object", "-w", "--stdin", stdin=NOT_KEPT_TEXT)


def _changed_paths(store: Store, here: Here, most: int) -> list[str]:
    """Git lists a nested repository as one folder, until the index has an entry inside it."""
    hidden = tuple(f"{each.relative_to(here.root)}/" for each in here.hidden if here.root in each.parents)
    entered: set[str] = set()
    for _ in range(_MAX_NESTING):
        listings = (
            store.git("diff-files", "--name-only", "-z", in_workspace=True),
            store.git("ls-files", "--others", "--exclude-standard", "-z", in_workspace=True),
        )
        paths = [path for each in listings for path in each.paths if not f"{path}/".startswith(hidden)]
        if len(paths) > most or any(each.cut for each in listings):
            raise FolderTooLarge(f"It has over {most:,} files.")
        if not (nested := {path for path in paths if path.endswith("/")} - entered):
            break
        entered |= nested
        store.set_entries({folder + PLACEHOLDER: NOT_KEPT for folder in nested})
    return [path for path in paths if not path.endswith("/")]


def _record(store: Store, paths: Sequence[str], most_bytes: int) -> Snapshot:
    """`update-index` is `git add` without its matching of patterns, whose cost is quadratic."""
    is_first = not (store.folder / "index").exists()
    for attempt in reversed(range(_ATTEMPTS)):
        sizes, others = _sorted_out(store, paths)
        if (total := sum(sizes.values())) > most_bytes:
            raise FolderTooLarge(f"It has over {most_bytes:,} bytes.")
        require_room(store.folder, grown := total + 4096 * len(paths))
        store.set_entries(others)
        try:
            _add(store, list(sizes))
            break
        except GitError as error:  # A file has changed while git read it.
            if not attempt:
                raise
            if attempt == 1:
                store.set_entries(restless := {path: NOT_KEPT for path in sizes if path in str(error)})
                paths = [path for path in paths if path not in restless]
    # Packing the first snapshot would only hold up the second.
    return Snapshot(store.git("write-tree").text, 0 if is_first else grown)


def _add(store: Store, paths: Sequence[str]) -> None:
    # One pack is far quicker to write than a file for each object.
    config = {"core.bigFileThreshold": "1", "pack.compression": "1"} if len(paths) >= _PACKED_FROM else None
    options = ("--add", "--remove", "--replace", "-z", "--stdin")
    if paths:
        store.git("update-index", *options, stdin=null_ended(paths), in_workspace=True, config=config)


def _sorted_out(store: Store, paths: Sequence[str]) -> tuple[dict[str, int], dict[str, FileVersion]]:
    """Returns the size of each file that git is to copy, and what stands in for the others."""
    root = str(store.workspace)
    is_direct = cache(lambda folder: os.path.realpath(folder) == folder)
    sizes, others = {}, {}
    for path in paths:
        others[path] = ABSENT
        with suppress(FileNotFoundError, NotADirectoryError):
            try:
                status = os.lstat(file := f"{root}/{path}")
            except PermissionError:
                others[path] = NOT_KEPT
                continue
            is_link = stat.S_ISLNK(status.st_mode)
            if not ((is_link or stat.S_ISREG(status.st_mode)) and is_direct(os.path.dirname(file))):
                continue
            if is_link or (status.st_size <= MAX_FILE_BYTES and os.access(file, os.R_OK)):
                sizes[path] = status.st_size
                del others[path]
            else:
                others[path] = NOT_KEPT
    return sizes, others


def _applies_at_any_depth(rule: bytes) -> bool:
    """A rule for everything is left out, or a repository of dotfiles would hide each workspace below it."""
    name = rule.strip().removeprefix(b"**/").rstrip(b"/")
    return b"/" not in name and bool(name.strip(b"*"))
