"""The configured forges. Their clients are loaded when a remote is first looked up."""

from typing import TYPE_CHECKING

import httpx

from core.support.clock import Clock
from gateway.settings import Settings

if TYPE_CHECKING:
    from core.forges.forge import Forge


class Forges:
    def __init__(self, settings: Settings, http: httpx.AsyncClient, clock: Clock) -> None:
        self._settings, self._http, self._clock = settings, http, clock
        self._clients: dict[tuple[str, str, str], Forge] = {}

    def locate(self, remote: str) -> "tuple[Forge, str] | None":
        """Returns the forge and repository of a remote, if its forge is set up.

        A client lasts as long as its settings do, since it remembers the forge's rate limit.
        """
        from core.forges import kinds

        entries = self._settings.forges.values()
        wanted = [(each.kind, each.url, each.token.get_secret_value()) for each in entries]
        self._clients = {
            key: self._clients.get(key) or kinds.connect(*key, self._http, self._clock) for key in wanted
        }
        return kinds.locate(self._clients.values(), remote)
