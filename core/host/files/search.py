"""`glob` and `grep`, over ripgrep."""

import os
import re
import signal
import stat
import subprocess
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import IO

from core.host.errors import ToolError
from core.host.files import globs, lookalikes
from core.host.files.access import area_of, explained, resolve, shelves
from core.host.operations import Here, operation
from core.host.policy import TMP

INSTALL_RIPGREP = "Install the package ripgrep with apt, dnf or brew"
_RESULTS = 250
_SORTED = 5000
"""With more results than this, ripgrep is run again, in one thread and in order, to get the first."""
_CHARACTERS = 30_000
_EXCERPT = 300
_PIECE = 2**16
# These come last, so that they don't crowd out the project's own files.
_BULK = frozenset({"node_modules", ".venv", "venv", "__pycache__", ".mypy_cache", ".tox", "target"})
_OPTIONS = (
    *("--no-config", "--null", "--no-messages", "--no-ignore-messages", "--hidden", "--glob=!.git/"),
    *("--no-require-git", "--no-ignore-global", "--no-ignore-exclude"),
)
_LINES = ("--with-filename", "--no-heading", "--line-number", "--column", "--crlf", "--engine=auto")
_PLAIN_GLOB = re.compile(r"[\w*?.]+", re.ASCII)

_Result = tuple[str, str]
"""A file's path, and what is shown after it."""
_Parser = Callable[[IO[bytes]], Iterator[_Result]]


class _OutOfTime(Exception):
    pass


@operation(seconds=60)
def glob(here: Here, path: str, pattern: str, seconds: float) -> str:
    return _Search(here, path, pattern).report(["--files"], _names, seconds)


@operation(seconds=60)
def grep(here: Here, path: str, expression: str, include: str | None, seconds: float) -> str:
    search = _Search(here, path, include)
    found = search.report([*_LINES, f"--regexp={expression}"], _matches, seconds)
    if found == search.nothing() and (loose := lookalikes.loosened(expression)) != expression:
        with suppress(ToolError):
            alike = search.report([*_LINES, f"--regexp={loose}"], _matches, seconds)
            if search.count:
                return f"[No exact match. These have look-alike spaces, quotes, dashes or accents.]\n{alike}"
    return found


class _Search:
    def __init__(self, here: Here, path: str, pattern: str | None) -> None:
        if not here.ripgrep:
            raise ToolError(f"Searching needs ripgrep, which the machine lacks. {INSTALL_RIPGREP}.")
        self._here, self._start = here, resolve(here, path)
        self._area = area_of(here, self._start) or here.root
        self._shelves = shelves(here) if self._start in (here.root, here.root / "uploads") else []
        with explained(path):
            mode = stat.S_IFDIR if self._shelves else self._start.stat().st_mode
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            raise ToolError(f"{path} is neither a file nor a folder.")
        self._is_folder = stat.S_ISDIR(mode)
        self._label = {here.root: "", TMP: f"{TMP}/"}.get(self._area, "uploads/")
        self._inner = "".join(f"{part}/" for part in self._start.relative_to(self._area).parts)
        self._base = self._label + self._inner
        self._pattern = (pattern or "").strip() if self._is_folder else ""
        self._wanted = self._filter()
        self.count = 0
        """The last report had this many results."""

    def report(self, options: list[str], parse: _Parser, seconds: float) -> str:
        """Runs a search, and returns its bounded results.

        One that runs out of time still gives what it has found.
        """

        def interrupt(*_: object) -> None:
            raise _OutOfTime

        found: list[_Result] = []
        note = ""
        signal.signal(signal.SIGALRM, interrupt)
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            self._collect(found, options, parse)
        except _OutOfTime:
            note = f"[Stopped after {seconds:g} s. Simplify the pattern or narrow the path.]"
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        shown: list[str] = []
        size = 0
        for path, rest in sorted(found, key=self._order):
            size += len(path) + len(rest) + 1
            if len(shown) == _RESULTS or size > _CHARACTERS:
                note = note or "[There are more. Narrow the pattern or the path.]"
                break
            shown.append(path + rest)
        self.count = len(shown)
        # File names need not be UTF-8.
        return "\n".join([*shown, *filter(None, [note])]).encode(errors="replace").decode() or self.nothing()

    def _collect(self, found: list[_Result], options: list[str], parse: _Parser) -> None:
        def gather(into: list[_Result], most: int, *more: str) -> None:
            with closing(self._everywhere([*options, *more], parse)) as results:
                for each in islice(filter(self._is_wanted, results), most):
                    into.append(each)

        options = [*options, *self._ignoring()]
        if _PLAIN_GLOB.fullmatch(self._pattern):  # Unlike --glob, a type brings back nothing that is ignored.
            options += [f"--type-add=wanted:{self._pattern}", "--type=wanted"]
        gather(found, _SORTED)
        if len(found) == _SORTED:
            own: list[_Result] = []
            gather(own, _RESULTS + 1, "--sort=path", *(f"--glob=!{name}/" for name in _BULK))
            found[:] = own if len(own) > _RESULTS else [*own, *(e for e in found if self._order(e)[0])]

    def _everywhere(self, options: Sequence[str], parse: _Parser) -> Generator[_Result, None, None]:
        """Searches the shelves and then the workspace.

        The shelves lie over the project's `uploads/`, so a name on one hides that name below it.
        """
        parts = [(each, ".", "uploads/") for each in self._shelves]
        if not self._shelves or self._start.exists():
            parts.append((self._area, f"./{self._inner}".removesuffix("/"), self._label))
        for number, (folder, target, label) in enumerate(parts):
            above = self._shelves[:number]
            with closing(self._run(options, folder, target, parse)) as results:
                for name, rest in results:
                    path = label + name
                    inner = path.removeprefix("uploads/")
                    if inner == path or not any(os.path.lexists(each / inner) for each in above):
                        yield path, rest

    def _ignoring(self) -> list[str]:
        """Returns ripgrep's options for ignore rules.

        Whoever asks for an ignored folder wants all of it. Rules from above the workspace never hold.
        """
        if not (self._inner and self._is_folder):
            return ["--no-ignore-parent"]
        with closing(self._run(["--files", "--no-ignore-parent"], self._area, ".", _names)) as listed:
            return [] if any(path.startswith(self._inner) for path, _ in listed) else ["--no-ignore"]

    def _run(
        self, options: Sequence[str], folder: Path, target: str, parse: _Parser
    ) -> Generator[_Result, None, None]:
        pipe, command = subprocess.PIPE, [self._here.ripgrep, *_OPTIONS, *options, "--", target]
        try:
            ripgrep = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
            )
        except ValueError:
            raise ToolError("The pattern holds a NUL or broken Unicode. Write it as an escape.") from None
        with ripgrep:
            assert ripgrep.stdout and ripgrep.stderr
            try:
                yield from parse(ripgrep.stdout)
                complaint = ripgrep.stderr.read(10_000).decode(errors="replace")
            finally:
                ripgrep.kill()
        if complaint and "No files were searched" not in complaint:
            cause = (re.findall(r"(?m)^error: (.*)", complaint) or [complaint.strip().removeprefix("rg: ")])[
                0
            ]
            raise ToolError(f"That is not a valid pattern ({cause[:300]}). Escape literals with \\.")

    def _filter(self) -> re.Pattern[str] | None:
        if not (pattern := self._pattern):
            return None
        if pattern.startswith(f"{self._start}/"):
            pattern = "." + pattern.removeprefix(str(self._start))
        if pattern.startswith(("/", "../", "~/")):
            where = self._base or "the workspace"
            raise ToolError(f"{pattern} leads outside {where}. Give a relative pattern.")
        try:
            return re.compile(globs.translate(lookalikes.plain(pattern)))
        except (re.error, RecursionError) as error:
            raise ToolError(f"{pattern} is not a valid pattern ({error}). Escape literals with \\.") from None

    def _is_wanted(self, result: _Result) -> bool:
        return not self._wanted or bool(
            self._wanted.fullmatch(lookalikes.plain(result[0][len(self._base) :]))
        )

    def _order(self, result: _Result) -> tuple[bool, list[str], str]:
        *folders, name = result[0][len(self._base) :].split("/")
        return not _BULK.isdisjoint(folders), folders, name

    def nothing(self) -> str:
        rules = (each / name for each in (self._here.root, self._start) for name in (".gitignore", ".ignore"))
        if self._is_folder and any(map(os.path.exists, rules)):
            return "No matches outside ignored files. To search an ignored file or folder, give it as path."
        return "No matches."


def _names(output: IO[bytes]) -> Iterator[_Result]:
    rest = b""
    while data := os.read(output.fileno(), _PIECE):
        *names, rest = (rest + data).split(b"\0")
        yield from ((os.fsdecode(name[2:]), "") for name in names)


def _matches(output: IO[bytes]) -> Iterator[_Result]:
    """Parses ripgrep's matches. A line may be of any length, so only the part around its match is kept."""
    head = b""
    while piece := output.readline(_PIECE):
        name, found, rest = (head + piece).partition(b"\0")
        # A line with no NUL is a remark on a binary file, or the start of a name that holds a line break.
        head = b"" if found or b"binary file" in name else name
        with suppress(ValueError):
            number, column, text = rest.split(b":", 2)
            position, cut = int(column) - 1, False
            while not piece.endswith(b"\n") and (piece := output.readline(_PIECE)):
                if (spare := min(position, len(text)) - 4 * _EXCERPT) > 0:
                    text, position, cut = text[spare:], position - spare, True
                text += piece if len(text) < position + 8 * _EXCERPT else b""
            yield os.fsdecode(name[2:]), f":{int(number)}:{_excerpt(text, position, cut=cut)}"


def _excerpt(text: bytes, column: int, *, cut: bool) -> str:
    line = text.removesuffix(b"\n").removesuffix(b"\r").decode(errors="replace")
    position = len(text[:column].decode(errors="replace"))
    start = max(0, min(position - _EXCERPT // 3, len(line) - _EXCERPT))
    end = start + _EXCERPT
    return f"{'…' if start or cut else ''}{line[start:end]}{'…' if end < len(line) else ''}"
