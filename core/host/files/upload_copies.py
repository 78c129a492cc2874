"""Keeps a conversation's uploads as each turn found them, so that taking the turn back brings them back.

No checkpoint may hold them, since a workspace's checkpoints serve all who work there.
"""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from core.host.errors import room
from core.host.files.uploads import copy_plain, step_aside
from core.host.operations import Here, operation
from core.host.sandbox.planner import under

_MOST_TURNS = 20
_MOST_BYTES = 250_000_000
"""A turn copies this much at most, the smallest first, since commands can put anything on a shelf."""
_DRAFT = "draft"


@operation(outside=True, seconds=300)
def remember(here: Here, shelf: str, copies: str, position: int) -> None:
    """Copies the shelf as of this position in the log. A file that has not changed takes no more room."""
    assert here.state
    folder, kept = under(here.state, shelf), under(here.state, copies)
    shutil.rmtree(draft := kept / _DRAFT, ignore_errors=True)
    draft.mkdir(mode=0o700, parents=True)
    earlier = _versions(kept)
    free, spared = room(draft)
    left = min(_MOST_BYTES, (free - 2 * spared) // 4)
    for size, file in sorted((each.lstat().st_size, each) for each in folder.iterdir()):
        with suppress(OSError):  # There is no room for this one.
            if earlier and _is_same(file, last := earlier[-1] / file.name):
                os.link(last, draft / file.name)
            elif (left := left - size) >= 0:
                _copy(file, draft)
    with suppress(OSError):  # A turn that goes on after a kill has its copy already.
        draft.rename(kept / str(position))
    for each in earlier[:-_MOST_TURNS]:
        shutil.rmtree(each)


@operation(outside=True, seconds=300)
def put_back(here: Here, shelf: str, copies: str, position: int) -> None:
    """Brings back what has gone or changed since this position. A changed file stays under another name."""
    assert here.state
    (folder := under(here.state, shelf)).mkdir(mode=0o700, parents=True, exist_ok=True)
    later = [each for each in _versions(under(here.state, copies)) if int(each.name) >= position]
    for file in later[0].iterdir() if later else ():
        if not _is_same(folder / file.name, file):
            step_aside(folder, file.name, later[0])
            _copy(file, folder)
    for each in reversed(later):
        shutil.rmtree(each)


def _versions(kept: Path) -> list[Path]:
    return sorted(kept.glob("[0-9]*"), key=lambda each: int(each.name))


def _copy(file: Path, folder: Path) -> None:
    stamp = file.lstat().st_mtime_ns
    if copy_plain(file, folder):
        os.utime(folder / file.name, ns=(stamp, stamp), follow_symlinks=False)


def _is_same(one: Path, other: Path) -> bool:
    with suppress(FileNotFoundError):
        marks = {
            (stat.S_IFMT(each.st_mode), each.st_size, each.st_mtime_ns)
            for each in map(os.lstat, (one, other))
        }
        return len(marks) == 1
    return False
