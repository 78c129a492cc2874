"""Reads and renews the OAuth grants in a login. A grant is a JSON object that holds a refresh token."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

_Place = tuple[str, ...]
_TOKEN = re.compile(r"(access|refresh|id(?=.))_?(?:token)?", re.IGNORECASE)
_EXPIRY = re.compile(r"expir(?:es|y)_?(?:at|date)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Renewal:
    """At the time `at`, a provider gave this answer for the refresh token `spent`."""

    spent: str = field(repr=False)
    answer: Mapping[str, Any] = field(repr=False)
    at: float

    @property
    def successor(self) -> str:
        return self._token("refresh") or self.spent

    def applied_to(self, login: str) -> str:
        """Returns the login with the new tokens. In an unknown format, only the refresh token changes."""
        whole = _parsed(login)
        if not (grants := [each for _, each in _grants(whole) if self.spent in each.values()]):
            return login.replace(self.spent, self.successor) if len(self.spent) >= 16 else login
        for grant in grants:
            renewed = {name: new for name in grant if (new := self._token(_kind(name)))}
            grant |= renewed
            if "access" in map(_kind, renewed):
                grant |= {name: self._expiry(old) for name, old in grant.items() if _EXPIRY.fullmatch(name)}
        if "last_refresh" in whole:  # Codex goes by this.
            whole["last_refresh"] = _written(self.at)
        return json.dumps(whole, indent=2)

    def _token(self, kind: str) -> str:
        return token if kind and isinstance(token := self.answer.get(f"{kind}_token"), str) else ""

    def _expiry(self, old: object) -> object:
        """Returns the new expiry in the old one's form. If that is unclear, it stays, and costs a refresh."""
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            end = self.at + float(self.answer["expires_in"])
            match old:
                case str() if datetime.fromisoformat(old):
                    return _written(end)
                case int() | float() if old > 1e9:
                    return int(end * 1000 if old > 1e11 else end)
        return old


def tokens_in(login: str) -> dict[_Place, str]:
    """Returns the tokens of a login's grants, by their places."""
    return {
        (*place, name): value
        for place, grant in _grants(_parsed(login))
        for name, value in grant.items()
        if _kind(name) and value and isinstance(value, str)
    }


def _parsed(login: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(login)
    return None


def _grants(value: object, place: _Place = ()) -> Iterator[tuple[_Place, dict[str, Any]]]:
    if isinstance(value, dict):
        if "refresh" in map(_kind, value):
            yield place, value
        for name, inner in value.items():
            yield from _grants(inner, (*place, name))


def _kind(name: str) -> str:
    return found[1].lower() if (found := _TOKEN.fullmatch(name)) else ""


def _written(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
