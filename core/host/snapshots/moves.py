"""Reads where HEAD has moved, in the operator's repository and in each person's own.

This runs outside the sandbox, on files that commands can write. So it lets out nothing but commits' names.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.host.git_layout import checkout_at, read_small, real_path
from core.host.operations import Here, operation
from core.host.repositories.seats import Shelf

_LOG_BYTES = 100_000
_MOVE = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) [^\t]*\t?(.*)")
_BRINGING = (b"merge", b"pull", b"checkout", b"rebase", b"cherry-pick", b"commit (merge)")


@dataclass(frozen=True, slots=True)
class Move:
    mark: str
    old: str
    new: str
    brings: bool
    """It brought other commits' files, as a merge or a checkout does."""


def marks(here: Here) -> bytes:
    """Returns as JSON, for each repository, what stands for its latest move and for a merge under way."""
    found = {name: [each.mark for each in _moves(folder, 2000)[-2:]] for name, folder in _git_folders(here)}
    return json.dumps(found).encode()


@operation(outside=True, largest=2**24)
def logs(here: Here) -> dict[str, list[Move]]:
    return {name: _moves(folder, _LOG_BYTES) for name, folder in _git_folders(here)}


def between(log: list[Move], before: list[str], after: list[str]) -> list[Move]:
    """Returns the moves that were made from one set of marks to the other."""
    ends = {each.mark: number for number, each in enumerate(log, 1)}
    start, end = (max((ends.get(mark, 0) for mark in marks), default=0) for marks in (before, after))
    return log[start:end] if start or not before else []


def _git_folders(here: Here) -> Iterator[tuple[str, Path]]:
    assert here.state
    if checkout := next(filter(None, map(checkout_at, (here.root, *here.root.parents))), None):
        yield "", checkout.git_folder
    for own in Shelf(here.state, here.root).folder.glob("*/*/own"):
        yield "/".join(own.parts[-3:-1]), own


def _moves(folder: Path, most_bytes: int) -> list[Move]:
    file, lines = folder / "logs/HEAD", []
    with suppress(OSError):
        if real_path(file) == file and file.is_file():
            with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as log:
                log.seek(max(0, file.stat().st_size - most_bytes))
                lines = log.read(most_bytes).splitlines()
    moves = [
        Move(_mark(each[0]), each[1].decode(), each[2].decode(), each[3].startswith(_BRINGING))
        for each in filter(None, map(_MOVE.match, lines))
    ]
    if moves and (merging := re.match(rb"[0-9a-f]{40}", read_small(folder / "MERGE_HEAD") or b"")):
        moves.append(Move(_mark(merging[0]), moves[-1].new, merging[0].decode(), brings=True))
    return moves


def _mark(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()[:16]
