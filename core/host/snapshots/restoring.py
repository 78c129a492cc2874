"""Puts files back as they were, unless someone else has had a hand in them.

A file is replaced or removed only if the store has a copy of it, so that all of this can be taken back.
"""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from core.host.errors import require_room
from core.host.git_layout import controls_git, real_path
from core.host.lifeline import uninterrupted
from core.host.operations import Here, operation
from core.host.snapshots import spares
from core.host.snapshots.diffs import FileChange, Step, file_changes
from core.host.snapshots.finding import among_dependencies, ignored
from core.host.snapshots.moves import Move, between
from core.host.snapshots.notes import NO_NOTE, UNSEEN, Notes, notes_of, usual_permissions
from core.host.snapshots.repository import Repository
from core.host.snapshots.store import (
    ABSENT,
    DRAFT,
    EXECUTABLE,
    LINK,
    MAX_FILE_BYTES,
    NOT_KEPT,
    PLAIN,
    SMALL_BYTES,
    FileVersion,
    Store,
    blob_id,
)

RestoreOutcome = Literal[
    "restored", "removed", "changed", "shared", "merged", "not_kept", "only_copy", "protected", "failed"
]
Outcomes = dict[str, RestoreOutcome]

_MOST_MOVES = 10


@operation(seconds=1200, largest=2**24)
def restore(
    here: Here, steps: Sequence[Step], logs: dict[str, list[Move]], resumed: bool, doubtful_too: bool
) -> Outcomes:
    """Takes back the steps' changes to files, and returns each file's outcome.

    Doing this again after a kill finishes the work. Only if `resumed` is what was done already named.
    A file that may hold someone else's work is taken only with `doubtful_too`.
    """
    changes = file_changes(store := Store(here), steps)
    moved = {each.old.blob for each in changes.values() if each.new == ABSENT}
    for path, each in changes.items():
        is_sure = each.alone and (each.claimed or (each.old == ABSENT and each.new.blob in moved))
        changes[path] = replace(each, alone=is_sure or doubtful_too)
    left: Outcomes = dict.fromkeys(_merged(store, steps, logs, changes), "merged")
    left |= dict.fromkeys(_only_copies(store, changes), "only_copy")
    rules = {path: changes[path] for path in changes.keys() - left if Path(path).name == ".gitignore"}
    outcomes = _apply(store, rules, resumed)
    # A file only seems to be new if the turn took away the rule that hid it from the snapshot.
    seeming = ignored(store, (path for path, each in changes.items() if _may_seem_new(store, path, each)))
    left |= dict.fromkeys(seeming - rules.keys(), "not_kept")
    rest = {path: changes[path] for path in changes.keys() - left - rules.keys()}
    outcomes = left | outcomes | _apply(store, rest, resumed)
    lost = {path: changes[path].old.stamp for path, outcome in outcomes.items() if outcome == "not_kept"}
    for path, spare in sorted(spares.find(store, lost).items()):
        del outcomes[path]
        outcomes |= _bring_back(store.workspace, path, spare, changes[path].before or Notes(), resumed)
    return outcomes


@operation(seconds=1200, largest=2**24)
def redo(here: Here, steps: Sequence[Step], resumed: bool) -> Outcomes:
    """Takes back a `restore` of the same steps."""
    changes = file_changes(store := Store(here), steps)
    after = notes_of(store, [steps[-1].new_tree]).get(steps[-1].new_tree)
    turned = {
        path: replace(each, old=each.new, new=each.old, before=after, alone=True)
        for path, each in changes.items()
        if each.kept
    }
    outcomes = _apply(store, turned, resumed)
    large = {
        path: each.old.stamp for path, each in changes.items() if each.old.stamp not in (0, each.new.stamp)
    }
    return outcomes | _take_away_again(store, large)


def _take_away_again(store: Store, stamps: Mapping[str, int]) -> Outcomes:
    """Removes the large files that were copied back, as long as their spares could bring them back again."""
    outcomes: Outcomes = {}
    found = spares.find(store, stamps)
    for path, stamp in stamps.items():
        for name in _names_for(path):
            with suppress(OSError):
                if real_path(file := store.workspace / name) == file and file.stat().st_mtime_ns == stamp:
                    outcomes[name] = "not_kept"
                    if path in found and not file.samefile(found[path]):
                        _remove(store.workspace, file)
                        outcomes[name] = "removed"
    return outcomes


def _names_for(path: str) -> tuple[str, str]:
    """Returns where a large file may come back. The second name keeps the ending that ignore rules go by."""
    endings = "".join(Path(path).suffixes)
    return path, f"{path.removesuffix(endings)}.before{endings}"


def _merged(
    store: Store, steps: Sequence[Step], logs: dict[str, list[Move]], changes: Mapping[str, FileChange]
) -> set[str]:
    """Returns the files that came with other commits. Those stay, so their files must too.

    A file that had uncommitted changes before is not among them, since nothing else can bring those back.
    """
    repository = Repository(store)
    notes = notes_of(store, {tree for each in steps for tree in (each.old_tree, each.new_tree)})
    before, after = notes.get(steps[0].old_tree), notes.get(steps[-1].new_tree)
    if not (before and after):
        return set()
    moves = [
        move
        for name, log in logs.items()
        for move in between(log, before.marks.get(name, []), after.marks.get(name, []))
    ]
    brought = {path for each in moves if each.brings for path in repository.changed(each.old, each.new)}
    paths = brought & changes.keys()
    commits = [repository.blobs(each) for each in {move.old for move in moves[:_MOST_MOVES] if paths}]

    def was_committed(path: str) -> bool:
        old, blobs = changes[path].old.blob, {each.get(path, ABSENT.blob) for each in commits if each}
        return old in blobs or blob_id(store.contents([old]).get(old, b"?").replace(b"\r\n", b"\n")) in blobs

    return set(filter(was_committed, paths))


def _only_copies(store: Store, changes: Mapping[str, FileChange]) -> Iterator[str]:
    """Yields the new files that may have been moved from where no copy was kept, and so can't go back."""
    lost = {
        each.before.files.get(path, NO_NOTE)
        for path, each in changes.items()
        if each.before and each.old.content == NOT_KEPT.content
    }
    for path, each in changes.items() if lost else ():
        with suppress(OSError):
            status = (store.workspace / path).lstat()
            moved = any((note.size, note.stamp) == (status.st_size, status.st_mtime_ns) for note in lost)
            if each.kept and (moved or (UNSEEN in lost and each.old == ABSENT)):
                yield path


def _may_seem_new(store: Store, path: str, change: FileChange) -> bool:
    if change.old != ABSENT or not change.before:
        return change.old == ABSENT
    return change.before.misses(path) or among_dependencies(store, path)


def _apply(store: Store, changes: Mapping[str, FileChange], resumed: bool) -> Outcomes:
    """Puts each file back to its old version.

    New files go first, since one may be in the way of an old folder.
    """
    outcomes: Outcomes = {}
    blobs = {version.blob for each in changes.values() for version in (each.old, each.new)}
    sizes = store.sizes(list(blobs)) | {ABSENT.blob: 0}
    paths = sorted(changes, key=lambda path: (changes[path].old != ABSENT, path))
    for batch in _batches({path: sizes.get(changes[path].old.blob, 0) for path in paths}):
        contents = store.contents([changes[path].old.blob for path in batch])
        for path, change in ((path, changes[path]) for path in batch):
            same = change.old.content == change.new.content
            if not (change.kept and (same or {change.old.blob, change.new.blob} <= sizes.keys())):
                outcomes[path] = "not_kept"
            elif outcome := _restore_file(store.workspace, path, change, contents, resumed):
                outcomes[path] = outcome
    return outcomes


def _batches(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for path, size in sizes.items():
        batch.append(path)
        if (total := total + size + 100) > SMALL_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _restore_file(
    workspace: Path, path: str, change: FileChange, contents: Mapping[str, bytes], resumed: bool
) -> RestoreOutcome | None:
    done: RestoreOutcome = "removed" if change.old == ABSENT else "restored"
    if controls_git(workspace, file := workspace / path):
        return "protected"
    if is_direct := real_path(file.parent) == file.parent:
        with suppress(OSError):
            _draft_of(file).unlink()
    current, same = _version(file), change.old.content == change.new.content
    wanted = change.old.permissions or usual_permissions(change.old.mode)
    if current.content == change.old.content and not (same and current.permissions != wanted):
        return done if resumed else None
    if current.content != change.new.content:
        return "changed"
    if not change.alone:
        return "shared"
    if not is_direct:
        return "failed"
    try:
        with uninterrupted():
            if same:
                file.chmod(wanted)
            elif change.old == ABSENT:
                _remove(workspace, file)
            else:
                _make_folders(workspace, path, change.before or Notes())
                _replace(file, change.old.mode, _permissions(change, current), contents[change.old.blob])
    except OSError:
        return "failed"
    return done


def _bring_back(workspace: Path, path: str, spare: Path, notes: Notes, resumed: bool) -> Outcomes:
    """Copies a large file back. Whatever has taken its name stays, since there may be no copy of that."""
    for name in _names_for(path):
        if real_path((file := workspace / name).parent) != file.parent or controls_git(workspace, file):
            break
        try:
            status = spare.stat()
            if not os.path.lexists(file):
                _make_folders(workspace, name, notes)
                _draft_of(file).unlink(missing_ok=True)
                require_room(file.parent, status.st_size)
                shutil.copy2(spare, _draft_of(file))
                _draft_of(file).replace(file)
                return {name: "restored"}
            if ((found := file.lstat()).st_size, found.st_mtime_ns) == (status.st_size, status.st_mtime_ns):
                return {name: "restored"} if resumed else {}
        except OSError:
            with suppress(OSError):
                _draft_of(file).unlink()
            break
    return {path: "failed"}


def _version(file: Path) -> FileVersion:
    """Returns a file's present version.

    Whatever git would not track, such as a pipe or a file behind a link, is absent.
    """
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
        mode = EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN
        return FileVersion(mode, blob_id(file.read_bytes()), status.st_mode & 0o777)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return NOT_KEPT


def _remove(workspace: Path, file: Path) -> None:
    """Removes a file, and the folders that this leaves empty, as git does."""
    file.unlink()
    with suppress(OSError):
        for empty in file.parents[: len(file.relative_to(workspace).parts) - 1]:
            empty.rmdir()


def _make_folders(workspace: Path, path: str, notes: Notes) -> None:
    for folder in reversed(Path(path).parents[:-1]):
        (workspace / folder).mkdir(notes.files.get(f"{folder}/", NO_NOTE).permissions or 0o777, exist_ok=True)


def _draft_of(file: Path) -> Path:
    """Returns the path of a file's draft.

    The name is fixed, so that a second run finds what a killed one left.
    """
    return file.with_name(DRAFT + hashlib.sha256(os.fsencode(file.name)).hexdigest()[:16])


def _replace(file: Path, mode: str, permissions: int, data: bytes) -> None:
    """Replaces a file in one step. Unlike the file tools, this replaces a link and never follows it."""
    draft = _draft_of(file)
    try:
        if mode == LINK:
            os.symlink(os.fsdecode(data), draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as new:
                new.write(data)
                new.flush()
                os.fchmod(new.fileno(), permissions)
                os.fsync(new.fileno())
        with suppress(OSError):
            file.rmdir()
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _permissions(change: FileChange, current: FileVersion) -> int:
    """Returns the permissions for a restored file.

    Unless the turn changed them, they stay as they are now, so that a private file stays private.
    """
    if change.old.permissions != change.new.permissions or not current.permissions:
        return change.old.permissions or usual_permissions(change.old.mode)
    if change.old.mode == current.mode:
        return current.permissions
    plain = current.permissions & 0o666
    return plain | (plain & 0o444) >> 2 if change.old.mode == EXECUTABLE else plain
