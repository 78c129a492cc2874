"""Puts the host on a far machine, over the same streams that then carry its frames."""

import asyncio
import hashlib
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from core.host import loader
from core.host.codec import Malformed, checked
from core.workspace.errors import Unusable

_ROOT = Path(__file__).resolve().parents[2]
_START = "import sys; exec(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))"
_MOST_NOISE, _MOST_FACTS = 2**16, 2**12
SILENT_BEATS = 6
"""A far host ends when it has heard nothing for so many heartbeats. The gateway gives up sooner."""


@dataclass(frozen=True, slots=True)
class Facts:
    """A machine says this of itself."""

    system: str
    python: tuple[int, int, int]
    missing: Sequence[str]
    state: Path
    identity: str = ""
    installed: bool = False
    """This version of the host was there already."""
    installer: str = ""
    """This is its package manager."""


@dataclass(frozen=True, slots=True)
class Package:
    loader: str
    archive: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.archive).hexdigest()


def loading_command(python: str) -> list[str]:
    return [python, "-I", "-S", "-Xutf8", "-c", _START]


@cache
def package(root: Path = _ROOT) -> Package:
    """Packs the host's code for another machine. The same source always gives the same bytes. This blocks."""
    import zipfile

    files = [each for each in (root / "core/host").rglob("*") if "__pycache__" not in each.parts]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file in sorted(filter(Path.is_file, [root / "core/__init__.py", *files])):
            entry = zipfile.ZipInfo(file.relative_to(root).as_posix())
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return Package((root / "core/host/loader.py").read_text("utf-8"), buffer.getvalue())


async def arrive(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    code: Package,
    state: Path,
    *,
    heartbeat: float,
    masked: bool,
) -> Facts:
    """Starts a host on a far machine, and returns its facts.

    The code travels only to a machine that lacks this version. Raises `Malformed` and `Unusable`.
    """
    order = {
        "state": str(state),
        "digest": code.digest,
        "size": len(code.archive),
        "silence": heartbeat * SILENT_BEATS,
        "masked": masked,
    }
    program = f"{code.loader}\nmain({order!a})\n".encode()
    writer.write(b"%d\n%b" % (len(program), program))
    facts = await _read_facts(reader)
    if facts.python < loader.OLDEST_PYTHON:
        has, needs = (".".join(map(str, each[:2])) for each in (facts.python, loader.OLDEST_PYTHON))
        raise Unusable(f"The machine has Python {has}. Install {needs} or later, and name it in `python`.")
    is_path = facts.state.is_absolute() and str(facts.state).isprintable()
    if not (is_path and re.fullmatch("[0-9a-f]{32}", facts.identity)):
        raise Malformed("its greeting makes no sense")
    if not facts.installed:
        writer.write(code.archive)
    return facts


async def _read_facts(reader: asyncio.StreamReader) -> Facts:
    mark, room = loader.MARK.encode(), _MOST_NOISE
    try:
        while not (line := await reader.readuntil()).startswith(mark):
            if (room := room - len(line)) < 0:
                raise Malformed("it printed too much before its greeting")
        if len(line) > _MOST_FACTS:
            raise Malformed("its greeting is too large")
        facts: Facts = checked(Facts, json.loads(line[len(mark) :]))
    except Malformed:
        raise
    except (asyncio.LimitOverrunError, ValueError, RecursionError):
        raise Malformed("its greeting makes no sense") from None
    return facts
