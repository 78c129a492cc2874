"""A workspace's instructions and skills, read again only when one of their files has changed."""

import time
from pathlib import Path

from core.files.skills import Catalogue, Stamp, sources, stamp, survey
from core.support.errors import ToolError
from core.workers.pool import Workers

_REMEMBERED = 256
_CHECK_SECONDS = 0.02

_known: dict[tuple[Path, Path | None], tuple[Catalogue, dict[str, Stamp]]] = {}
"""The entry that was used last comes last."""


async def catalogue_of(workers: Workers, account: str, workspace: Path, shared: Path | None) -> Catalogue:
    """A failure to read is among the catalogue's problems, so that it costs nobody a turn."""
    key = workspace, shared and Path.cwd() / shared
    stamps: dict[str, Stamp] | None
    catalogue, stamps = _known.pop(key, None) or (Catalogue(), dict.fromkeys(sources(*key)))
    if not _unchanged(stamps):
        try:
            catalogue, stamps = await workers.run(account, survey, *key)
        except ToolError as error:
            return Catalogue(problems=(str(error),))
    if stamps:
        _known[key] = catalogue, stamps
        if len(_known) > _REMEMBERED:
            del _known[next(iter(_known))]
    return catalogue


def _unchanged(stamps: dict[str, Stamp]) -> bool:
    """This runs on the event loop, so it gives up where chains of links make each look slow."""
    deadline = time.thread_time() + _CHECK_SECONDS
    return all(stamp(path) == known and time.thread_time() < deadline for path, known in stamps.items())
