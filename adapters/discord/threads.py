"""Opens a thread at most once for a key, although Discord takes no nonce for it."""

import asyncio
import json
from contextlib import suppress
from datetime import timedelta
from weakref import WeakValueDictionary

import discord
from discord import ChannelType

from adapters.contract import Host, Place, Unsupported
from adapters.discord.channels import NAME, Channel, Channels
from adapters.discord.errors import AlreadyDone, MessageGone
from adapters.discord.events import Translator
from adapters.discord.rest import Json, Rest
from adapters.recent import Recent
from adapters.shortening import shortened

_MEMORY = "discord.threads"
_THREAD_KINDS: dict[ChannelType | None, ChannelType] = {
    ChannelType.text: ChannelType.public_thread,
    ChannelType.news: ChannelType.news_thread,
}
_CLOCK_ERROR = timedelta(minutes=5)


class Threads:
    def __init__(self, rest: Rest, channels: Channels, translator: Translator, host: Host) -> None:
        self._rest = rest
        self._channels = channels
        self._translator = translator
        self._host = host
        self._attempts: Recent[tuple[int, str]] = Recent(200)
        """Each key has an id from before its first attempt, and the thread's id once that is known."""
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def load(self) -> None:
        self._attempts.update(json.loads(await self._host.recall(_MEMORY) or "{}"))

    async def open(self, place: Place, title: str, key: str, message_id: str) -> Place:
        if place.private:
            raise Unsupported("direct messages have no threads")
        if place.secluded:
            raise Unsupported("a new thread would be public, and this one is private")
        body = {"name": shortened(title, 100), "auto_archive_duration": 1440}
        with self._channels.needing(place, "create_public_threads", "send_messages_in_threads"):
            chat = await self._channels.get(place.chat)
            if chat.kind not in _THREAD_KINDS:
                raise Unsupported("only text channels have threads")
            self._channels.require(
                place, "send_messages_in_threads"
            )  # The thread would stay empty without it.
            if message_id.isdecimal() and not place.thread:
                with suppress(MessageGone):
                    return Place(NAME, chat.id, await self._on_message(chat, message_id, body))
            async with self._locks.setdefault(chat.id, asyncio.Lock()):
                return Place(NAME, chat.id, await self._without_message(chat, key, body))

    async def _on_message(self, chat: Channel, message: str, body: Json) -> str:
        """Opens a thread on a message. That has at most one, which takes its id."""
        with suppress(AlreadyDone):
            path = "/channels/{channel_id}/messages/{message}/threads"
            await self._rest.call("POST", path, body, channel_id=chat.id, message=message)
        return message

    async def _without_message(self, chat: Channel, key: str, body: Json) -> str:
        if key in self._attempts:
            since, thread = self._attempts[key]
            thread = thread or await self._unclaimed(chat, body["name"], since)
        else:
            since, thread = discord.utils.time_snowflake(discord.utils.utcnow() - _CLOCK_ERROR), ""
            await self._note(key, since, thread)
        if not thread:
            body = body | {"type": _THREAD_KINDS[chat.kind].value}
            thread = (
                await self._rest.call("POST", "/channels/{channel_id}/threads", body, channel_id=chat.id)
            )["id"]
        self._translator.has_no_anchor(thread)
        await self._note(key, since, thread)
        return thread

    async def _unclaimed(self, chat: Channel, name: str, since: int) -> str:
        """Finds the empty thread that an earlier attempt made, if that attempt's response was lost."""
        active = await self._rest.call("GET", "/guilds/{guild_id}/threads/active", guild_id=chat.guild)
        claimed = {thread for _, thread in self._attempts.values()}
        for thread in active["threads"]:
            alike = (thread["owner_id"], thread["parent_id"], thread["name"]) == (
                self._translator.bot,
                chat.id,
                name,
            )
            if (
                alike
                and int(thread["id"]) > since
                and thread["id"] not in claimed
                and not thread["message_count"]
            ):
                return str(thread["id"])
        return ""

    async def _note(self, key: str, since: int, thread: str) -> None:
        self._attempts[key] = (since, thread)
        await self._host.remember(_MEMORY, json.dumps(self._attempts))
