"""Reads from a call which files it plainly writes.

A snapshot can't say who changed a file. Any other may have been saved by a person meanwhile, so Restore asks
before it takes that one. A miss here thus costs a question, and no more.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from core.store.checkpoints import Claim

_MOST_CHARACTERS, _MOST_PATHS = 10_000, 200
_MARKS = "();<>|&\n"
_HERE_DOCUMENT = re.compile(r"""(?s)(?<!<)<<-? *['"]?(\w+)['"]?([^\n]*+).*?(?:\n\t*\1(?=\n)|\Z)""")
_WRITING = ("tee", "touch", "truncate")
_IN_PLACE = re.compile(r"-[a-zE]{0,3}i.*|--in-place.*")
_COPYING = ("cp", "install", "ln", "mv")


def of_call(tool: str, arguments: str) -> Claim:
    with suppress(ValueError, RecursionError):
        match tool, json.loads(arguments):
            case "write" | "edit", {"file_path": str(path)}:
                return of_files([path], complete=True)
            case "bash", {"command": str(command), **others}:
                return of_command(command, str(others.get("workdir") or ""))
    return Claim()


def of_files(paths: list[str], *, complete: bool = False) -> Claim:
    plain = (posixpath.normpath(each) for each in paths if each.isprintable() and 0 < len(each) < 1000)
    return Claim(tuple(sorted(set(plain))[:_MOST_PATHS]), complete)


def of_command(command: str, folder: str = "") -> Claim:
    paths: list[str] = []
    for words, redirected in _simple_commands(_HERE_DOCUMENT.sub(r"\2", command)[:_MOST_CHARACTERS]):
        program, *arguments = words or [""]
        operands = [each for each in arguments if not each.startswith("-")]
        written = redirected
        if program in _WRITING or (program in ("sed", "perl") and any(map(_IN_PLACE.fullmatch, arguments))):
            written += operands
        elif program in _COPYING and operands:
            *sources, target = operands
            written += [target, *(f"{target}/{posixpath.basename(each)}" for each in sources)]
        paths += [posixpath.join(folder, each) for each in written]
        if program == "cd":
            folder = posixpath.join(folder, operands[0] if operands else "~")
    return of_files(paths)


def _simple_commands(command: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yields each command's words, and the files that its output goes to."""
    lexer = shlex.shlex(f"{command}\n", posix=True, punctuation_chars=_MARKS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words: list[str] = []
    redirected: list[str] = []
    with suppress(ValueError):  # A quote is not closed.
        for token in lexer:
            if not token or token.strip(_MARKS):
                words += [token] * bool(words or token not in ("{", "do", "then", "else"))
            elif token.endswith((">", ">|", "<", ">&")):
                target = next(lexer, "")
                redirected += [target] * token.endswith((">", ">|"))
                words = words[:-1] if words[-1:] == ["2"] else words
            else:
                yield words, redirected
                words, redirected = [], []
