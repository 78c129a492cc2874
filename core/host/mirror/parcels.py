"""Each side of a mirror has a ledger: a folder with what both last agreed on, and what is on its way."""

import os
from pathlib import Path

from core.host.errors import GitError, ToolError, require_room
from core.host.git_layout import GitCheckout, acknowledged_checkout, is_git_folder
from core.host.operations import Here, operation
from core.host.sandbox.home import empty_folder
from core.host.sandbox.planner import under

PART_BYTES = 2**22
LISTING_BYTES = 2**26
OUT, IN = "out", "in"


class Ruined(ToolError):
    """A command has destroyed the pod's repository, so the pod is of no further use."""


def ledger_at(here: Here, ledger: str) -> Path:
    assert here.state
    (folder := under(here.state, ledger)).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def checkout_of(here: Here) -> GitCheckout:
    if not ((checkout := acknowledged_checkout(here.root)) and is_git_folder(checkout.git_folder)):
        raise GitError(f"{here.root} is not the top of a git repository, which a pod needs.")
    return checkout


@operation(outside=True, largest=2 * PART_BYTES)
def read(here: Here, ledger: str, offset: int) -> bytes:
    """Returns one part of the parcel that is to go, which is removed with its last part."""
    with open(parcel := ledger_at(here, ledger) / OUT, "rb") as file:
        if offset + PART_BYTES >= os.fstat(file.fileno()).st_size:
            parcel.unlink()
        return os.pread(file.fileno(), PART_BYTES, offset)


@operation(outside=True)
def write(here: Here, ledger: str, offset: int, data: bytes) -> None:
    require_room(folder := ledger_at(here, ledger), len(data))
    with open(folder / IN, "ab" if offset else "wb") as file:
        file.write(data)


@operation(outside=True, seconds=1200)
def wipe(here: Here, home: Path) -> None:
    """Empties a pod's folders, which would otherwise outlast it on its volume."""
    assert here.state
    for folder in (here.root, home, here.state):
        if folder.is_dir():
            empty_folder(folder)
