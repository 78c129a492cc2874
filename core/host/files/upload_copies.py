"""Keeps a conversation's uploads as each turn found them, so that taking the turn back brings them back.

No checkpoint may hold them, since a workspace's checkpoints serve all who work there. Commands can write a
shelf while this runs, so no link on one is followed.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from core.host.errors import require_room, room
from core.host.files import uploads
from core.host.operations import Here, operation
from core.host.sandbox.home import opened_folder, replacing
from core.host.sandbox.planner import under

_MOST_TURNS = 20
_MOST_BYTES = 250_000_000
"""A turn copies this much at most, the smallest first, since commands can put anything on a shelf."""
_MOST_ENTRIES = 5000
_DEEPEST = 30
_DRAFT = "draft"
_FILES, _NAMES = "files", "names"
"""A version has the copies, and the names of all that was there, unless there were too many."""

_Entries = dict[Path, os.stat_result]


@operation(outside=True, seconds=300)
def remember(here: Here, shelf: str, copies: str, position: int) -> None:
    """Copies the shelf as of this position in the log. A file that has not changed takes no more room."""
    assert here.state
    folder, kept = under(here.state, shelf), under(here.state, copies)
    shutil.rmtree(draft := kept / _DRAFT, ignore_errors=True)
    (draft / _FILES).mkdir(mode=0o700, parents=True)
    earlier, entries = _versions(kept), _entries(folder)
    _keep(folder, entries, draft, earlier[-1] if earlier else draft)
    if len(entries) < _MOST_ENTRIES:
        (draft / _NAMES).write_bytes(_listed(entries))
    with suppress(OSError):  # A turn that goes on after a kill has its copy already.
        draft.rename(kept / str(position))
    for each in earlier[:-_MOST_TURNS]:
        shutil.rmtree(each)


@operation(outside=True, seconds=300)
def receive(here: Here, source: str, shelf: str, copies: str) -> None:
    """Moves another shelf's files here. No turn has made them, so taking one back leaves them."""
    assert here.state
    if not (old := under(here.state, source)).is_dir():
        return
    if versions := _versions(under(here.state, copies)):
        _keep(old, entries := _entries(old), versions[-1], versions[-1])
        _add_names(versions, entries)
    uploads.move(old, under(here.state, shelf))


@operation(outside=True, seconds=300)
def put_back(here: Here, shelf: str, copies: str, position: int) -> None:
    """Brings back what has gone or changed since this position. What changed or came stays, renamed."""
    assert here.state
    (folder := under(here.state, shelf)).mkdir(mode=0o700, parents=True, exist_ok=True)
    versions = _versions(under(here.state, copies))
    if not (later := [each for each in versions if int(each.name) >= position]):
        return
    files, now = later[0] / _FILES, _entries(folder)
    wanted = {path: status for path, status in _entries(files).items() if not _is_same(now.get(path), status)}
    unwanted = {*wanted, *_made(later[0], now)}
    for path in sorted(unwanted.intersection(now)):
        if unwanted.isdisjoint(path.parents):
            _add_names(versions, [_step_aside(folder, path, files)])
    for path, status in wanted.items():
        if stat.S_ISREG(status.st_mode):
            if os.path.lexists(folder / path):  # The shelf had too many files to list this one.
                _step_aside(folder, path, files)
            _copy(files, path, folder)
    for each in reversed(later):
        shutil.rmtree(each)


def _versions(kept: Path) -> list[Path]:
    return sorted(kept.glob("[0-9]*"), key=lambda each: int(each.name))


def _entries(root: Path) -> _Entries:
    """Returns the files and folders below a folder, the shallowest first."""

    def walk() -> Iterator[tuple[Path, os.stat_result]]:
        for inner in (folders := [Path()]):
            with suppress(OSError), opened_folder(root, inner) as folder, os.scandir(folder) as found:
                for each in found:
                    yield inner / each.name, (status := each.stat(follow_symlinks=False))
                    if stat.S_ISDIR(status.st_mode) and len(inner.parts) < _DEEPEST:
                        folders.append(inner / each.name)

    return dict(islice(walk(), _MOST_ENTRIES))


def _keep(shelf: Path, entries: _Entries, version: Path, last: Path) -> None:
    """Gives a version the files that it lacks, as links to those of the `last` where they are the same."""
    free, spared = room(version)
    left, known = min(_MOST_BYTES, (free - 2 * spared) // 4), _entries(last / _FILES)
    for path, status in sorted(entries.items(), key=lambda each: each[1].st_size):
        with suppress(OSError):  # There is no room for this one.
            if stat.S_ISREG(status.st_mode) and not os.path.lexists(copy := version / _FILES / path):
                copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if _is_same(known.get(path), status):
                    os.link(last / _FILES / path, copy)
                elif (left := left - status.st_size) >= 0:
                    _copy(shelf, path, version / _FILES)


def _made(version: Path, now: _Entries) -> set[Path]:
    with suppress(FileNotFoundError):
        return now.keys() - set(map(Path, os.fsdecode((version / _NAMES).read_bytes()).split("\0")))
    return set()


def _add_names(versions: list[Path], paths: Iterable[Path]) -> None:
    for names in filter(Path.exists, (each / _NAMES for each in versions)):
        with names.open("ab") as file:
            file.write(_listed(paths))


def _listed(paths: Iterable[Path]) -> bytes:
    return b"".join(bytes(each) + b"\0" for each in paths)


def _step_aside(shelf: Path, path: Path, files: Path) -> Path:
    aside = path.with_name(uploads.free_name(path.name, [shelf / path.parent, files / path.parent]))
    with opened_folder(shelf, path.parent) as folder:
        os.rename(path.name, aside.name, src_dir_fd=folder, dst_dir_fd=folder)
    return aside


def _copy(source: Path, path: Path, target: Path) -> None:
    with (
        opened_folder(source, path.parent) as old,
        open(os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=old), "rb") as file,
        opened_folder(target, path.parent, create=True) as new,
        replacing(new, path.name) as copy,
    ):
        require_room(target, (status := os.fstat(file.fileno())).st_size)
        shutil.copyfileobj(file, copy)
        copy.flush()
        os.fchmod(copy.fileno(), status.st_mode & 0o777 | 0o600)
        os.utime(copy.fileno(), ns=(status.st_mtime_ns, status.st_mtime_ns))


def _is_same(one: os.stat_result | None, other: os.stat_result) -> bool:
    if not one or stat.S_IFMT(one.st_mode) != stat.S_IFMT(other.st_mode):
        return False
    return stat.S_ISDIR(one.st_mode) or (one.st_size, one.st_mtime_ns) == (other.st_size, other.st_mtime_ns)
