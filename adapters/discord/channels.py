"""Turns channels and threads into places, from discord.py's cache or else by asking Discord."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import discord
from discord import ChannelType

from adapters.contract import Forbidden, Place
from adapters.discord.application import PERMISSIONS
from adapters.discord.errors import Denied
from adapters.discord.rest import Json, Rest
from adapters.recent import Recent

NAME = "discord"
_KINDS = {kind.value: kind for kind in ChannelType}
_THREADS = (ChannelType.public_thread, ChannelType.private_thread, ChannelType.news_thread)
_FORUMS = (ChannelType.forum, ChannelType.media)


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    kind: ChannelType | None
    name: str
    guild: str = ""
    parent: str = ""
    """Only a thread has a parent."""


@dataclass(frozen=True, slots=True)
class Location:
    place: Place
    guild: str = ""
    offshoot: bool = False


def channel_of(place: Place) -> str:
    return place.thread or place.chat


def locate(place: Place, message_id: str) -> tuple[str, str]:
    """Returns a message's channel and own id. A message sent outside its place has the id `channel/id`."""
    channel, _, message = message_id.rpartition("/")
    return channel or channel_of(place), message


class Channels:
    def __init__(self, rest: Rest) -> None:
        self.cache: discord.Client | None = None
        self._rest = rest
        self._fetched: Recent[Channel] = Recent(256)

    async def get(self, channel_id: str, guild_id: str = "") -> Channel:
        if cached := self._cached(channel_id, guild_id):
            parent = str(cached.parent_id) if isinstance(cached, discord.Thread) else ""
            return Channel(channel_id, cached.type, cached.name, str(cached.guild.id), parent)
        if channel_id not in self._fetched:
            self.learn(await self._rest.call("GET", "/channels/{channel_id}", channel_id=channel_id))
        return self._fetched[channel_id]

    def learn(self, found: Json) -> None:
        kind = _KINDS.get(found["type"])
        parent = found["parent_id"] if kind in _THREADS else ""
        self._fetched[found["id"]] = Channel(
            found["id"], kind, found.get("name") or "", found.get("guild_id", ""), parent
        )

    async def location(self, channel_id: str, guild_id: str) -> Location:
        if not guild_id:
            return Location(Place(NAME, channel_id, private=True))
        channel = await self.get(channel_id, guild_id)
        if not channel.parent:
            return Location(Place(NAME, channel_id), guild_id)
        parent = await self.get(channel.parent, guild_id)
        place = Place(NAME, parent.id, channel_id, secluded=channel.kind is ChannelType.private_thread)
        return Location(place, guild_id, offshoot=parent.kind not in _FORUMS)

    def own_role(self, guild_id: str) -> str:
        """Returns the id of the role that has the bot's name, which people mistake for the bot."""
        guild = self.cache.get_guild(int(guild_id)) if self.cache and guild_id else None
        return str(guild.self_role.id) if guild and guild.self_role else ""

    def name(self, channel_id: str) -> str:
        return cached.name if (cached := self._cached(channel_id)) else ""

    def role_name(self, guild_id: str, role_id: str) -> str:
        guild = self.cache.get_guild(int(guild_id)) if self.cache and guild_id else None
        role = guild.get_role(int(role_id)) if guild else None
        return role.name.removeprefix("@") if role else ""

    def link(self, place: Place, message_id: str) -> str | None:
        channel, message = locate(place, message_id)
        if place.private or channel != channel_of(place):
            guild = "@me"
        elif cached := self._cached(place.chat):
            guild = str(cached.guild.id)
        else:
            return None
        return f"https://discord.com/channels/{guild}/{channel}/{message}".rstrip("/")

    @contextmanager
    def needing(self, place: Place, *permissions: str) -> Iterator[None]:
        """If Discord denies the block, say which of the permissions is missing."""
        try:
            yield
        except Denied:
            if place.private:
                raise
            needed = ["view_channel", *permissions]
            # Only the first is sure: discord.py counts those that depend on it as missing too.
            suspects = self._missing(place, needed)[:1] or needed
            raise _lacking(suspects) from None

    def require(self, place: Place, permission: str) -> None:
        if missing := self._missing(place, ["view_channel", permission]):
            raise _lacking(missing[:1])

    def _missing(self, place: Place, permissions: list[str]) -> list[str]:
        chat = self._cached(place.chat)
        if not chat or not chat.guild.me:
            return []
        held = chat.permissions_for(chat.guild.me)
        return [name for name in permissions if not getattr(held, name)]

    def _cached(
        self, channel_id: str, guild_id: str = ""
    ) -> discord.abc.GuildChannel | discord.Thread | None:
        if not self.cache:
            return None
        if guild_id:
            guild = self.cache.get_guild(int(guild_id))
            return guild.get_channel_or_thread(int(channel_id)) if guild else None
        found = self.cache.get_channel(int(channel_id))
        return None if isinstance(found, discord.abc.PrivateChannel) else found


def _lacking(permissions: list[str]) -> Forbidden:
    return Forbidden(
        f"the bot lacks the {' or '.join(PERMISSIONS[name] for name in permissions)} permission here"
    )
