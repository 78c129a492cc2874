"""Finds the tokens in a variable, a login or a settings file, whatever its format."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache

Span = tuple[int, int]

PUBLIC_NAME = r"(?i)(?<![a-z])(?:public|publishable|anon)[_ -]?(?:api[_-]?)?key"
"""A key of this name is made to be shipped in a project's own files."""
_CERTAIN = {"apikey", "secret", "password", "passwd", "pass", "pat", "authorization"}
_LIKELY = {"key", "token", "auth", "credential", "credentials", "access", "refresh", "cookie"}
"""Settings and code also give these names to harmless values."""
_NAME = re.compile(
    r"""(?<![\w-])(?:((?i:public )?[\w-]{1,80}+)\\?["']?[ ]{0,9}[:=]|(--[\w-]{1,80}+)(?:["'],|[ ]))"""
)
_VALUE = re.compile(
    r"""\s{0,99}\\?["'](?:(?:bearer|basic|token)\s)?([^\s"'\\]{1,8192}+)(?!\s)"""
    r"""|[ \t]{0,99}(?:(?:bearer|basic|token)[^\S\r\n])?([^\s"'\\,;&`<>(){}\[\]]{1,8192}+)(?![(\[])""",
    re.IGNORECASE,
)
_REFERENCE = re.compile(
    r"[$<{].*|%\w+%|[~.]{1,2}/.*|\w+://.*|[\d.]{1,12}|[A-Z]+(_[A-Z\d]+)+|\d{4}-\d\d-\d\dT.*"
)
"""Such a value names a variable, a file or an address, or is a number or a time."""
_CODE = re.compile(r"[ \t]+[A-Za-z_]+!?|[ \t]*[A-Za-z_]+(\??\.[A-Za-z_]\w{0,39})+!?")
"""Without quotes, such a value is a name in a program, as in `API_KEY = process.env.API_KEY`."""
_OPTION = re.compile(r"[a-z]+([_-][a-z]+)+|~/.*")
_SHAPED = re.compile(
    r"\b((?:gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|pypi-|AKIA|AIza)[\w-]{16,})"
    r"|(?i:\bbearer\s)([\w.~+/=-]{16,})"
    r"|://(?P<user>[\w.%+-]{0,64}):(?!(?P=user)@)(?P<password>[^\s/@${<][^\s/@{<]{0,4096})@"
    r"|(?:/bot\d{5,20}:|hooks\.slack\.com/\w+/\w+/\w+/|/api/webhooks/\d+/)([\w-]{16,})"
)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----(?:\s|\\n)+([A-Za-z\d+/=\s\\]{60,16384}+)-----END")
_WORD = re.compile(r"(?<![\w.~+/=-])(?!//)[\w.~+/=-]{24,}")
_RANDOM = re.compile(r"\d.*[A-Za-z].*\d")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])|[a-z\d_.-]{0,20}[a-z\d]{32}")
_ID = re.compile(r"""(?:_id|Id|ID)["']?\s*[:=]\s*["']?$""")
_ALONE = re.compile(r"\ufeff?\s*([\w.~+/:-]{8,}=*)\s*")
_SHORTEST = 6


def in_text(text: str) -> list[Span]:
    """Returns the values that are named or shaped like tokens. Settings and code are judged this way."""
    return _apart([*_named(text, doubting=True), *_shaped(text)])


def in_file(text: str) -> list[Span]:
    """Judges a file that the operator has named, which may be nothing but a key."""
    is_key = (alone := _ALONE.fullmatch(text)) and len(alone[1]) >= 16 and re.search(r"\d", alone[1])
    return in_login(text) if is_key else in_text(text)


def in_login(text: str) -> list[Span]:
    """Returns all that may be a token, since a login holds little else. That may be the whole file."""
    if alone := _ALONE.fullmatch(text):
        return [alone.span(1)]
    words = (each for each in _WORD.finditer(text) if _OPAQUE.match(each[0][:200]))
    unnamed = (each.span() for each in words if not _ID.search(text, max(0, each.start() - 20), each.start()))
    return _apart([*_named(text, doubting=False), *_shaped(text), *unnamed])


def in_variable(name: str, value: str) -> list[Span]:
    """Returns the token that a variable is named for, or else those in a configuration that it holds."""
    word = re.fullmatch(r"(?i)\s*(?:(?:bearer|basic|token)\s)?([^\s{\[]\S{7,})\s*", value)
    if word and (kind := _kind(name)) and not ("://" in word[1] or word[1].isdigit() or _is_path(word[1])):
        return [word.span(1)] if kind == "certain" or not _OPTION.fullmatch(value) else in_text(value)
    return in_text(value)


def values(text: str, spans: list[Span]) -> set[str]:
    """Returns the tokens that can be masked in any text without garbling it."""
    return {text[start:end] for start, end in spans if end - start >= 16}


@lru_cache(maxsize=4096)
def _kind(name: str) -> str:
    """Returns `certain` or `likely` for a name that a token may have."""
    words = re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    if not words or re.search(PUBLIC_NAME, name):
        return ""
    is_variable = name.isupper() and not {"token", "secret", "key", "password"}.isdisjoint(words)
    is_compound = words[-2:] == ["api", "key"] or (words[-1] == "token" and len(words) > 1)
    is_compound |= words[-1].endswith(("password", "passwd")) or (words[-1] == "pwd" and name != "PWD")
    if words[-1] in _CERTAIN or is_compound or (is_variable and words[-1] in _LIKELY):
        return "certain"
    return "likely" if is_variable or words[-1] in _LIKELY else ""


def _named(text: str, *, doubting: bool) -> Iterator[Span]:
    for found in _NAME.finditer(text):
        kind = _kind(name := found[1] or found[2])
        if not (kind and (given := _VALUE.match(text, found.end()))):
            continue
        value = given[group := 1 if given[1] else 2]
        if len(value) < _SHORTEST or _REFERENCE.fullmatch(value) or _is_path(value):
            continue
        if doubting and _CODE.fullmatch(given[0]) and not _RANDOM.search(value[:64]):
            continue
        is_in_connection_string = text.endswith(";", 0, found.start()) and found[0].endswith("=")
        is_literal = bool(given[1]) or name.isupper() or is_in_connection_string
        is_long = len(value) >= 16 and (not doubting or _RANDOM.search(value[:64]))
        if is_long or (kind == "certain" and is_literal):
            yield given.span(group)


def _shaped(text: str) -> Iterator[Span]:
    yield from (found.span(1) for found in _PRIVATE_KEY.finditer(text))
    for found in _SHAPED.finditer(text):
        if found["password"] or _RANDOM.search(found[0][:64]):
            yield found.span(found.lastindex or 0)


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)


def _apart(spans: list[Span]) -> list[Span]:
    """Sorts the spans, and joins those that overlap."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
