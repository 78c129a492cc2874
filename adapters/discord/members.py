"""Who can read a channel, and who holds a role. Discord tells the bot of no change, so each is asked anew."""

from typing import Any

import discord

from adapters.contract import Place, Unavailable
from adapters.discord.channels import Channels
from adapters.discord.errors import NoSuchMember
from adapters.discord.rest import Rest


class Members:
    def __init__(self, rest: Rest, channels: Channels) -> None:
        self._rest, self._channels = rest, channels

    async def roles(self, guild: str, user: str) -> tuple[str, ...]:
        member = await self._in_guild(guild, user) if guild else None
        return tuple(member["roles"]) if member else ()

    async def can_read(self, place: Place, user: str) -> bool:
        if place.private:
            chat = await self._rest.call("GET", "/channels/{channel_id}", channel_id=place.chat)
            return any(each["id"] == user for each in chat.get("recipients", ()))
        if not (held := await self._permissions(place.chat, user)).view_channel:
            return False
        if not place.thread or held.manage_threads:
            return True
        if (await self._channels.get(place.thread)).kind is not discord.ChannelType.private_thread:
            return True
        path = "/channels/{channel_id}/thread-members/{user}"
        return bool(await self._find(path, channel_id=place.thread, user=user))

    async def _permissions(self, channel: str, user: str) -> discord.Permissions:
        """Works out a person's permissions in a channel.

        The gateway keeps the roles' permissions and the channel's overwrites up to date in the cache.
        """
        client = self._channels.cache
        chat = client.get_channel(int(channel)) if client else None
        if not isinstance(chat, discord.abc.GuildChannel):
            await self._rest.call("GET", "/channels/{channel_id}", channel_id=channel)  # This names a cause.
            raise Unavailable("Discord has not described that channel yet")
        if not (member := await self._in_guild(str(chat.guild.id), user)):
            return discord.Permissions.none()
        return chat.permissions_for(discord.Member(data=member, guild=chat.guild, state=chat.guild._state))

    async def _in_guild(self, guild: str, user: str) -> Any:
        return await self._find("/guilds/{guild_id}/members/{user}", guild_id=guild, user=user)

    async def _find(self, path: str, **ids: Any) -> Any:
        try:
            return await self._rest.call("GET", path, **ids)
        except NoSuchMember:
            return None
