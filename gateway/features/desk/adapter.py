"""The adapter contract for the desk. Each message goes to every terminal that is attached as its owner."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from adapters.contract import (
    Attachment,
    Capabilities,
    Forbidden,
    Host,
    Outgoing,
    Part,
    Place,
    Pressed,
    Rejected,
    Unsupported,
)
from core.support.clock import LONG_AGO, Clock, Moment
from gateway.people.access import DESK

UNATTENDED_SECONDS = 300
"""When nothing has been typed for so long, nobody is taken to sit at the desk."""


def desk_of(account: str) -> Place:
    return Place(DESK, account, private=True)


class Screen(Protocol):
    """One attached terminal. `put` returns whether that has shown the message."""

    inbox: bool

    async def put(self, message_id: str, message: Outgoing, *, edited: bool) -> bool: ...

    async def remove(self, message_id: str) -> None: ...

    async def draft(self, number: int, body: Part | None) -> None: ...


@dataclass(eq=False)
class DeskAdapter:
    clock: Clock
    on_unattended: Callable[[Place, Outgoing], Awaitable[None]]
    screens: dict[Screen, Place] = field(default_factory=dict)
    typed_at: dict[Place, Moment] = field(default_factory=dict)
    toasts: dict[str, asyncio.Future[str]] = field(default_factory=dict)
    """The presses with these keys wait for their toasts."""

    name = DESK
    capabilities = Capabilities(drafts=True, upload_limit=2**31, download_limit=0)

    async def run(self, host: Host) -> None:
        """Does nothing, since terminals come and go, and each feeds the host by itself."""

    def split(self, markdown: str) -> list[Part]:
        return [Part(markdown)]

    async def send(self, place: Place, message: Outgoing) -> str:
        message_id = message.key or secrets.token_hex(10)
        if not await self._put(place, message_id, message, edited=False):
            raise Forbidden("no terminal is attached")
        if self.clock.now() - self.typed_at.get(place, LONG_AGO) > UNATTENDED_SECONDS:
            await self.on_unattended(place, message)
        return message_id

    async def edit(self, place: Place, message_id: str, message: Outgoing) -> None:
        if not await self._put(place, message_id, message, edited=True) and not message.quiet:
            raise Forbidden("no terminal is attached")

    async def delete(self, place: Place, message_id: str) -> None:
        await asyncio.gather(*(each.remove(message_id) for each in self._at(place)))

    async def preview(self, place: Place, draft: int, body: Part | None) -> None:
        await asyncio.gather(*(each.draft(draft, body) for each in self._at(place)))

    async def toast(self, press: Pressed, text: str) -> None:
        if (waiting := self.toasts.get(press.key)) and not waiting.done():
            waiting.set_result(text)

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        raise Rejected("the terminal takes no attachments; put the file in the workspace instead")

    async def open_thread(self, place: Place, title: str, key: str, message_id: str = "") -> Place:
        raise Unsupported("the terminal has no threads")

    async def close_thread(self, place: Place) -> None:
        """Does nothing, since the terminal has no threads to close."""

    async def open_dm(self, user: str) -> Place:
        raise Unsupported("the desk has no accounts of its own")

    async def is_member(self, place: Place, user: str) -> bool:
        return user == place.chat

    async def roles(self, server: str, user: str) -> tuple[str, ...]:
        return ()

    def link(self, place: Place, message_id: str = "") -> str | None:
        return None

    def _at(self, place: Place) -> list[Screen]:
        return [screen for screen, at in self.screens.items() if at == place]

    async def _put(self, place: Place, message_id: str, message: Outgoing, *, edited: bool) -> bool:
        shown = (each.put(message_id, message, edited=edited) for each in self._at(place))
        return any(await asyncio.gather(*shown))
