"""Keeps the ignored folders that have too many files to look at in every step, as a tree of their own.

A snapshot's notes name that tree. It is renewed around a turn, and when such a folder comes or goes.
"""

import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress

from core.host.errors import ToolError, require_room
from core.host.snapshots.finding import Found, files_in
from core.host.snapshots.notes import EMPTY_TREE, NO_NOTE, Note, Notes, notes_of, unusual_permissions
from core.host.snapshots.store import (
    ABSENT,
    DRAFT,
    MAX_FILE_BYTES,
    NOT_KEPT,
    NOTES,
    PLAIN,
    FileVersion,
    Store,
    null_ended,
)

INDEX = "bulky"
MOST_FILES = 20_000
MOST_BYTES = 250_000_000
_BATCH = 100


def look(store: Store, notes: Notes, found: Found, *, closely: bool) -> int | None:
    """Brings the tree up to date. Returns about how many bytes that added, or None if it is as it was."""
    if notes.folders.keys() == found.unseen.keys() and not (closely and found.unseen):
        return None
    was, paths, grown = (notes.bulky, notes.folders), set[str](), 0
    notes.bulky, notes.folders = EMPTY_TREE, {}
    for folder, listed in found.unseen.items():
        files = files_in(store, folder, found.hidden, MOST_FILES) if folder in listed else listed
        notes.folders[folder] = files is not None and len(paths | files) <= MOST_FILES
        paths |= files if files and notes.folders[folder] else set()
    if paths:
        paths.difference_update(store.git("ls-files", "-z").paths)
    for _ in range(2 if paths else 0):
        try:
            notes.bulky, grown = _copy(store, paths)
            break
        except ToolError:  # A file has changed while git read it, or the disk is short of room.
            (store.folder / INDEX).unlink(missing_ok=True)
    else:
        (store.folder / INDEX).unlink(missing_ok=True)
        notes.folders = {folder: is_kept and not paths for folder, is_kept in notes.folders.items()}
    if was == (notes.bulky, notes.folders):
        return None
    store.write("notes", notes.encoded())
    return grown


def trees_of(store: Store, snapshots: Sequence[str]) -> dict[str, str]:
    """Returns the tree that each snapshot's notes name. Those can be large, so few are read at once."""
    trees = dict.fromkeys(snapshots, EMPTY_TREE)
    for start in range(0, len(snapshots), _BATCH):
        trees |= {
            tree: each.bulky for tree, each in notes_of(store, snapshots[start : start + _BATCH]).items()
        }
    return trees


def _copy(store: Store, paths: set[str]) -> tuple[str, int]:
    index, statuses = store.folder / INDEX, _statuses(store, paths)
    since = index.stat().st_mtime_ns if index.exists() else 0
    notes, kept, room, grown = Notes(), set(), MOST_BYTES, 0
    for path, status in sorted(statuses.items(), key=lambda each: (each[1].st_size, each[0])):
        note = Note(permissions=unusual_permissions(status))
        is_readable = stat.S_ISLNK(status.st_mode) or os.access(f"{store.workspace}/{path}", os.R_OK)
        if status.st_size <= min(room, MAX_FILE_BYTES) and is_readable:
            kept.add(path)
            room, grown = room - status.st_size, grown + status.st_size * (status.st_ctime_ns >= since)
        else:
            note = Note(status.st_size, note.permissions, stamp=status.st_mtime_ns or 1)
        if note != NO_NOTE:
            notes.files[path] = note
    notes.note_folders(store.workspace, list(statuses))
    require_room(store.folder, grown)
    entries = dict.fromkeys(set(store.git("ls-files", "-z", index=index).paths) - statuses.keys(), ABSENT)
    entries |= dict.fromkeys(statuses.keys() - kept, NOT_KEPT)
    entries[NOTES] = FileVersion(PLAIN, store.git("hash-object", "-w", "--stdin", stdin=notes.encoded()).text)
    store.set_entries(entries, index)
    store.git(
        *("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
        stdin=null_ended(sorted(kept)),
        in_workspace=True,
        index=index,
        config={
            "core.bigFileThreshold": "1",
            "pack.compression": "1",
        },  # One pack is quicker than many files.
    )
    return store.git("write-tree", index=index).text, grown


def _statuses(store: Store, paths: set[str]) -> Mapping[str, os.stat_result]:
    statuses = {}
    for path in paths:
        if not os.path.basename(path).startswith((DRAFT, NOTES)):
            with suppress(OSError):
                statuses[path] = os.lstat(f"{store.workspace}/{path}")
    return statuses
