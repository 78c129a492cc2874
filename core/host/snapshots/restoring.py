"""Puts files back as they were, unless someone else has had a hand in them."""

import io
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from core.host.git_layout import controls_git, real_path
from core.host.lifeline import uninterrupted
from core.host.operations import Here, operation
from core.host.snapshots.diffs import FileChange, Step, file_changes, ignored
from core.host.snapshots.store import (
    ABSENT,
    EXECUTABLE,
    LINK,
    MAX_FILE_BYTES,
    NOT_KEPT,
    PLAIN,
    FileVersion,
    Store,
    blob_id,
    lines,
)

RestoreOutcome = Literal["restored", "changed", "shared", "not_kept", "protected", "failed"]

_BATCH = 20


@operation(seconds=1200, largest=2**24)
def restore(here: Here, steps: Sequence[Step]) -> dict[str, RestoreOutcome]:
    """Doing this again, as after a kill, finishes the work and harms nothing."""
    changes = file_changes(store := Store(here), steps)
    rules = {path: each for path, each in changes.items() if Path(path).name == ".gitignore"}
    outcomes = _restore_all(store, rules)
    # A file only seems to be new if the turn took away the rule that hid it.
    seeming = ignored(store, (path for path, each in changes.items() if each.old == ABSENT))
    outcomes |= dict.fromkeys(seeming - rules.keys(), "not_kept")
    rest = {path: each for path, each in changes.items() if path not in outcomes}
    return outcomes | _restore_all(store, rest)


def _restore_all(store: Store, changes: Mapping[str, FileChange]) -> dict[str, RestoreOutcome]:
    """New files go first, since one may be in the way of an old folder."""
    outcomes: dict[str, RestoreOutcome] = {}
    paths = sorted(changes, key=lambda path: changes[path].old != ABSENT)
    for start in range(0, len(paths), _BATCH):
        batch = {path: changes[path] for path in paths[start : start + _BATCH]}
        contents = _contents(store, [each.old.blob for each in batch.values() if each.old != ABSENT])
        for path, change in batch.items():
            outcomes[path] = _restore_file(store.workspace, path, change, contents.get(change.old.blob))
    return outcomes


def _contents(store: Store, blobs: Sequence[str]) -> dict[str, bytes]:
    found = store.git("cat-file", "--batch", stdin=lines(blobs), limit=(_BATCH + 1) * MAX_FILE_BYTES)
    stream, contents = io.BytesIO(found.data), {}
    while header := stream.readline().split():
        if header[1] == b"blob":
            contents[header[0].decode()] = stream.read(int(header[2]) + 1)[:-1]
    return contents


def _restore_file(workspace: Path, path: str, change: FileChange, data: bytes | None) -> RestoreOutcome:
    if NOT_KEPT in (change.old, change.new) or (data is None and change.old != ABSENT):
        return "not_kept"
    if controls_git(workspace, file := workspace / path):
        return "protected"
    if (current := _version(file)) == change.old:
        return "restored"
    if current != change.new:
        return "changed"
    if not change.alone:
        return "shared"
    if real_path(file.parent) != file.parent:
        return "failed"
    try:
        with uninterrupted():
            _remove(workspace, file) if data is None else _replace(file, change.old.mode, data)
    except OSError:
        return "failed"
    return "restored"


def _version(file: Path) -> FileVersion:
    """Whatever git would not track, such as a pipe or a file behind a link, is absent."""
    try:
        status = file.lstat()
        if real_path(file.parent) != file.parent:
            return ABSENT
        if stat.S_ISLNK(status.st_mode):
            return FileVersion(LINK, blob_id(os.fsencode(os.readlink(file))))
        if not stat.S_ISREG(status.st_mode):
            return ABSENT
        if status.st_size > MAX_FILE_BYTES:
            return NOT_KEPT
        return FileVersion(EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN, blob_id(file.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return NOT_KEPT


def _remove(workspace: Path, file: Path) -> None:
    """The folders that this leaves empty go too, as they do in git."""
    file.unlink()
    with suppress(OSError):
        for empty in file.parents[: len(file.relative_to(workspace).parts) - 1]:
            empty.rmdir()


def _replace(file: Path, mode: str, data: bytes) -> None:
    """Unlike the file tools, this replaces a link and never follows it."""
    draft = file.with_name(f".sidegate-{os.urandom(8).hex()}")
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        if mode == LINK:
            os.symlink(os.fsdecode(data), draft)
        else:
            with open(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _permissions(file, mode)), "wb"
            ) as new:
                new.write(data)
                new.flush()
                os.fsync(new.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _permissions(file: Path, mode: str) -> int:
    """A private file stays private."""
    plain = 0o666
    with suppress(FileNotFoundError):
        plain &= file.lstat().st_mode
    return plain | (plain & 0o444) >> 2 if mode == EXECUTABLE else plain
