"""Keeps on disk what had to be acknowledged before its turn came, so that a crash doesn't lose it."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from adapters.contract import Host
from adapters.slack.api import Json


@dataclass(frozen=True, slots=True)
class Heard:
    """What is needed of an envelope. It holds none of Slack's tokens or response addresses."""

    kind: Literal["message", "command", "press"]
    chat: str
    content: Json
    text: str | None = None
    """This was typed into a press's modal."""


_NAME = "waiting"
_STORED = TypeAdapter(dict[str, Heard])


class WaitingEvents:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._kept: dict[str, Heard] = {}

    async def load(self) -> dict[str, Heard]:
        """Returns what the last run left, in order, by the id of its envelope."""
        self._kept = _STORED.validate_python(json.loads(await self._host.recall(_NAME) or "{}"))
        return dict(self._kept)

    async def keep(self, envelope: str, heard: Heard) -> None:
        self._kept[envelope] = heard
        await self._save()

    async def forget(self, envelope: str) -> None:
        if self._kept.pop(envelope, None):
            await self._save()

    async def _save(self) -> None:
        """Stores what waits. Pydantic's own JSON would refuse a text that holds half an emoji."""
        await self._host.remember(_NAME, json.dumps(_STORED.dump_python(self._kept)))
