"""Takes files such as `.env` from a workspace to a task. Each side is touched only in its own sandbox."""

import os
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from core.host.errors import ToolError
from core.host.files import access
from core.host.operations import Here, operation

MOST_FILES = 1000
MOST_BYTES = 20_000_000


@dataclass(frozen=True, slots=True)
class CopiedFile:
    path: str
    mode: int
    content: bytes = field(repr=False)


def checked_pattern(pattern: str) -> str:
    parts = Path(pattern).parts
    if not parts or os.path.isabs(pattern) or {"..", ".git"} & set(parts) or not pattern.isprintable():
        raise ValueError("Should be a path inside the workspace, such as .env or config/*.local")
    return pattern


@operation(largest=MOST_BYTES + 2**21)
def take(here: Here, pattern: str) -> list[CopiedFile]:
    """Returns the files that match, and those in the folders that do."""
    try:
        matches = sorted(here.root.glob(pattern))
    except ValueError as error:
        raise ToolError(f"{error}.") from None
    inner = (each for match in matches for each in (match.rglob("*") if match.is_dir() else [match]))
    files = list(islice(filter(Path.is_file, inner), MOST_FILES + 1))
    if len(files) > MOST_FILES or sum(each.stat().st_size for each in files) > MOST_BYTES:
        raise ToolError(f"It has over {MOST_FILES} files or {MOST_BYTES // 10**6} MB.")
    names = {each: str(each.relative_to(here.root)) for each in files}
    return [
        CopiedFile(name, file.stat().st_mode & 0o777, access.load(here.root, name, MOST_BYTES))
        for file, name in names.items()
    ]


@operation()
def put(here: Here, files: list[CopiedFile]) -> None:
    """Writes the copied files.

    One that is there stays as it is, since a reopened task may have changed its copy.
    """
    for file in files:
        if not os.path.lexists(here.root / file.path):
            access.store(here.root, file.path, file.content)
            access.resolve(here.root, file.path).chmod(file.mode)
