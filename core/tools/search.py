"""The tools that find files and lines."""

import asyncio
import math
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from core.files import globs
from core.files.lines import is_binary, lines
from core.files.workspace import explained, open_folder, open_in, resolve
from core.tools.tool import Context, Tool, ToolError, tool
from core.workers.pool import Workers

if TYPE_CHECKING:
    from regex import Pattern

SECONDS = 15.0
_RESULTS = 250
_CHARACTERS = 30_000
_LINE_BYTES = 1_000_000
_EXCERPT = 300
_PATTERN_CHARACTERS = 2000
_REPEATS = 100_000
# Searched last, so that they don't crowd out the project's own files.
_BULK = frozenset({"node_modules", ".venv", "venv", "__pycache__", ".mypy_cache", ".tox", "target"})


class Glob(BaseModel):
    pattern: str = Field(min_length=1, max_length=_PATTERN_CHARACTERS)
    path: str | None = None


class Grep(Glob):
    include: str | None = Field(None, max_length=_PATTERN_CHARACTERS, description="File glob")


def search_tools(workers: Workers | None = None) -> list[Tool]:
    async def glob(arguments: Glob, context: Context) -> str:
        return await asyncio.to_thread(_report, _glob(arguments, context.workspace))

    async def grep(arguments: Grep, context: Context) -> str:
        return await asyncio.to_thread(_report, _grep(arguments, context.workspace))

    return [
        tool("glob", "Find files by a pattern like src/**/*.{py,md}.", Glob, glob, read_only=True),
        tool("grep", "Search file contents by regular expression.", Grep, grep, read_only=True),
    ]


def _report(results: Iterator[str]) -> str:
    shown: list[str] = []
    size = 0
    try:
        for result in results:
            size += len(result) + 1
            if len(shown) == _RESULTS or size > _CHARACTERS:
                shown.append("[There are more. Narrow the pattern or the path.]")
                break
            shown.append(result)
    except TimeoutError:
        shown.append(f"[Stopped after {SECONDS:g} s. Simplify the pattern or narrow the path.]")
    # File names need not be UTF-8.
    return "\n".join(shown).encode(errors="replace").decode() or "No matches."


def _glob(arguments: Glob, workspace: Path) -> Iterator[str]:
    for _, file in _files(workspace, arguments.path, arguments.pattern, time.monotonic() + SECONDS):
        yield str(file.relative_to(workspace))


def _grep(arguments: Grep, workspace: Path) -> Iterator[str]:
    deadline = time.monotonic() + SECONDS
    pattern = _compile(arguments.pattern, arguments.pattern)
    for folder, path in _files(workspace, arguments.path, arguments.include or "*", deadline):
        try:
            file = open_in(folder, path.name, "rb")
        except OSError:  # a link, a FIFO, or just deleted
            continue
        with file:
            if is_binary(file):
                continue
            for number, line in enumerate(lines(file, _LINE_BYTES, deadline), 1):
                if found := pattern.search(line, timeout=_left(deadline), concurrent=True):
                    yield f"{path.relative_to(workspace)}:{number}:{_excerpt(line, found.start())}"


def _excerpt(line: str, position: int) -> str:
    start = max(0, min(position - _EXCERPT // 3, len(line) - _EXCERPT))
    end = start + _EXCERPT
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"


def _files(workspace: Path, path: str | None, glob: str, deadline: float) -> Iterator[tuple[int, Path]]:
    """Each file under `path` that matches, with a descriptor of its folder."""
    root = resolve(workspace, path or ".")
    with explained(path or "."):
        root.stat()
    if not root.is_dir():
        with explained(path or "."), open_folder(workspace, root.parent) as folder:
            yield folder, root
        return
    glob = glob.strip()
    if glob.startswith(f"{root}/"):
        glob = "." + glob.removeprefix(str(root))
    if glob.startswith(("/", "../", "~/")):
        raise ToolError(f"{glob} leads outside {root}. Give a pattern relative to that folder.")
    pattern = _compile(globs.translate(glob), glob)
    for folder, file in _walk(workspace, root, deadline):
        if pattern.fullmatch(str(file.relative_to(root)), timeout=_left(deadline), concurrent=True):
            yield folder, file


def _walk(workspace: Path, root: Path, deadline: float) -> Iterator[tuple[int, Path]]:
    waiting = deque([root])
    while waiting:
        _left(deadline)
        here = waiting.popleft()
        folders = []
        with suppress(OSError), open_folder(workspace, here) as folder, os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if not entry.is_dir(follow_symlinks=False):
                    yield folder, here / entry.name
                elif entry.name in _BULK:
                    waiting.append(here / entry.name)
                elif entry.name != ".git":
                    folders.append(here / entry.name)
        waiting.extendleft(reversed(folders))


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _compile(expression: str, written: str) -> "Pattern[str]":
    import regex

    # Compiling unrolls counted repeats and has no time-out. Those that follow a group may multiply.
    counts = re.findall(r"([\w\].]?)\{(\d+)(?:,\d*)?\}", re.sub(r"\s", "", expression))
    single = sum(int(count) for atom, count in counts if atom)
    if max(single, 1) * math.prod(int(count) or 1 for atom, count in counts if not atom) > _REPEATS:
        raise ToolError("The pattern's {n} repeats are too large. Use smaller counts, or + and *.")
    try:
        return regex.compile(expression, cache_pattern=False)
    except (regex.error, RecursionError, ValueError) as error:
        raise ToolError(f"{written} is not a valid pattern ({error}). Escape literals with \\.") from None
