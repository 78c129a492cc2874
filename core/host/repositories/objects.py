"""Brings objects from a person's own repository into the operator's, and checks each on the way."""

import hashlib
import os
import re
from collections.abc import Collection
from dataclasses import replace
from tempfile import NamedTemporaryFile, TemporaryFile

from core.host.errors import require_room
from core.host.repositories import shallow
from core.host.repositories.git import Git, desk_git
from core.host.repositories.seats import Seat

_FEW_OBJECTS = 100
_STRICT = "--strict=" + ",".join(
    f"{flaw}=ignore"
    for flaw in ("zeroPaddedFilemode", "badTimezone", "missingSpaceBeforeDate", "missingTaggerEntry")
)
"""Old histories have these flaws of spelling, which do no harm."""
_LARGE_FILE = re.compile(r"^\./(\w\w)/(\w\w)/(\1\2[0-9a-f]{60})$", re.MULTILINE | re.ASCII)


def bring(seat: Seat, wanted: Collection[str], known: Collection[str]) -> None:
    """Copies objects from a seat to the operator's repository.

    Raises `GitError` unless that then has them, and all that they name. A partial seat's have come already,
    as they were translated.
    """
    if not seat.is_partial:
        bring_to_store(seat, wanted, known)


def bring_to_store(seat: Seat, wanted: Collection[str], known: Collection[str]) -> None:
    if not wanted:
        return
    if seat.is_partial or shallow.ends(seat.own) == shallow.ends(seat.store):
        copy(seat, seat.git(), store := store_git(seat), request := _request(wanted, known), is_doubtful=True)
        store("rev-list", "--objects", "--quiet", "--stdin", stdin=request)
    else:
        _bring_with_other_ends(seat, wanted, known)
    if os.path.isdir(seat.own / "lfs/objects"):
        _bring_large_files(seat)


def _bring_with_other_ends(seat: Seat, wanted: Collection[str], known: Collection[str]) -> None:
    """Brings objects from a seat whose history ends elsewhere, with whatever it has fetched below.

    The operator's history only ever ends where a parent is really missing, so no command can hide any.
    """
    store, before, own = store_git(seat), shallow.ends(seat.store), shallow.ends(seat.own)
    deepened = before - own - shallow.cut_off(seat.git(), before - own)
    request = _request({*wanted, *deepened}, () if deepened else known)
    ends = own | (before - deepened)
    with shallow.ending_at(store, ends) as target:
        naming = "".join(f"--shallow {each}\n" for each in ends)
        copy(seat, seat.git(), target, naming + request, is_doubtful=True)
    with shallow.ending_at(store, ends := (before - deepened) | shallow.cut_off(store, own - before)) as git:
        git("rev-list", "--objects", "--quiet", "--stdin", stdin=request)
    shallow.write(seat.store, ends)


def _request(wanted: Collection[str], known: Collection[str]) -> str:
    return "".join([*(f"{each}\n" for each in wanted), *(f"^{each}\n" for each in known)])


def store_git(seat: Seat) -> Git:
    """Returns a git that has no objects but those which the seat borrows."""
    git = desk_git(seat.desk)
    return replace(git, variables={**git.variables, "GIT_OBJECT_DIRECTORY": str(seat.store / "objects")})


def copy(seat: Seat, source: Git, target: Git, request: str, *, is_doubtful: bool = False) -> None:
    """Copies what a request to `git rev-list` names. Of a doubtful source, only its own objects come."""
    with TemporaryFile(dir=seat.folder) as pack:
        packing = ["git", "pack-objects", "--revs", *["--local"] * is_doubtful, "--stdout", "--quiet"]
        source.pipe(packing, request.encode(), pack.fileno())
        for folder in {seat.desk.common_folder, seat.store}:
            require_room(folder, os.fstat(pack.fileno()).st_size)
        if count := int.from_bytes(os.pread(pack.fileno(), 4, 8)):
            os.lseek(pack.fileno(), 0, os.SEEK_SET)
            how = ["unpack-objects", "-q"] if count < _FEW_OBJECTS else ["index-pack", "--stdin"]
            with open(os.devnull, "wb") as nowhere:
                target.pipe(["git", *how, *[_STRICT] * is_doubtful], pack.fileno(), nowhere.fileno())


def _bring_large_files(seat: Seat) -> None:
    """Copies a seat's LFS files whose hashes are right.

    Git LFS keeps contents apart from git's objects, under their hashes.
    """
    own, store = seat.git(), seat.desk.common_folder / "lfs/objects"
    for first, second, name in _LARGE_FILE.findall(own.script('cd "$GIT_DIR/lfs/objects"; find . -type f')):
        if not (target := store / first / second / name).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=target.parent) as draft, open(draft.name, "rb") as written:
                source = seat.inside / "own/lfs/objects" / first / second / name
                own.pipe(["cat", source], b"", draft.fileno())
                if hashlib.file_digest(written, "sha256").hexdigest() == name:
                    os.link(draft.name, target)
