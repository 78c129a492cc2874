"""Ignore files, with git's rules.

pathspec tries each pattern on each file, which costs many times what the search does. Here the patterns of a
file become a few expressions.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from core.files.workspace import open_in

NAMES = (".gitignore", ".ignore")
"""A later one overrules an earlier one."""
_BYTES = 1_000_000
_TOKEN = re.compile(r"(?<![^/])\*\*+(?:/|\Z)|\*+|\[[!^]?+\]?+[^\]]*\]|\\.|.", re.DOTALL)

_Test = Callable[..., object]


@dataclass(frozen=True, slots=True)
class Rules:
    """Neighbouring patterns of one file that all ignore, or all bring back."""

    base: str
    """The folder of the file, relative to the workspace: empty, or ending in a slash."""
    ignores: bool
    by_name: _Test
    by_path: _Test | None


def read(folder: int, base: str, name: str) -> list[Rules]:
    """The rules of an ignore file in this folder, the strongest first."""
    try:
        with open_in(folder, name, "rb") as file:
            text = file.read(_BYTES).decode("utf-8-sig", "surrogateescape")
    except OSError:
        return []
    lines = [_trimmed(line) for line in text.split("\n") if not line.startswith("#")]
    runs = groupby(filter(None, lines), lambda line: not line.startswith("!"))
    return [_rules(base, ignores, [line.removeprefix("!") for line in run]) for ignores, run in runs][::-1]


def is_ignored(rules: list[Rules], folder: str, name: str) -> bool:
    """`name` ends in a slash if it is a folder's."""
    for each in rules:
        if each.by_name(name) or (each.by_path and each.by_path(folder + name, len(each.base))):
            return each.ignores
    return False


def _trimmed(line: str) -> str:
    line = line.removesuffix("\r")
    bare = line.rstrip(" ")
    return line[: len(bare) + 1] if bare.endswith("\\") else bare


def _rules(base: str, ignores: bool, patterns: list[str]) -> Rules:
    names, endings, paths = [], [], []
    for pattern in patterns:
        body = pattern.removesuffix("/")
        end = "/" if pattern.endswith("/") else "/?"
        with suppress(re.error):  # Git skips a malformed pattern too.
            if "/" in body:
                paths.append(_translate("/" + body.removeprefix("/")).removeprefix("/") + end)
            elif body.startswith("*"):
                endings.append(_translate(body.lstrip("*")) + end)
            else:
                names.append(_translate(body) + end)
    if endings:  # Most patterns start with a star, and one pass over the name serves them all.
        names.append(f"[^/]*(?:{'|'.join(endings)})")
    by_name, by_path = (re.compile("|".join(each) or "(?!)", re.DOTALL).fullmatch for each in (names, paths))
    return Rules(base, ignores, by_name, by_path if paths else None)


def _translate(pattern: str) -> str:
    parts = []
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if text.startswith("**") and text.endswith("/"):
            parts.append("(?:[^/]+/)*")
        elif text.startswith("**") and pattern.endswith(f"/{text}") and token.end() == len(pattern):
            parts.append(".+")
        elif text[0] in "*?":
            parts.append("[^/]" if text == "?" else "[^/]*")
        elif text[0] == "[":
            members = re.sub(r"[\[&~|]", r"\\\g<0>", re.sub("^!", "^", text[1:]))
            parts.append(re.compile(f"(?!/)[{members}").pattern)
        else:
            parts.append(re.escape(text[-1]))
    # The slash that marks a folder is no part of its name, so a star may not match the nothing after it.
    return "".join(parts) + ("(?<!/)" if pattern.endswith(("*", "/")) else "")
