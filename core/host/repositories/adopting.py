"""Turns a repository that a command has made into a desk and a seat. No command may be at work.

The command's own becomes its maker's seat. A new one takes its place, with nothing but checked history.
"""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from core.host.errors import GitError
from core.host.git_layout import GitCheckout, read_small
from core.host.repositories import following
from core.host.repositories.carrying import REMEMBERED_COMMITS, carry_remotes
from core.host.repositories.gate import MARK
from core.host.repositories.git import desk_git
from core.host.repositories.objects import bring
from core.host.repositories.positions import BRANCHES, GITLINK, STOPPED, Position, read_position
from core.host.repositories.seats import Person, Record, Seat, Shelf, save
from core.host.sandbox.home import empty_folder

_WEEK_NS = 7 * 86400 * 10**9
_MOST_STASHES = 100
_STASH = re.compile(r"^([0-9a-f]{40,64}) ([^\0\n]{1,200})", re.MULTILINE)
_NEW, _OLD = ".git.sidegate-new", ".git.sidegate-old"


def is_made_in_a_sandbox(place: Path) -> bool:
    return not (place / ".git").is_symlink() and read_small(place / ".git/description") == MARK


def has_stopped(place: Path) -> bool:
    return any(os.path.lexists(place / ".git" / name) for name in STOPPED)


def is_due(place: Path, *, is_quiet: bool) -> bool:
    """Whether a repository only waits to be adopted, until the commands or its rebase have ended."""
    return is_made_in_a_sandbox(place) and (not is_quiet or has_stopped(place))


def adopt(shelf: Shelf, place: Path, maker: Person, changeable: Collection[Path]) -> bool:
    """Returns whether the place now has a desk. Otherwise it is as it was."""
    marker, new, old = (place / name for name in (".git", _NEW, _OLD))
    seat = shelf.seat(place, GitCheckout(place, new, new), maker)
    try:
        retire(shelf, seat.folder.parent)
        retire(shelf, old)
        _remove(new)
        seat.folder.mkdir(mode=0o700, parents=True)
        subprocess.run(["cp", "-aT", "--reflink=auto", marker, seat.own], check=True, capture_output=True)
        own = read_position(seat.git())
        gitlinks = (place / path for path, entry in own.entries.items() if entry.startswith(GITLINK))
        if (
            own.busy
            or os.path.lexists(marker / "worktrees")
            or any(os.path.lexists(f"{each}/.git") for each in gitlinks)
        ):
            raise GitError("It has parts that a desk can't hold.")
        _build(seat, own, changeable)
        marker.rename(old)
    except (GitError, OSError, subprocess.CalledProcessError):
        _remove(seat.folder)
        _remove(new)
        return False
    new.rename(marker)
    _remove(old)
    return True


def retire(shelf: Shelf, folder: Path) -> None:
    """Moves a folder that may hold somebody's history onto the shelf, for a week at least."""
    if os.path.lexists(folder):
        for old in shelf.folder.glob("retired-*"):
            if int(old.name.partition("-")[2]) < time.time_ns() - _WEEK_NS:
                _remove(old)
        shutil.move(folder, shelf.folder / f"retired-{time.time_ns()}")


def _build(seat: Seat, own: Position, changeable: Collection[Path]) -> None:
    git, objects = desk_git(seat.desk), seat.git()("rev-parse", "--show-object-format")
    git("init", "--quiet", f"--object-format={objects}")
    git("config", "--unset", "core.worktree", check=False)
    shallow = seat.git().script('cat "$GIT_DIR/shallow" 2>/dev/null || :')
    if ends := re.findall(r"^[0-9a-f]{40,64}\n", shallow, re.MULTILINE):
        (seat.desk.git_folder / "shallow").write_text("".join(ends))
    blobs = (entry.split()[1] for entry in own.entries.values() if not entry.startswith(GITLINK))
    # The operator may have stashed work there too, and a seat is out of their reach.
    stashes = _STASH.findall(seat.git()("stash", "list", "--format=%H %gs"))[:_MOST_STASHES]
    bring(seat, {*own.refs.values(), *blobs, own.commit, *dict(stashes)} - {""}, ())
    for commit, title in reversed(stashes):
        git("update-ref", "--create-reflog", "-m", title, "refs/stash", commit)
    git("update-ref", "--stdin", stdin="".join(f"create {ref} {new}\n" for ref, new in own.refs.items()))
    git(
        *(["symbolic-ref"] if own.head.startswith(BRANCHES) else ["update-ref", "--no-deref"]),
        "HEAD",
        own.head,
    )
    lines = "".join(f"{entry}\t{path}\0" for path, entry in own.entries.items())
    git.without_filters()("update-index", "-z", "--index-info", stdin=lines)
    brought = git("rev-list", f"-{REMEMBERED_COMMITS}", "--all", "--not", "--remotes").split()
    record = Record(seat.person, own.head, own.refs, made=list(own.refs), brought=brought[::-1])
    carry_remotes(replace(seat, person=replace(seat.person, owner=True)), record, changeable)
    git("branch", f"--set-upstream-to=origin/{own.head.removeprefix(BRANCHES)}", check=False)
    following.borrow(seat)
    save(seat.folder / "entries", own.entries)
    save(seat.folder / "record", record)


def _remove(folder: Path) -> None:
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    elif folder.exists():
        empty_folder(folder)
        folder.rmdir()
