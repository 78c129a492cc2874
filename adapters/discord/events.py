"""Discord's messages and interactions as the contract's events."""

import re

import discord

from adapters.contract import (
    Forbidden,
    Gone,
    Inbound,
    Invoked,
    Place,
    Pressed,
    Quote,
    Said,
    Sender,
    ThreadDeleted,
)
from adapters.discord.channels import Channels, Location
from adapters.discord.files import Files
from adapters.discord.interactions import COMMAND, MODAL, handle_of, user_of
from adapters.discord.payloads import button_id
from adapters.discord.recent import Recent
from adapters.discord.rest import Json, Rest

_SPOKEN = (0, 19, 20)
"""Plain messages, replies and answers to commands. The other types are Discord's own notices."""


def is_from_person(message: Json) -> bool:
    return message["type"] in _SPOKEN and not message["author"].get("bot") and "webhook_id" not in message


def thread_deleted(place: Place) -> ThreadDeleted:
    return ThreadDeleted(key=f"deleted:{place.thread}", place=place)


class Translator:
    def __init__(self, rest: Rest, channels: Channels, files: Files) -> None:
        self.bot = ""
        self._rest = rest
        self._channels = channels
        self._files = files
        self._anchors: Recent[Quote | None] = Recent(1024)

    async def message(self, message: Json) -> list[Inbound]:
        where = await self._channels.location(message["channel_id"], message.get("guild_id", ""))
        text, mentioned = self._without_mention(message, where.guild)
        quote = self._quote(message.get("referenced_message")) or _forwarded(message)
        attachments = self._files.attached_to(message)
        addressed = where.place.private or mentioned or bool(quote and quote.ours)
        if not (text or attachments or addressed or message.get("message_snapshots")):
            return []  # without the Message Content intent, such messages come blank
        said = Said(
            key=message["id"],
            place=where.place,
            sender=_sender(message["author"], message.get("member"), where.guild),
            offshoot=where.offshoot,
            anchor=await self._anchor(where),
            message=message["id"],
            text=text,
            addressed=addressed,
            sent_at=discord.utils.snowflake_time(int(message["id"])).timestamp(),
            quote=quote,
            attachments=attachments,
        )
        return [said]

    async def interaction(self, interaction: Json) -> list[Inbound]:
        if channel := interaction.get("channel"):  # commands also come from where the bot can't look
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
            return [Invoked(command=data["name"], argument=argument.strip(), **common)]
        pressed = Pressed(
            button=button_id(data["custom_id"]),
            message=interaction.get("message", {}).get("id", ""),
            chosen=tuple(sorted(map(int, data["values"]))) if "values" in data else None,
            text=data["components"][0]["component"]["value"] if interaction["type"] == MODAL else None,
            **common,
        )
        return [pressed]

    def has_no_anchor(self, thread: str) -> None:
        """Spares the first message there a request."""
        self._anchors[thread] = None

    def _without_mention(self, message: Json, guild: str) -> tuple[str, bool]:
        names = f"!?{self.bot}"
        if message.get("mention_roles") and (role := self._channels.own_role(guild)):
            names += f"|&{role}"
        text, count = re.subn(f"<@(?:{names})> ?", "", message["content"])
        return text.strip(), count > 0

    def _quote(self, message: Json | None) -> Quote | None:
        if not message or message["type"] not in _SPOKEN:
            return None
        author = message["author"]
        attachments = self._files.attached_to(message)
        return Quote(message["id"], _name(author), message["content"], author["id"] == self.bot, attachments)

    async def _anchor(self, where: Location) -> Quote | None:
        """A thread has the id of the message that it hangs from."""
        chat, thread = where.place.chat, where.place.thread
        if not where.offshoot or where.place.secluded:
            return None
        if thread not in self._anchors:
            path = "/channels/{channel_id}/messages/{message}"
            try:
                starter = await self._rest.call("GET", path, channel_id=chat, message=thread)
            except (Gone, Forbidden):
                starter = None
            self._anchors[thread] = self._quote(starter)
        return self._anchors[thread]


def _forwarded(message: Json) -> Quote | None:
    """Someone else's words, so they go along as a quote. Discord doesn't say whose."""
    if snapshots := message.get("message_snapshots"):
        return Quote(
            message["message_reference"].get("message_id", ""), "", snapshots[0]["message"]["content"]
        )
    return None


def _name(user: Json) -> str:
    return str(user.get("global_name") or user["username"])


def _sender(user: Json, member: Json | None, guild: str, locale: str = "") -> Sender:
    member = member or {}
    return Sender(
        user["id"], member.get("nick") or _name(user), locale, tuple(member.get("roles", ())), guild
    )
