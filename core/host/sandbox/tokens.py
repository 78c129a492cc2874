"""Finds the tokens in a login, a settings file or a script, whatever its format."""

import re

_GIVEN = re.compile(
    rb"""(?:(?:token|key|secret|password|access|refresh)["']?[ ]{0,9}[:=]\s{0,9}["']?|bearer[ ]"""
    rb"""|://[\w.-]{1,64}:(?=[^\s/@]{16,4096}@))(\w[\w.~+/=-]{15,}+)(?!\()""",
    re.IGNORECASE,
)
PUBLIC_NAME = r"(?i)(?<![a-z])(?:public|publishable|anon)[_ -]?(?:api[_-]?)?key"
"""A key of this name is made to be shipped in a project's own files."""
_PUBLIC = re.compile(PUBLIC_NAME.encode())
_KNOWN = re.compile(rb"\b((?:gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|pypi-|AKIA|AIza)[\w-]{16,})")
_ALONE = re.compile(rb"\s*([\w.~+/=-]{16,})\s*")
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY-----\s+[\w+/]{40}")
_RANDOM = re.compile(rb"\d.*[A-Za-z].*\d")


def in_login(data: bytes) -> set[str]:
    """Returns each value that is named like a token, or the whole file if it is one word."""
    alone = [whole[1]] if (whole := _ALONE.fullmatch(data)) else []
    given = _GIVEN.findall(_PUBLIC.sub(b"public", data))
    return {each.decode() for each in (*given, *_KNOWN.findall(data), *alone)}


def in_text(data: bytes) -> set[str]:
    """Returns only values that mix digits and letters, since code also assigns names to such keys."""
    return {each for each in in_login(data) if _RANDOM.search(each[:64].encode())}


def holds_token(text: bytes) -> bool:
    return bool(_PRIVATE_KEY.search(text)) or bool(in_text(text))
