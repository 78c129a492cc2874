"""Puts files back as they were, unless someone else has had a hand in them."""

import asyncio
import io
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from core.files.git_layout import controls_git
from core.files.workspace import open_folder
from core.git.diffs import FileChange, file_changes, ignored
from core.git.objects import ABSENT, EXECUTABLE, LINK, MAX_FILE_BYTES, NOT_KEPT, read_version
from core.git.snapshots import SnapshotStore
from core.store.checkpoints import Checkpoint

RestoreOutcome = Literal["restored", "changed", "shared", "not_kept", "protected", "failed"]

_BATCH = 20


async def restore(store: SnapshotStore, checkpoints: Sequence[Checkpoint]) -> dict[str, RestoreOutcome]:
    """Doing this again, as after a kill, finishes the work and harms nothing."""
    changes = await file_changes(store, checkpoints)
    rules = {path: each for path, each in changes.items() if Path(path).name == ".gitignore"}
    outcomes = await _restore_all(store, rules)
    # A file only seems to be new if the turn took away the rule that hid it.
    seeming = await ignored(store, (path for path, each in changes.items() if each.old == ABSENT))
    outcomes |= dict.fromkeys(seeming - rules.keys(), "not_kept")
    rest = {path: each for path, each in changes.items() if path not in outcomes}
    return outcomes | await _restore_all(store, rest)


async def _restore_all(store: SnapshotStore, changes: Mapping[str, FileChange]) -> dict[str, RestoreOutcome]:
    """New files go first, since one may be in the way of an old folder."""
    outcomes: dict[str, RestoreOutcome] = {}
    paths = sorted(changes, key=lambda path: changes[path].old != ABSENT)
    for start in range(0, len(paths), _BATCH):
        batch = {path: changes[path] for path in paths[start : start + _BATCH]}
        contents = await _contents(store, [each.old.blob for each in batch.values() if each.old != ABSENT])
        for path, change in batch.items():
            data = contents.get(change.old.blob)
            outcomes[path] = await asyncio.to_thread(_restore_file, store.workspace, path, change, data)
    return outcomes


async def _contents(store: SnapshotStore, blobs: Sequence[str]) -> dict[str, bytes]:
    asked = "".join(f"{blob}\n" for blob in blobs).encode()
    found = await store.git("cat-file", "--batch", stdin=asked, limit=(_BATCH + 1) * MAX_FILE_BYTES)
    stream, contents = io.BytesIO(found.output), {}
    while header := stream.readline().split():
        if header[1] == b"blob":
            contents[header[0].decode()] = stream.read(int(header[2]) + 1)[:-1]
    return contents


def _restore_file(workspace: Path, path: str, change: FileChange, data: bytes | None) -> RestoreOutcome:
    if NOT_KEPT in (change.old, change.new) or (data is None and change.old != ABSENT):
        return "not_kept"
    if controls_git(workspace, file := workspace / path):
        return "protected"
    if (current := read_version(workspace, path)[0]) == change.old:
        return "restored"
    if current != change.new:
        return "changed"
    if not change.alone:
        return "shared"
    try:
        if data is None:
            _remove(workspace, file)
        else:
            _replace(workspace, file, change.old.mode, data)
    except OSError:
        return "failed"
    return "restored"


def _remove(workspace: Path, file: Path) -> None:
    """The folders that this leaves empty go too, as they do in git."""
    with open_folder(workspace, file.parent) as folder:
        os.unlink(file.name, dir_fd=folder)
    with suppress(OSError):
        for empty in file.parents[: len(file.relative_to(workspace).parts) - 1]:
            with open_folder(workspace, empty.parent) as folder:
                os.rmdir(empty.name, dir_fd=folder)


def _replace(workspace: Path, file: Path, mode: str, data: bytes) -> None:
    """Unlike the file tools, this replaces a link and never follows it."""
    draft = f".sidegate-{os.urandom(8).hex()}"
    with open_folder(workspace, file.parent, create=True) as folder:
        try:
            if mode == LINK:
                os.symlink(os.fsdecode(data), draft, dir_fd=folder)
            else:
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with open(
                    os.open(draft, flags, _permissions(folder, file.name, mode), dir_fd=folder), "wb"
                ) as new:
                    new.write(data)
                    new.flush()
                    os.fsync(new.fileno())
            os.replace(draft, file.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def _permissions(folder: int, name: str, mode: str) -> int:
    """A private file stays private."""
    plain = 0o666
    with suppress(FileNotFoundError):
        plain &= os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
    return plain | (plain & 0o444) >> 2 if mode == EXECUTABLE else plain
