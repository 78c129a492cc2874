"""A workspace's `AGENTS.md` or `CLAUDE.md`, with the files that it includes as `@path`."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from core.host.errors import ToolError
from core.host.files.access import explained, open_inside
from core.host.files.form import opened

FILES = ("AGENTS.md", "CLAUDE.md")
_BYTES = 32_000
_MOST_MENTIONS = 100
_DEPTH = 5
_MENTION = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`|(?<![^\s(*])@((?:\\ |[^\s`])+)", re.S | re.M)


class NotText(ToolError):
    pass


def text_of(root: Path, path: str, limit: int) -> str:
    with open_inside(root, path) as file, explained(path):
        data = file.read(limit + 1)
    try:
        text = re.sub("\r\n?", "\n", opened(data[:limit], whole=len(data) <= limit)[0])
    except UnicodeError:
        raise NotText("It is not UTF-8 text: its encoding is another. Save it as UTF-8.") from None
    return f"{text}\n[Cut at {limit:,} bytes. The rest is in {path}.]" if len(data) > limit else text


class Instructions:
    def __init__(self, root: Path, watch: Callable[[str], None]) -> None:
        """Prepares to read a workspace's instructions.

        `watch` is given each file that is looked for, before it is read.
        """
        self.problems: list[str] = []
        self._root, self._watch = root, watch
        self._room = _BYTES
        self._seen: set[str] = set()

    def read(self) -> tuple[str, str]:
        """Returns the text, and the name of the file that it began in."""
        for name in FILES:
            with suppress(ToolError):
                return self._with_includes(name, 0), name
        return "", ""

    def _with_includes(self, path: str, depth: int) -> str:
        self._seen.add(path)
        self._watch(f"{self._root}/{path}")
        try:
            text = text_of(self._root, path, max(0, self._room)).strip()
        except NotText as error:
            self.problems.append(f"{path}: {error}")
            return f"[{path} was not loaded, so tell the user. {error}]"
        self._room -= len(text.encode(errors="replace"))
        parts = [text]
        for mention in filter(None, (each[2] for each in _MENTION.finditer(text))):
            name = mention.replace("\\ ", " ").rstrip(".,;:!?)*。，")
            target = os.path.normpath(os.path.join(os.path.dirname(path), name))
            if target in self._seen or target.startswith(("/", "../", "~")):
                continue
            if depth == _DEPTH or len(self._seen) > _MOST_MENTIONS:
                parts.append(f"[From @{name} on, no more files are included. Read those that you need.]")
                break
            with suppress(ToolError):  # What names no file in the workspace may be a person or a package.
                parts.append(f"From {target}:\n{self._with_includes(target, depth + 1)}")
        return "\n\n".join(parts)
