"""The kinds of value that settings hold, read as people really type them.

No error here repeats its input, which may be a secret pasted into the wrong place.
"""

import json
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from adapters.accounts import NOT_AN_ID, rules_of
from adapters.values import Url, secret_like, without_route
from core.support import proxies

T = TypeVar("T")

_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'|“([^”]*)”|‘([^’]*)’""")
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"  # Text copied from a chat or web page picks these up.


def tidy(value: Any) -> Any:
    """Strip the spaces and quotes around a text. Any other value stays as it is."""
    if not isinstance(value, str):
        return value
    text = value.strip().strip(_INVISIBLE).strip()
    quoted = _QUOTED.fullmatch(text)
    return text[1:-1].strip() if quoted else text


def spelt(name: str, names: Iterable[str]) -> str:
    """Return the one of `names` that differs from `name` only in case and punctuation, else `name`."""
    wanted = _letters(name)
    return next((known for known in names if _letters(known) == wanted), name)


@lru_cache(maxsize=512)
def _letters(text: str) -> str:
    return re.sub(r"[-_\s]", "", text).lower()


def from_json(value: Any) -> Any:
    """Parses a text as JSON, since that is how a variable holds a table, and may hold a list."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError("Should be a table or list, which a variable holds as valid JSON") from None


def _split(value: Any) -> Any:
    if isinstance(value, str):
        value = from_json(value) if value.startswith("[") else re.split(r"[,;，；、\n]", value)
    return [item for item in map(tidy, value) if item != ""] if isinstance(value, list) else value


def _whole(value: Any) -> Any:
    # To much of the world 100.000 is a hundred thousand, so it must not pass for a hundred.
    if isinstance(value, bool | float) or (isinstance(value, str) and re.search("[.,]", value)):
        raise ValueError("Should be a whole number, with no point or comma")
    return value


def _path(path: Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()


def _proxy(secret: SecretStr) -> SecretStr:
    return SecretStr(proxies.normalised(secret.get_secret_value()))


def _account(value: object) -> str:
    """Checks an account's name, and returns its canonical spelling.

    Only the platform's name is ours to read. The id is opaque, and its platform spells it.
    """
    text = re.sub(r"\s*[:：]\s*", ":", str(value))
    if text.startswith("@"):
        raise ValueError(NOT_AN_ID)
    if text.isdecimal():
        raise ValueError("Should name its platform before the id, as in telegram:123 or discord:456")
    match = re.fullmatch(r"([A-Za-z]+):(\S+)", text)
    if not match or not text.isprintable():
        raise ValueError("Should be like telegram:123 or discord:456, with commas between accounts")
    platform, user = match[1].lower(), match[2]
    rules = rules_of(platform)
    return f"{platform}:{rules.canonical(user) if rules else user}"


def _grantee(value: object) -> str:
    return "users" if str(value).lower() == "users" else _account(value)


def _host(text: str) -> str:
    return (urlsplit(text).hostname or text) if "://" in text else text.lower()


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = available_timezones()
        name = spelt(name, zones)
        if name not in zones:
            raise ValueError("Should be an IANA time zone, such as Europe/Paris or Asia/Shanghai") from None
    return name


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


def _variables(table: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in table):
        raise ValueError("A variable's name should be letters, digits and _, and not start with a digit")
    if any("\0" in value for value in table.values()):
        raise ValueError("A variable can't hold a NUL character")
    return table


def _level(value: object) -> str:
    name = str(value).upper()
    return "WARNING" if name == "WARN" else name


Commas = Annotated[list[T], BeforeValidator(_split)]
Keyed = Annotated[dict[str, T], BeforeValidator(from_json)]
Lower = Annotated[T, BeforeValidator(lambda value: str(value).lower())]
AsText = Annotated[T, BeforeValidator(_as_text)]
Level = Annotated[T, BeforeValidator(_level)]

Whole = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_whole)]
Amount = Annotated[float, Field(ge=0, le=1e9)]
Span = Annotated[float, Field(gt=0, le=1e9)]
Folder = Annotated[Path, AfterValidator(_path)]
HostName = Annotated[str, AfterValidator(_host)]
Timezone = Annotated[str, AfterValidator(_timezone)]
AccountName = Annotated[str, BeforeValidator(_account)]
Grantee = Annotated[str, BeforeValidator(_grantee)]
Variables = Annotated[Keyed[AsText[str]], AfterValidator(_variables)]

ModelUrl = Annotated[Url, without_route("/chat/completions")]
SearchUrl = Annotated[Url, without_route("/search")]
Proxy = Annotated[SecretStr, AfterValidator(_proxy)]

Key = Annotated[SecretStr, secret_like(r"(?:bearer\s+)?([!-~]+)", "the key alone, in ASCII with no spaces")]
