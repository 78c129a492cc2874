"""Matrix as an `Adapter`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from adapters.backoff import Backoff
from adapters.contract import (
    Attachment,
    BadToken,
    Capabilities,
    Forbidden,
    Gone,
    Host,
    Misconfigured,
    Outgoing,
    Part,
    Place,
    PlatformError,
    Pressed,
    Rate,
    RetryAfter,
)
from adapters.matrix import files
from adapters.matrix.api import Homeserver, field
from adapters.matrix.encryption import Encryption
from adapters.matrix.format import permalink, split
from adapters.matrix.identity import LOG_IN_AGAIN, Identity
from adapters.matrix.ids import NAME, EventId, person_of, place_of
from adapters.matrix.incoming import MatrixTranslator
from adapters.matrix.rooms import MEMBER, Rooms
from adapters.matrix.sending import Writer
from adapters.matrix.sync import Sync
from adapters.spec import Surroundings

SYNAPSE_RATES = (*(Rate(writes, 5 * (writes - 7)) for writes in range(8, 60)), Rate(60, 300))
"""Synapse takes ten events at once, and then one every five seconds. Two are left for joining rooms."""
FIRST_RETRY = 0.5
_LONGEST_RETRY = 15

_T = TypeVar("_T")


class MatrixAdapter:
    name = NAME

    def __init__(self, url: str, token: str, around: Surroundings, *, rate_limit: bool = True) -> None:
        self.capabilities = Capabilities(
            buttons=False,
            streaming=False,
            command_prefix="!",
            idempotent=True,
            idempotent_seconds=23 * 3600,  # Synapse keeps a transaction id for a day.
            upload_limit=files.SIZE_LIMIT,
            download_limit=files.SIZE_LIMIT,
            overall_rates=SYNAPSE_RATES if rate_limit else (),
            preview_rates=(Rate(1, 3),),
        )
        self._server, self._folder = Homeserver(url, token, around.proxy), around.state
        self._rooms: Rooms | None = None
        self._typing: set[str] = set()

    async def run(self, host: Host) -> None:
        self._host = host
        async with self._server:
            identity = await self._insist(lambda: Identity.of_token(self._server, self._folder))
            await self._insist(identity.require_keys)
            async with Encryption.opened(self._server, identity) as encryption:
                await self._insist(encryption.introduce)
                self._rooms = rooms = Rooms(self._server, host, identity.user)
                self._translator = translator = MatrixTranslator(
                    self._server, encryption, rooms, identity.user
                )
                self._writer = Writer(self._server, identity.user, rooms, encryption, translator)
                sync = Sync(self._server, host, identity.user, rooms, encryption, translator)
                await sync.load()
                while True:
                    await self._insist(sync.step)

    async def _insist(self, attempt: Callable[[], Awaitable[_T]]) -> _T:
        backoff = Backoff(FIRST_RETRY, _LONGEST_RETRY)
        while True:
            try:
                return await attempt()
            except BadToken as error:
                cause = f"Matrix at {self._server.address} rejected the token: {str(error).rstrip('.')}"
                raise Misconfigured(f"{cause}. {LOG_IN_AGAIN}.") from None
            except Misconfigured:
                raise
            except RetryAfter as throttle:
                await asyncio.sleep(throttle.seconds)
            except PlatformError as error:
                self._host.disconnected(str(error))
                await backoff.after(error)

    def split(self, markdown: str) -> list[Part]:
        return split(markdown)

    async def send(self, place: Place, message: Outgoing) -> str:
        sent = await self._writer.send(place, message)
        if place.key in self._typing:  # Unlike other platforms, Matrix doesn't end it when a message comes.
            self._typing.remove(place.key)
            with suppress(PlatformError):
                await self._writer.show_typing(place, on=False)
        return str(sent)

    async def edit(self, place: Place, message_id: str, message: Outgoing) -> None:
        await self._writer.edit(place, EventId.parse(message_id), message)

    async def delete(self, place: Place, message_id: str) -> None:
        await self._writer.delete(EventId.parse(message_id))

    async def preview(self, place: Place, draft: int, body: Part | None) -> None:
        self._typing.add(place.key)
        await self._writer.show_typing(place, on=True)

    async def toast(self, press: Pressed, text: str) -> None:
        """Does nothing, since without buttons no press waits, and the gateway answers in a message."""

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        event = await self._translator.fetch(EventId.parse(attachment.id))
        await files.download(self._server, field(event, "content"), target, limit)

    async def open_thread(self, place: Place, title: str, key: str, message_id: str = "") -> Place:
        return await self._writer.open_thread(place, title, key, EventId.parse(message_id))

    async def close_thread(self, place: Place) -> None:
        """Does nothing, since Matrix has no closed threads."""

    async def open_dm(self, user: str) -> Place:
        """Returns a person's private place. Its room is found, or made, when there is something to send."""
        return place_of("", user)

    async def is_member(self, place: Place, user: str) -> bool:
        if person := person_of(place):
            return person == user
        try:
            member = await self._server.get("rooms", place.chat, "state", MEMBER, user)
        except Gone:  # They have never been in the room.
            return False
        # Of a room that the bot has left, the server tells how it was then.
        if not (self._rooms and place.chat in self._rooms.joined):
            raise Forbidden("the bot is no longer in that room")
        return field(member).get("membership") == "join"

    async def roles(self, server: str, user: str) -> tuple[str, ...]:
        return ()

    def link(self, place: Place, message_id: str = "") -> str | None:
        target = EventId.parse(message_id or place.thread)
        if not (self._rooms and (room := target.room or self._rooms.last_known(place))):
            return None
        return f"{permalink(room, target.event)}?via={self._writer.bot.partition(':')[2]}"
