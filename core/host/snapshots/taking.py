"""Takes snapshots, and erases those that are no longer needed. One of these runs at a time."""

import json
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from core.host.dependencies import ALWAYS_IGNORED
from core.host.errors import GitError, require_room, room
from core.host.git_layout import read_small
from core.host.operations import Here, operation
from core.host.policy import Policy
from core.host.snapshots import borrowing, bulky
from core.host.snapshots.borrowing import Loan
from core.host.snapshots.finding import OUTER_ATTRIBUTES, FolderTooLarge, Found, find, note_encrypted
from core.host.snapshots.notes import NO_NOTE, UNSEEN, Note, Notes, decoded, unusual_permissions
from core.host.snapshots.store import (
    ABSENT,
    MAX_FILE_BYTES,
    NOT_KEPT,
    NOT_KEPT_TEXT,
    NOTES,
    PLAIN,
    SMALL_BYTES,
    STORE,
    FileVersion,
    Store,
    blob_id,
    lines,
    null_ended,
)

_EXTRA_BYTES = 250_000_000
"""A snapshot holds so much of large files and ignored ones together."""
_PACKED_FROM = 500
_ATTEMPTS = 3
# These outrank a workspace's own attributes, so bytes are kept as they are and no file can hide its diff.
# A file's filter can still be read, and runs nothing, since the store's configuration defines none.
_ATTRIBUTES = "* -text -ident !eol !diff !working-tree-encoding\n"


@dataclass(frozen=True, slots=True)
class Snapshot:
    tree: str
    grown: int = 0
    """The store has grown by about so many bytes."""
    is_bulky: bool = False
    """Some folders are kept, but looked into only when that is asked for."""
    has_gaps: bool = False
    """It may lack a copy of some file."""


def surroundings(policy: Policy) -> bytes:
    """Returns what a task may borrow, and the ignore and attribute rules from outside the workspace."""
    # A runner starts sooner without these.
    from core.host.repositories.above import ATTRIBUTES, IGNORE, around
    from core.host.sandbox.git_identity import operator_git

    root = policy.workspace
    operator = operator_git(root, (root, *policy.changeable))
    ignoring = [*(f"{name}/".encode() for name in ALWAYS_IGNORED), operator.ignore, around(root, IGNORE)]
    attributes = [operator.attributes, around(root, ATTRIBUTES)]
    rules = {"info/exclude": b"\n".join(ignoring), OUTER_ATTRIBUTES: b"\n".join(attributes)}
    texts = {name: os.fsdecode(each) for name, each in rules.items()}
    return json.dumps({"lent": borrowing.lent(root), "rules": texts}).encode()


def _marks(here: Here) -> bytes:
    from core.host.snapshots.moves import marks  # A runner starts sooner without this.

    return marks(here)


@operation(seconds=300, given=surroundings, seen=_marks)
def take(here: Here, known: str, most_files: int, most_bytes: int, closely: bool = False) -> Snapshot:
    """Takes a snapshot.

    `known` is the tree that the last call returned, if that ended well. A missing workspace has none.
    Bulky folders are looked into only with `closely`.
    """
    store = Store(here)
    try:
        if not here.root.is_dir():
            raise GitError("The workspace is gone.")
        if not known:
            _prepare(store)
        for name, rules in json.loads(here.given or "{}").get("rules", {}).items():
            if read_small(store.folder / name) != os.fsencode(rules):
                (store.folder / name).write_bytes(os.fsencode(rules))
        loan, is_first = _loan(here), not all((store.folder / name).exists() for name in ("index", "notes"))
        if is_first:
            _begin(store, loan)
        notes = decoded((store.folder / "notes").read_bytes())
        note_encrypted(store, found := find(store, here, notes, most_files))
        grown = _record(store, notes, found, most_bytes)
        more, is_bulky = bulky.look(store, notes, found, closely=closely), any(notes.folders.values())
        has_gaps = is_bulky or any(note.stamp and note.size for note in notes.files.values())
        if grown is None and more is None and known:
            return Snapshot(known, 0, is_bulky, has_gaps)
        # Packing the first snapshot would only hold up the second.
        grown = 0 if is_first else (grown or 0) + (more or 0)
        marks = json.loads(here.seen or "{}")
        return Snapshot(_write_tree(store, replace(notes, marks=marks), loan), grown, is_bulky, has_gaps)
    except GitError:
        (store.folder / "index").unlink(missing_ok=True)  # It may be damaged, and is only a cache.
        raise


@operation(seconds=1200, given=surroundings)
def keep_only(here: Here, pairs: Sequence[tuple[str, str]], whole: Sequence[str]) -> None:
    """Erases every object but those of the `whole` trees, and those in which a pair of trees differs."""
    store, loan = Store(here), _loan(here)
    if not here.root.is_dir():
        for name in ("index", "notes", "last", "tracked", bulky.INDEX):
            (store.folder / name).unlink(missing_ok=True)
    _prepare(store)
    (store.folder / "packed-refs").unlink(missing_ok=True)
    trees = bulky.trees_of(store, [*{tree for pair in pairs for tree in pair}, *whole])
    pairs = [*pairs, *{(trees[old], trees[new]) for old, new in pairs if trees[old] != trees[new]}]
    whole = [*whole, *{trees[tree] for tree in whole}]
    wanted = {NOT_KEPT.blob, *whole, *store.differing(pairs)}
    wanted |= {f"{tree}:{NOTES}" for pair in pairs for tree in pair}
    for tree in whole:
        listing = store.git("ls-tree", "-r", "-t", "-z", tree, borrowing=loan.objects if loan else None)
        wanted |= {entry.split(None, 3)[2] for entry in listing.paths}
    objects, own = store.folder / "objects", lines(sorted(store.sizes(list(wanted))))
    pack = store.git("pack-objects", "-q", str(objects / "pack/pack"), stdin=own).text
    # A pack's index goes first, so that a kill leaves none that names what is gone.
    for file in sorted(objects.glob("pack/*"), key=lambda file: file.suffix != ".idx"):
        if pack not in file.name:
            file.unlink()
    for folder in objects.glob("??"):
        shutil.rmtree(folder)


@operation(outside=True)
def size(here: Here) -> int:
    """Returns the bytes that a store takes.

    Every store is measured at each start, so this needs no sandbox of its own. It reads no file.
    """
    walk = os.walk(here.mounted(STORE) / "objects")
    return 512 * sum(os.lstat(f"{folder}/{name}").st_blocks for folder, _, names in walk for name in names)


@operation()
def has_workspace(here: Here) -> bool:
    return here.root.is_dir()


def _prepare(store: Store) -> None:
    """Makes the store's repository, and mends what a kill has left."""
    (store.folder / "info").mkdir(exist_ok=True)
    for lock in store.folder.glob("*.lock"):
        lock.unlink(missing_ok=True)
    (store.folder / "info/attributes").write_text(_ATTRIBUTES)
    store.git("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
    store.git("hash-object", "-w", "--stdin", stdin=NOT_KEPT_TEXT)


def _loan(here: Here) -> Loan | None:
    lent = json.loads(here.given or "{}").get("lent")
    return Loan(Path(lent[0]), lent[1]) if lent else None


def _begin(store: Store, loan: Loan | None) -> None:
    """Begins the notes and the index afresh.

    They describe the same files, so neither is of use without the other.
    """
    untouched = not any((store.folder / name).exists() for name in ("index", "last"))
    (store.folder / "index").unlink(missing_ok=True)
    store.write("notes", Notes().encoded())
    if loan:
        with suppress(GitError):  # Then all is copied.
            borrowing.seed(store, loan, untouched=untouched)


def _record(store: Store, notes: Notes, found: Found, most_bytes: int) -> int | None:
    """Brings the index and the notes up to date. Returns the bytes added, or None if nothing has changed.

    `update-index` is `git add` without its matching of patterns, whose cost is quadratic.
    """
    before, restless = notes.files, set[str]()
    for attempt in reversed(range(_ATTEMPTS)):
        notes.files = {path: note for path, note in before.items() if note != UNSEEN}
        sizes, others = _sorted_out(store, notes.files, found, restless)
        notes.files |= dict.fromkeys(found.unseen, UNSEEN)
        if not (sizes or restless or ABSENT in others.values()) and notes.files == before:
            return None
        plain = (size for path, size in sizes.items() if size <= SMALL_BYTES and path not in found.ignored)
        if sum(plain) > most_bytes:
            raise FolderTooLarge(f"It has over {most_bytes:,} bytes.")
        require_room(store.folder, grown := sum(sizes.values()) + 4096 * len(found.paths))
        store.write("notes", notes.encoded())  # After a kill here, the same files are found again.
        store.set_entries(others)
        try:
            _add(store, list(sizes))
            break
        except GitError as error:  # A file has changed while git read it.
            if not attempt:
                raise
            if attempt == 1:
                restless = {path for path in sizes if path in str(error)}
    return grown


def _write_tree(store: Store, notes: Notes, loan: Loan | None) -> str:
    text = notes.encoded()
    entry, last = FileVersion(PLAIN, blob_id(text)), (read_small(store.folder / "last") or b"").decode()
    # The notes seldom change, and an answer waits for this.
    if not last or store.git("rev-parse", "-q", "--verify", f":{NOTES}", check=False).text != entry.blob:
        store.git("hash-object", "-w", "--stdin", stdin=text)
        store.set_entries({NOTES: entry})
    tree = store.git("write-tree", "--missing-ok", borrowing=loan.objects if loan else None).text
    if loan and last not in ("", tree):
        borrowing.adopt(store, loan, last, tree)
    store.write("last", tree.encode())
    return tree


def _add(store: Store, paths: Sequence[str]) -> None:
    if len(paths) >= _PACKED_FROM:
        with suppress(GitError):  # Then all is compressed anew.
            paths = borrowing.copy_committed(store, paths)
    # One pack is far quicker to write than a file for each object.
    config = {"core.bigFileThreshold": "1", "pack.compression": "1"} if len(paths) >= _PACKED_FROM else None
    options = ("--add", "--remove", "--replace", "-z", "--stdin")
    if paths:
        store.git("update-index", *options, stdin=null_ended(paths), in_workspace=True, config=config)


def _sorted_out(
    store: Store, notes: dict[str, Note], found: Found, restless: set[str]
) -> tuple[dict[str, int], dict[str, FileVersion]]:
    """Returns the size of each file that git is to copy, and what stands in for the others."""
    statuses = _statuses(store, found.paths)
    unkept = {path: note for path in found.paths if (note := notes.pop(path, NO_NOTE)).stamp}
    left = _EXTRA_BYTES - sum(each.size for each in notes.values() if _is_extra(each) and not each.stamp)
    free, spared = room(store.folder)
    left = min(left, (free - spared) // 4)  # A tight disk must still have room for the small files.
    sizes, others = {}, {path: ABSENT for path in found.paths if path not in statuses}
    for path, status in sorted(statuses.items(), key=lambda each: each[1].st_size if each[1] else 0):
        if not status:
            others[path], notes[path] = NOT_KEPT, Note(ignored=path in found.ignored, stamp=1)
            continue
        note, is_link = (
            Note(status.st_size, unusual_permissions(status), path in found.ignored),
            _is_link(status),
        )
        lost = replace(note, stamp=status.st_mtime_ns or 1)
        largest = min(left, MAX_FILE_BYTES) if _is_extra(note) else note.size
        # A copy that began with no change to the file would look like one.
        fits = note.size <= largest and path not in restless and unkept.get(path) != lost
        if fits and (is_link or os.access(f"{store.workspace}/{path}", os.R_OK)):
            sizes[path], left = note.size, left - note.size * _is_extra(note)
        else:
            others[path], note = NOT_KEPT, lost
        if _is_extra(note) or note.permissions or note.stamp:
            notes[path] = note
    Notes(notes).note_folders(store.workspace, found.paths)
    return sizes, others


def _statuses(store: Store, paths: Sequence[str]) -> dict[str, os.stat_result | None]:
    """Returns each path's status.

    Whatever git would not track is left out. A file that can't be looked at has None.
    """
    root, is_direct = str(store.workspace), cache(lambda folder: os.path.realpath(folder) == folder)
    statuses: dict[str, os.stat_result | None] = {}
    for path in paths:
        try:
            status = os.lstat(file := f"{root}/{path}")
        except PermissionError:
            statuses[path] = None
        except OSError:
            continue
        else:
            if (_is_link(status) or stat.S_ISREG(status.st_mode)) and is_direct(os.path.dirname(file)):
                statuses[path] = status
    return statuses


def _is_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode)


def _is_extra(note: Note) -> bool:
    return note.ignored or note.size > SMALL_BYTES
