"""A room's events as the gateway's."""

import html
import re
from dataclasses import dataclass, replace
from urllib.parse import unquote

from adapters.contract import Act, Forbidden, Gone, Pressed, Quote, Rejected, Said, Sender
from adapters.matrix.api import Homeserver, Json, field, string
from adapters.matrix.encryption import ENCRYPTED, Encryption
from adapters.matrix.files import attachments_of
from adapters.matrix.ids import EventId, place_of
from adapters.matrix.rooms import Rooms

MESSAGE = "m.room.message"
_REACTION = "m.reaction"
_LEFT_OUT = {"m.sticker": "sticker", "m.poll.start": "poll", "org.matrix.msc3381.poll.start": "poll"}
EVENT_TYPES = (MESSAGE, ENCRYPTED, _REACTION, *_LEFT_OUT)

_KEYCAPS = {f"{number}\u20e3": number - 1 for number in range(1, 10)} | {"🔟": 9}
_PILL = re.compile(r"""<a href=["']https://matrix\.to/#/([^"'?<>]{1,800})[^<>]{0,800}>([^<]{1,300})</a>""")
_MOST_PILLS = 30
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n")


@dataclass(frozen=True, slots=True)
class Arrival:
    """An event, with what its room was when it was sent."""

    room: str
    event: Json
    partner: str | None
    sender_name: str
    private_until: int = 0
    """Up to this time the room was someone else's private chat, which the sender must not have read out."""
    alone: bool = False
    """Nobody else could read the room, so the sender can only mean the bot."""


class MatrixTranslator:
    def __init__(self, server: Homeserver, encryption: Encryption, rooms: Rooms, bot: str) -> None:
        self._server, self._encryption, self._rooms, self._bot = server, encryption, rooms, bot

    async def fetch(self, message: EventId) -> Json:
        """Returns the event, decrypted if it can be, or nothing if the bot can't see it."""
        if not re.fullmatch(r"\$[!-~]{1,254}", message.event):
            return {}
        try:
            event = field(await self._server.get("rooms", message.room, "event", message.event))
        except (Gone, Forbidden, Rejected):
            return {}
        return await self._encryption.decrypted(message.room, event) or event

    async def act(self, arrival: Arrival) -> Act | None:
        """Turns an event into an act, if it is one.

        An event that is still encrypted becomes an `unreadable` message.
        """
        event = arrival.event
        content, relation = field(event, "content"), relation_of(event)
        if event["type"] not in EVENT_TYPES or not content:
            return None
        if event["type"] == _REACTION:
            return await self._press(arrival, relation)
        if relation.get("rel_type") == "m.replace":
            return await self._edit(arrival, relation)
        if relation.get("rel_type") not in (None, "m.thread"):
            return None
        return await self._said(arrival)

    async def _said(self, arrival: Arrival) -> Said | None:
        room, event = arrival.room, arrival.event
        content, relation = event["content"], relation_of(event)
        if content.get("msgtype") in ("m.notice", "m.key.verification.request"):  # Bots speak in notices.
            return None
        message, unreadable = EventId(room, event["event_id"]), event["type"] == ENCRYPTED
        # In a thread, clients name the message before as a reply, for those that can't show threads.
        replied_to = (
            "" if relation.get("is_falling_back") else string(field(relation, "m.in_reply_to"), "event_id")
        )
        earlier = await self._original(EventId(room, replied_to))
        quote = await self._quote(arrival, earlier)
        root = thread_root(event) or thread_root(earlier)  # A client without threads can only reply into one.
        left_out = _LEFT_OUT.get(event["type"])
        text, mentioned = self._without_mention("" if left_out else _words(content), content)
        others = {unquote(target): html.unescape(label) for target, label in _pills(content)}
        others = {user: label for user, label in others.items() if user[0] == "@" and user != self._bot}
        listed = {each for each in _listed(content) if each not in (self._bot, earlier.get("sender"))}
        if text.startswith("!"):  # A client turns a typed id into a name, but a command needs the id.
            text = _with_ids(text, others)
        return Said(
            key=message.event + (" unreadable" if unreadable else ""),
            place=place_of(room, arrival.partner, root),
            sender=Sender(event["sender"], arrival.sender_name),
            offshoot=bool(root),
            anchor=await self._quote(arrival, await self.fetch(EventId(room, root))),
            message=str(message),
            text=text,
            addressed=bool(arrival.partner or arrival.alone or mentioned or (quote and quote.ours)),
            mentions_others=bool(others or listed),
            sent_at=event["origin_server_ts"] / 1000,
            quote=quote,
            attachments=attachments_of(message, content),
            left_out=(left_out,) if left_out else (),
            unreadable=unreadable,
        )

    async def _edit(self, arrival: Arrival, relation: Json) -> Said | None:
        edit = arrival.event
        original = await self.fetch(EventId(arrival.room, string(relation, "event_id")))
        content = field(edit, "content", "m.new_content")
        if not content or (original.get("type"), original.get("sender")) != (MESSAGE, edit["sender"]):
            return None
        revised = original | {"content": content | {"m.relates_to": relation_of(original)}}
        said = await self._said(replace(arrival, event=revised))
        return said and replace(said, key=edit["event_id"], edited=True)

    async def _press(self, arrival: Arrival, relation: Json) -> Pressed | None:
        position = _KEYCAPS.get(string(relation, "key").replace("\ufe0f", ""))
        message = EventId(arrival.room, string(relation, "event_id"))
        if position is None or (card := await self._original(message)).get("sender") != self._bot:
            return None
        return Pressed(
            key=arrival.event["event_id"],
            place=place_of(arrival.room, arrival.partner, thread_root(card)),
            sender=Sender(arrival.event["sender"], arrival.sender_name),
            offshoot=bool(thread_root(card)),
            button="",
            message=str(EventId(arrival.room, card["event_id"])),
            chosen=(position,),
        )

    async def _original(self, message: EventId) -> Json:
        """Fetches a message, or for an edit the message that it changes.

        Some clients reply and react to a message's latest edit. Only its own author can have made one.
        """
        event = await self.fetch(message)
        if (relation := relation_of(event)).get("rel_type") != "m.replace":
            return event
        original = await self.fetch(EventId(message.room, string(relation, "event_id")))
        return original if original.get("sender") == event["sender"] else event

    async def _quote(self, arrival: Arrival, event: Json) -> Quote | None:
        if not event:
            return None
        message, sender = EventId(arrival.room, event["event_id"]), event["sender"]
        content = field(event, "content") if event["origin_server_ts"] > arrival.private_until else {}
        edit = field(event, "unsigned", "m.relations", "m.replace")
        if content and edit.get("sender") == sender:
            latest = await self._encryption.decrypted(message.room, edit)
            content = field(latest, "content", "m.new_content") or content
        author = self._rooms.get(message.room).name_of(sender)
        return Quote(
            str(message), author, _words(content), sender == self._bot, attachments_of(message, content)
        )

    def _without_mention(self, text: str, content: Json) -> tuple[str, bool]:
        """Takes the bot's mention out of a text, and says whether there was one.

        Clients write a mention as the bot's name, as its id, or as a Markdown link.
        """
        names = [html.unescape(label) for target, label in _pills(content) if unquote(target) == self._bot]
        link = r"\[[^\[\]]{1,300}\]\(https://matrix\.to/#/" + re.escape(self._bot) + r"\)"
        spellings = "|".join([link, *map(re.escape, [self._bot, *names[:1]])])
        text, found = re.subn(rf"(?<!\w)(?:{spellings})(?![\w-]|\.\w)[:,]? ?", "", text, count=1)
        mentioned = bool(found or names) or self._bot in _listed(content)
        return text.strip() if found else text, mentioned


def _pills(content: Json) -> list[tuple[str, str]]:
    return _PILL.findall(string(content, "formatted_body").rpartition("</mx-reply>")[2])


def _listed(content: Json) -> list[str]:
    listed = field(content, "m.mentions").get("user_ids")
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []


def _with_ids(text: str, names: dict[str, str]) -> str:
    for user, name in list(names.items())[:_MOST_PILLS]:
        if user not in text and (found := re.search(rf"(?<=\s){re.escape(name)}(?!\w)", text)):
            text = text[: found.start()] + user + text[found.end() :]
    return text


def relation_of(event: Json) -> Json:
    return field(event, "content", "m.relates_to")


def thread_root(event: Json) -> str:
    relation = relation_of(event)
    return string(relation, "event_id") if relation.get("rel_type") == "m.thread" else ""


def _words(content: Json) -> str:
    body = string(content, "body")
    if "url" in content or "file" in content:  # The body is a caption only if the name is given apart.
        return body if string(content, "filename") not in ("", body) else ""
    if place := string(content, "geo_uri"):
        return body if place in body else f"{body} ({place})"
    return _REPLY_FALLBACK.sub("", body) if field(content, "m.relates_to", "m.in_reply_to") else body
