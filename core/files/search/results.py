"""What `glob` and `grep` answer."""

import signal
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from core.files.search.blocks import blocks
from core.files.search.walk import Walk

_RESULTS = 250
_CHARACTERS = 30_000
_EXCERPT = 300


class _OutOfTime(Exception):
    """Unlike `TimeoutError`, this is no `OSError`, which a search passes over."""


def glob(workspace: Path, path: str, pattern: str, seconds: float) -> str:
    walk = Walk(workspace, path, pattern)
    return _report((base + name for _, base, names in walk for name in names), walk, seconds)


def grep(workspace: Path, path: str, expression: str, include: str | None, seconds: float) -> str:
    walk = Walk(workspace, path, include)
    return _report(_matches(walk, expression), walk, seconds)


def _report(results: Generator[str, None, None], walk: Walk, seconds: float) -> str:
    """A search that runs out of time still gives what it has found."""

    def interrupt(*_: object) -> None:
        raise _OutOfTime

    shown: list[str] = []
    size = 0
    signal.signal(signal.SIGALRM, interrupt)
    with closing(results):
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            for result in results:
                size += len(result) + 1
                if len(shown) == _RESULTS or size > _CHARACTERS:
                    shown.append("[There are more. Narrow the pattern or the path.]")
                    break
                shown.append(result)
        except _OutOfTime:
            shown.append(f"[Stopped after {seconds:g} s. Simplify the pattern or narrow the path.]")
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    if not shown and walk.ignored_some:
        return "No matches outside ignored files. To search an ignored file or folder, give it as path."
    # File names need not be UTF-8.
    return "\n".join(shown).encode(errors="replace").decode() or "No matches."


def _matches(walk: Walk, expression: str) -> Generator[str, None, None]:
    from core.files.search.patterns import SearchPattern
    from core.files.search.ripgrep import sifted

    pattern = SearchPattern(expression)
    for path, first, data in sifted(blocks(walk), pattern.for_ripgrep()):
        text = data.decode(errors="replace").removeprefix("\ufeff")
        text = text.replace("\r\n", "\n") if "\r" in text else text
        if pattern.may_be_in(text):
            for number, line in enumerate(text.removesuffix("\n").split("\n"), first):
                if found := pattern.in_line(line):
                    yield f"{path}:{number}:{_excerpt(line, found.start())}"


def _excerpt(line: str, position: int) -> str:
    start = max(0, min(position - _EXCERPT // 3, len(line) - _EXCERPT))
    end = start + _EXCERPT
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
