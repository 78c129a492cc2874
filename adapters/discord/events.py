"""Turns Discord's messages and interactions into the contract's events."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import discord

from adapters.contract import (
    Forbidden,
    Gone,
    Inbound,
    Invoked,
    Place,
    Pressed,
    Quote,
    Rejected,
    Said,
    Sender,
    ThreadDeleted,
)
from adapters.discord import content
from adapters.discord.channels import Channels, Location
from adapters.discord.files import DiscordFiles
from adapters.discord.interactions import COMMAND, MODAL, handle_of, user_of
from adapters.discord.mentions import Mentions, display_name
from adapters.discord.payloads import button_id
from adapters.discord.rest import Json, Rest
from adapters.recent import Recent

_MENTION = re.compile(r"<@!?(\d+)>")
_REPLY, _THREAD_STARTER = 19, 21
_SPOKEN = (0, _REPLY, 20, 23)
"""These types are plain messages, replies and answers to commands. The others are Discord's own notices."""
_FRESH_SECONDS = 3600
_FORWARD_HOPS = 3
_COMMENT_SECONDS = 5


def is_fresh_edit(update: Json) -> bool:
    """Whether an update is a recent edit.

    Pins and link previews are updates too. They carry the time of the last real edit, if there was one.
    """
    return bool(update.get("edited_timestamp")) and time.time() - _edited_at(update) < _FRESH_SECONDS


def is_from_person(message: Json) -> bool:
    return message["type"] in _SPOKEN and not message["author"].get("bot") and "webhook_id" not in message


def thread_deleted(place: Place) -> ThreadDeleted:
    return ThreadDeleted(key=f"deleted:{place.thread}", place=place)


class Translator:
    def __init__(self, rest: Rest, channels: Channels, files: DiscordFiles) -> None:
        self.bot = ""
        self._rest = rest
        self._channels = channels
        self._files = files
        self._mentions = Mentions(rest, channels)
        self._unaddressed_forwards: Recent[Said] = Recent(256)
        self._anchors: Recent[Quote | None] = Recent(1024)

    async def message(self, message: Json, *, edited: bool = False) -> list[Inbound]:
        where = await self._channels.location(message["channel_id"], message.get("guild_id", ""))
        typed, mentioned = self._without_mention(message, where.guild)
        text = await self._mentions.named(content.own_words(message, typed), message, where.guild)
        if message["id"] == where.place.thread and not where.offshoot and text and not text.startswith("/"):
            text += f"\n[Post title: {(await self._channels.get(message['id'], where.guild)).name}]"
        replied = (message.get("referenced_message") if message["type"] == _REPLY else None) or {}
        if message["type"] == _REPLY and not replied:
            replied = self._deleted_original(message)
        addressed = where.place.private or mentioned or replied.get("author", {}).get("id") == self.bot
        attachments, left_out = self._files.uploaded(message), content.left_out(message)
        # A reply to a forward passes it on. As a quote, a forward of the bot's would pass for the original.
        forwards = tuple(
            [await self._forwarded(each) for each in (message, replied) if content.snapshots_of(each)]
        )
        if not all(each.text or each.attachments for each in forwards):
            left_out += ("forwarded message",)
        if not (text or attachments or addressed or forwards or left_out):
            return []  # Without the Message Content intent, such messages come blank.
        sent_at = (
            _edited_at(message) if edited else discord.utils.snowflake_time(int(message["id"])).timestamp()
        )
        said = Said(
            key=f"{message['id']}:{sent_at:.3f}" if edited else message["id"],
            place=where.place,
            sender=_sender(message["author"], message.get("member"), where.guild),
            offshoot=where.offshoot,
            anchor=await self._anchor(where),
            message=message["id"],
            text=text,
            addressed=addressed,
            mentions_others=any(each != self.bot for each in _MENTION.findall(message.get("content", ""))),
            sent_at=sent_at,
            quote=None if content.snapshots_of(replied) else await self._quote(replied, where.guild),
            attachments=attachments,
            forwards=forwards,
            left_out=left_out,
            edited=edited,
        )
        return [self._with_forward_before(said)]

    async def interaction(self, interaction: Json) -> list[Inbound]:
        if channel := interaction.get("channel"):  # Commands also come from channels that the bot can't see.
            self._channels.learn({"guild_id": interaction.get("guild_id", ""), **channel})
        where = await self._channels.location(interaction["channel_id"], interaction.get("guild_id", ""))
        data = interaction["data"]
        common: Json = {
            "key": f"interaction:{interaction['id']}",
            "place": where.place,
            "sender": _sender(
                user_of(interaction), interaction.get("member"), where.guild, interaction.get("locale", "")
            ),
            "offshoot": where.offshoot,
            "anchor": await self._anchor(where),
            "interaction": handle_of(interaction),
        }
        if interaction["type"] == COMMAND:
            argument = str(data["options"][0].get("value", "")) if data.get("options") else ""
            argument = await self._mentions.named(argument.strip(), data, where.guild)
            return [Invoked(command=data["name"], argument=argument, **common)]
        pressed = Pressed(
            button=button_id(data["custom_id"]),
            message=interaction.get("message", {}).get("id", ""),
            chosen=tuple(sorted(map(int, data["values"]))) if "values" in data else None,
            text=data["components"][0]["component"]["value"] if interaction["type"] == MODAL else None,
            **common,
        )
        return [pressed]

    def _deleted_original(self, reply: Json) -> Json:
        """Stands in for a message that is gone, since its id still says where the reply belongs."""
        pings_us = any(user["id"] == self.bot for user in reply.get("mentions", ()))
        author = {"id": self.bot if pings_us else "", "username": ""}
        original = reply.get("message_reference", {}).get("message_id", "")
        return {"id": original, "channel_id": reply["channel_id"], "type": 0, "author": author, "content": ""}

    def has_no_anchor(self, thread: str) -> None:
        """Notes that a thread hangs from no message, which spares its first message a request."""
        self._anchors[thread] = None

    def _with_forward_before(self, said: Said) -> Said:
        """Joins a forward to the comment that follows it.

        A client sends them apart, and only the comment can mention the bot.
        """
        if said.place.private or said.offshoot or said.edited:
            return said  # In a direct message or a side chat, the forward is heard by itself.
        key = f"{said.place.key} {said.sender.id}"
        before = self._unaddressed_forwards.pop(key, None)
        if said.forwards and not said.addressed:
            self._unaddressed_forwards[key] = said
        elif before and not said.forwards and said.sent_at - before.sent_at < _COMMENT_SECONDS:
            return replace(said, forwards=before.forwards, left_out=before.left_out + said.left_out)
        return said

    def _without_mention(self, message: Json, guild: str) -> tuple[str, bool]:
        names = f"!?{self.bot}"
        if message.get("mention_roles") and (role := self._channels.own_role(guild)):
            names += f"|&{role}"
        text, count = re.subn(f"<@(?:{names})> ?", "", message["content"])
        return text.strip(), count > 0

    async def _quote(self, message: Json, guild: str) -> Quote | None:
        if message.get("type") == _THREAD_STARTER:  # This notice shows the message that a thread hangs from.
            message = message.get("referenced_message") or {}
        if content.snapshots_of(message):
            return await self._forwarded(message)
        if not (message.get("type") in _SPOKEN or message.get("embeds")):
            return None
        author = message["author"]
        text = await self._mentions.named(content.shown_words(message), message, guild)
        return Quote(
            message["id"], display_name(author), text, author["id"] == self.bot, self._files.shown(message)
        )

    async def _forwarded(self, message: Json) -> Quote:
        """Turns a forward into a quote.

        It names no author, so the original is looked up wherever the bot may read it.
        """
        snapshot, reference = content.snapshots_of(message)[0], message["message_reference"]
        text = await self._mentions.named(
            content.shown_words(snapshot), snapshot, reference.get("guild_id", "")
        )
        author = None
        for _ in range(_FORWARD_HOPS):
            original = await self._fetch(reference.get("channel_id"), reference.get("message_id"))
            if not content.snapshots_of(original):
                author = original.get("author")
                break
            reference = original["message_reference"]
        name, ours = (display_name(author), author["id"] == self.bot) if author else ("", False)
        return Quote(reference.get("message_id", ""), name, text, ours, self._files.shown(message))

    async def _anchor(self, where: Location) -> Quote | None:
        """Returns the message that a thread hangs from, which has the thread's own id."""
        chat, thread = where.place.chat, where.place.thread
        if not where.offshoot or where.place.secluded:
            return None
        if thread not in self._anchors:
            self._anchors[thread] = await self._quote(await self._fetch(chat, thread), where.guild)
        return self._anchors[thread]

    async def _fetch(self, channel: str | None, message: str | None) -> Json:
        """Fetches a message, or returns an empty payload if it is gone or the bot may not read it."""
        found: Json = {}
        if channel and message:
            with suppress(Gone, Forbidden, Rejected):
                path = "/channels/{channel_id}/messages/{message}"
                found = await self._rest.call("GET", path, channel_id=channel, message=message)
        return found


def _edited_at(message: Json) -> float:
    """Returns the time of an edit, to the millisecond.

    Discord reports one edit with and without its microseconds.
    """
    moment = datetime.fromisoformat(message["edited_timestamp"])
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000).timestamp()


def _sender(user: Json, member: Json | None, guild: str, locale: str = "") -> Sender:
    member = member or {}
    return Sender(user["id"], display_name(user, member), locale, tuple(member.get("roles", ())), guild)
