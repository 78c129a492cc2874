"""Writes to rooms. A message's key is its transaction id, so the server takes it once."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from uuid import uuid4

from adapters.contract import Gone, Outgoing, Place
from adapters.markdown import escape
from adapters.matrix import files
from adapters.matrix.api import Homeserver, Json
from adapters.matrix.encryption import ENCRYPTED, Encryption
from adapters.matrix.format import content_of, replacement, split
from adapters.matrix.ids import EventId, person_of, place_of
from adapters.matrix.incoming import MESSAGE, MatrixTranslator, relation_of
from adapters.matrix.rooms import Room, Rooms

_TYPING_MS = 8000


@dataclass(frozen=True)
class Writer:
    server: Homeserver
    bot: str
    rooms: Rooms
    encryption: Encryption
    translator: MatrixTranslator

    async def send(self, place: Place, message: Outgoing) -> EventId:
        room, content = await self.rooms.to_write_in(place), content_of(message)
        if file := message.file:
            described = await files.upload(self.server, file, encrypt=room.encrypted, photo=message.photo)
            content = (content if content["body"] else {"body": file.name, "m.mentions": {}}) | described
            room = await self.rooms.to_write_in(place)  # Someone may have been invited during the upload.
        if relation := _relation(room, place, message):
            content["m.relates_to"] = relation
        return await self._put(room, content, message.key)

    async def edit(self, place: Place, sent: EventId, message: Outgoing) -> None:
        if not (await self.translator.fetch(sent)).get("content"):
            raise Gone("the message has been deleted")
        room = await self.rooms.to_write_in(place, sent.room)
        await self._put(room, replacement(sent.event, content_of(message)))

    async def delete(self, sent: EventId) -> None:
        with suppress(Gone):
            await self.server.put("rooms", sent.room, "redact", sent.event, _transaction(sent.event), body={})

    async def show_typing(self, place: Place, *, on: bool) -> None:
        room = self.rooms.joined.get(self.rooms.last_known(place))
        if room and person_of(place) in (None, room.partner):
            typing = {"typing": True, "timeout": _TYPING_MS} if on else {"typing": False}
            await self.server.put("rooms", room.id, "typing", self.bot, body=typing)

    async def open_thread(self, place: Place, title: str, key: str, on: EventId) -> Place:
        """Opens a thread on a message.

        One can't begin in another, so there the bot writes a first message of its own.
        """
        room = await self.rooms.to_write_in(place.root)
        event = await self.translator.fetch(on) if on.room == room.id else {}
        if not event or "rel_type" in relation_of(event):
            heading = Outgoing(body=split(f"🧵 {escape(title)}")[0], quiet=True)
            on = await self._put(room, content_of(heading), f"thread-{_transaction(key)}")
        return place_of(room.id, person_of(place), on.event)

    async def _put(self, room: Room, content: Json, key: str = "") -> EventId:
        kind = ENCRYPTED if room.encrypted else MESSAGE
        if room.encrypted:
            content = await self.encryption.encrypted(room, MESSAGE, content)
        sent = await self.server.put("rooms", room.id, "send", kind, key or uuid4().hex, body=content)
        return EventId(room.id, sent["event_id"])


def _transaction(key: str) -> str:
    return sha256(key.encode()).hexdigest()[:32]


def _relation(room: Room, place: Place, message: Outgoing) -> Json:
    root, replied_to = EventId.parse(place.thread).event, EventId.parse(message.reply_to)
    target = replied_to.event if replied_to.room == room.id else ""
    relation: Json = {"m.in_reply_to": {"event_id": target or root}} if target or root else {}
    if root:  # A client without threads shows the message as a reply to the thread's first.
        relation |= {"rel_type": "m.thread", "event_id": root, "is_falling_back": not target}
    return relation
