"""What is swapped in an outside agent's requests and in their answers. A keeper has one `Swapper`.

A secret goes only where a service expects a login, since anything else may be stored or repeated. A token
that an answer brings gets a stand-in too.
"""

import base64
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from core.host.addresses import Endpoint, is_loopback
from core.host.keys import tokens
from core.host.keys.logins import Login
from core.host.keys.stand_ins import StandIns
from core.host.policy import Keys, Origin

_EVERY_SECONDS = 0.2
_PARTING_SECONDS = 30
_LOGIN_HEADER = re.compile(r"(?!.*-meta-).*(authorization|auth|(api|subscription)[-_]?key|token|secret)")
_TOKEN_PATH = re.compile(r"(/[\w.-]+)*/(access_)?token")
_ISSUED = ("access_token", "refresh_token", "id_token", "token", "raw_key", "api_key", "key", "secret")


@dataclass(frozen=True, slots=True)
class Refresh:
    """An OAuth request that trades a refresh token for new tokens."""

    body: bytes
    token: str


class Swapper:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.refreshing = threading.Lock()
        """This is held until a refresh is saved, since its answer holds the only token that still works."""
        self._stand_ins = StandIns(keys.real)
        self._logins = [Login(each, self._stand_ins) for each in keys.logins]
        self._saving, self._over = threading.Lock(), threading.Event()

    def keep_in_step(self) -> None:
        while self._logins and not self._over.wait(_EVERY_SECONDS):
            self._save()

    def close(self) -> None:
        self.refreshing.acquire(timeout=_PARTING_SECONDS)
        self._over.set()
        self._save()

    def origins_at(self, target: Endpoint) -> list[Origin]:
        """Returns the agent's own origins that a connection leads to. All names of the loopback are one."""
        return [
            each
            for each in self.keys.origins
            if each.port == target.port
            and (each.host == target.host or (is_loopback(each.host) and is_loopback(target.host)))
        ]

    def header(self, name: str, value: str) -> str:
        """Returns a header's value for the service."""
        if not _LOGIN_HEADER.fullmatch(name.lower()):
            return value
        scheme, _, encoded = value.partition(" ")
        with suppress(ValueError):
            if scheme.lower() == "basic":
                pair = base64.b64decode(encoded, validate=True).decode()
                if (real := self._stand_ins.redeem(pair)) != pair:
                    self._stand_ins.for_token(encoded := base64.b64encode(real.encode()).decode())
                    return f"{scheme} {encoded}"
        return self._stand_ins.redeem(value)

    def may_refresh(self, method: str, path: str) -> bool:
        return method == "POST" and bool(_TOKEN_PATH.fullmatch(path))

    def refresh(self, body: bytes) -> Refresh | None:
        """Returns the request for the service, if the body asks to refresh with a stand-in."""
        with suppress(ValueError, RecursionError):
            is_json = (text := body.decode()).lstrip().startswith("{")
            match fields := json.loads(text) if is_json else dict(parse_qsl(text)):
                case {"grant_type": "refresh_token", "refresh_token": str(given)}:
                    for name in fields.keys() & {"refresh_token", "client_secret"}:
                        fields[name] = self._stand_ins.redeem(str(fields[name]))
                    if (token := fields["refresh_token"]) != given:
                        return Refresh((json.dumps if is_json else urlencode)(fields).encode(), token)
        return None

    def conceal(self, data: bytes) -> bytes:
        return self._stand_ins.conceal(data.decode("latin-1")).encode("latin-1")

    def answer(self, body: bytes, refresh: Refresh | None) -> bytes | None:
        """Returns an answer's body for the agent, or None if it is no JSON object."""
        try:
            fields = {**json.loads(body)}
        except (ValueError, TypeError, RecursionError):
            return None
        issued = {name: value for name, value in fields.items() if _is_issued(name, value)}
        given = {name: self._stand_ins.for_token(token) for name, token in issued.items()}
        if refresh and issued:
            successor = issued.get("refresh_token", refresh.token)
            with self._saving:
                for login in self._logins:
                    login.refreshed(refresh.token, successor, {given[name]: issued[name] for name in issued})
            self._save()
        return self.conceal(json.dumps(fields | given).encode() if given else body)

    def _save(self) -> None:
        with self._saving:
            for login in self._logins:
                with suppress(OSError):  # It is tried again, since the disk may have been full.
                    login.keep_in_step()


def _is_issued(name: str, value: object) -> bool:
    if not isinstance(value, str) or len(value) < 16:
        return False
    whole = [(0, len(value))]
    is_named = name in _ISSUED and (name != "key" or tokens.in_login(f'"{value}"') == [(1, len(value) + 1)])
    return is_named or tokens.in_text(value[:1000]) == whole
