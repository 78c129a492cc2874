"""Telling whether a command could have decided where a path leads. All of this blocks."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

_MOST_LINKS = 40


def root_of(path: Path, roots: Sequence[Path]) -> Path | None:
    """Returns the first root that holds the path. This is several times quicker than `is_relative_to`."""
    parts = path.parts
    return next((root for root in roots if parts[: len(root.parts)] == root.parts), None)


def links_on(path: Path, roots: Sequence[Path]) -> Iterator[Path]:
    """Yield each link within the roots that the system follows on its way to this path."""
    reached, ahead, followed = "/", list(reversed(path.parts)), 0
    while ahead and followed < _MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, ahead.pop()))
        try:
            ahead += reversed(Path(os.readlink(step)).parts)
        except OSError:
            reached = step
            continue
        followed += 1
        if root_of(Path(step), roots):
            yield Path(step)


def is_steerable(path: Path, changeable: Sequence[Path]) -> bool:
    """Whether the path leads through a link that commands can change, and so may have pointed anywhere."""
    return any(links_on(path, changeable))
