"""The files under a folder, in a fixed order, reached without following any link."""

import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from core.files.search import globs, ignores
from core.files.search.ignores import Rules, is_ignored
from core.files.workspace import explained, open_folder, resolve
from core.support.errors import ToolError

# These are searched last, so that they don't crowd out the project's own files.
_BULK = frozenset({"node_modules", ".venv", "venv", "__pycache__", ".mypy_cache", ".tox", "target"})

Listing = tuple[int, str, list[str]]
"""A folder's descriptor, its path within the workspace (empty, or ending in a slash), and files in it."""


class Walk:
    """Gives a listing for each folder. Its descriptor is open until the next is asked for."""

    def __init__(self, workspace: Path, path: str, glob: str | None) -> None:
        self._workspace = workspace
        self._path = path
        self._root = resolve(workspace, path)
        self._base = "".join(f"{part}/" for part in self._root.relative_to(workspace).parts)
        self._glob = glob
        self.ignored_some = False

    def __iter__(self) -> Iterator[Listing]:
        with explained(self._path):
            if not stat.S_ISDIR(self._root.lstat().st_mode):
                with open_folder(self._workspace, self._root.parent) as folder:
                    yield folder, self._base.removesuffix(f"{self._root.name}/"), [self._root.name]
                return
            inherited = self._inherited()
        wanted = self._wanted()
        for folder, base, names in self._listings(inherited):
            start = len(self._base)
            yield folder, base, [name for name in names if wanted(base + name, start)] if wanted else names

    def _wanted(self) -> Callable[[str, int], object] | None:
        if not (glob := (self._glob or "").strip()):
            return None
        if glob.startswith(f"{self._root}/"):
            glob = "." + glob.removeprefix(str(self._root))
        if glob.startswith(("/", "../", "~/")):
            raise ToolError(f"{glob} leads outside {self._base or 'the workspace'}. Give a relative pattern.")
        try:
            return re.compile(globs.translate(glob)).fullmatch
        except (re.error, RecursionError) as error:
            raise ToolError(f"{glob} is not a valid pattern ({error}). Escape literals with \\.") from None

    def _inherited(self) -> list[Rules] | None:
        """The rules from above the root. None if they ignore it: whoever asks for it wants all of it."""
        rules: list[Rules] = []
        base = ""
        for part in self._base.split("/")[:-1]:
            with open_folder(self._workspace, self._workspace / base) as folder:
                for name in ignores.NAMES:
                    rules = ignores.read(folder, base, name) + rules
            if is_ignored(rules, base, f"{part}/"):
                return None
            base += f"{part}/"
        return rules

    def _listings(self, inherited: list[Rules] | None) -> Iterator[Listing]:
        waiting = deque([(self._base, inherited)])
        while waiting:
            base, rules = waiting.popleft()
            with suppress(OSError), open_folder(self._workspace, self._workspace / base) as folder:
                names, rules = self._entries(folder, base, rules)
                for name in reversed([name for name in names if name[-1] == "/"]):
                    (waiting.append if name[:-1] in _BULK else waiting.appendleft)((base + name, rules))
                yield folder, base, [name for name in names if name[-1] != "/"]

    def _entries(
        self, folder: int, base: str, rules: list[Rules] | None
    ) -> tuple[list[str], list[Rules] | None]:
        """The names that aren't ignored, with a slash after each folder's, and the rules that hold here."""
        with os.scandir(folder) as entries:
            names = [f"{each.name}/" if each.is_dir(follow_symlinks=False) else each.name for each in entries]
        if ".git/" in names:
            names.remove(".git/")
        for name in ignores.NAMES:
            if rules is not None and name in names:
                rules = ignores.read(folder, base, name) + rules
        kept = [name for name in names if not is_ignored(rules, base, name)] if rules else names
        self.ignored_some |= len(kept) < len(names)
        return sorted(kept), rules
