"""What only another machine is asked. It gets each upload once, so that a command's change to one lasts."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from core.host.errors import require_room
from core.host.files import access
from core.host.lifeline import uninterrupted
from core.host.operations import Here, operation
from core.host.sandbox.planner import under


@operation(outside=True)
def real_folder(here: Here, path: Path) -> Path | None:
    return path.resolve() if path.is_dir() else None


def mark_of(name: str, status: os.stat_result) -> str:
    return hashlib.sha256(ascii((name, status.st_size, status.st_mtime_ns)).encode()).hexdigest()[:32]


@operation(outside=True, largest=2**24)
def lacking(here: Here, shelf: str, marks: Sequence[str]) -> list[str]:
    return [each for each in marks if not (_receipts(here, shelf) / each).exists()]


@operation(outside=True, seconds=600)
def receive(here: Here, shelf: str, name: str, mark: str, data: bytes) -> None:
    """Puts a file from the gateway on a shelf, and notes its receipt.

    It is written where no command reaches, and then takes the place of whatever has its name.
    """
    assert here.state
    folder, receipts = under(here.state, shelf), _receipts(here, shelf)
    with access.explained("uploads"), uninterrupted():
        for each in (folder, receipts):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        require_room(folder, len(data))
        (draft := receipts / "draft").write_bytes(data)
        draft.replace(folder / name)
        (receipts / mark).touch()


def _receipts(here: Here, shelf: str) -> Path:
    """Returns the folder of a shelf's receipts.

    They lie beside the conversation's outside agents' homes, and so are erased with it.
    """
    assert here.state
    return under(here.state, f"sandbox/agents/{shelf.partition('/')[2]}/received")
