"""What is swapped in an outside agent's requests and in their answers. A keeper has one `Swapper`.

A secret goes only where a service expects a login, since anything else may be stored or repeated. A token
that an answer brings gets a stand-in too.
"""

import base64
import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from core.host.addresses import Endpoint, is_loopback
from core.host.git_layout import real_path
from core.host.keys import tokens
from core.host.keys.grants import Renewal
from core.host.keys.logins import Login
from core.host.keys.stand_ins import StandIns
from core.host.locks import locked_folder
from core.host.policy import Keys, Origin

_EVERY_SECONDS = 0.2
_PARTING_SECONDS = 30
_LINGERING_SECONDS = 3600
_LOGIN_HEADER = re.compile(
    r"(?!.*-meta-).*(authorization|auth|(api|access|auth|functions|subscription|virtual)[-_]?key|token|secret)"
)
_TOKEN_PATH = re.compile(r"(/[\w.-]+)*/(access_)?token/?")
_ISSUED = re.compile(r"((access|refresh|id)_?)?token|(raw|api)_?key|secret", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Refresh:
    """An OAuth request that trades a refresh token for new tokens."""

    body: bytes
    token: str


class Swapper:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self._stand_ins = StandIns(keys.real)
        self._logins = [Login(each, self._stand_ins) for each in keys.logins]
        self._refreshing, self._saving, self._over = threading.Lock(), threading.RLock(), threading.Event()

    def keep_in_step(self) -> None:
        while self._logins and not self._over.wait(_EVERY_SECONDS):
            self.catch_up()

    def catch_up(self) -> None:
        """Saves what a refresh has brought, and passes on what has changed at the operator's desk."""
        with self._saving:
            for login in self._logins:
                # What fails is tried again, since a disk may have been full.
                with suppress(OSError):
                    login.save()
                with suppress(OSError):
                    if not self._over.is_set():
                        login.pass_on()

    def close(self) -> None:
        """Leaves the home to the agent's next process, and waits a little for a refresh that is under way."""
        with self._saving:
            self._over.set()
        if self._refreshing.acquire(timeout=_PARTING_SECONDS):
            self._refreshing.release()

    def linger(self) -> None:
        """Returns once the last refresh is saved, since its answer holds the only token that still works."""
        deadline = time.monotonic() + _LINGERING_SECONDS
        self._refreshing.acquire(timeout=_LINGERING_SECONDS)
        while any(each.is_at_stake for each in self._logins) and time.monotonic() < deadline:
            time.sleep(_EVERY_SECONDS)
            self.catch_up()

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

    def path(self, host: str, path: str) -> str:
        """Returns a request's path for the service. It has a key only where the operator wrote one."""
        for address in self.keys.addresses:
            if (host + path).startswith(address):
                return self._stand_ins.redeem(address).removeprefix(host) + (host + path)[len(address) :]
        return path

    def may_refresh(self, method: str, path: str) -> bool:
        return method == "POST" and bool(_TOKEN_PATH.fullmatch(path))

    @contextmanager
    def refreshing(self, body: bytes) -> Iterator[Refresh | None]:
        """Yields the request for the service, if the body asks to refresh with a stand-in.

        Agents that share a login take turns, since a provider may revoke it if a refresh token comes twice.
        """
        with ExitStack() as held:
            if self._redeemed(body):
                held.enter_context(self._refreshing)
                for folder in sorted({real_path(each.desk).parent for each in self.keys.logins}):
                    with suppress(OSError):
                        held.enter_context(locked_folder(folder))
                self.catch_up()
            yield self._redeemed(body)

    def _redeemed(self, body: bytes) -> Refresh | None:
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
            self._renew(Renewal(refresh.token, fields, time.time()))
        return self.conceal(json.dumps(fields | given).encode() if given else body)

    def _renew(self, renewal: Renewal) -> None:
        with self._saving:
            for login in self._logins:
                login.renew(renewal)
            self.catch_up()


def _is_issued(name: str, value: object) -> bool:
    if not isinstance(value, str) or len(value) < 16:
        return False
    if name == "key" and tokens.in_login(f'"{value}"') == [(1, len(value) + 1)]:
        return True
    return bool(_ISSUED.fullmatch(name)) or tokens.in_text(value[:1000]) == [(0, len(value))]
