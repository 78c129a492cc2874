"""Reads what people wrote while no session was listening. Discord replays only to a session that resumes."""

import asyncio
import logging
from datetime import timedelta
from functools import partial

import discord

from adapters.contract import Gone, Inbound, Place, RetryAfter
from adapters.discord.channels import Channels, channel_of
from adapters.discord.events import Translator, is_from_person, thread_deleted
from adapters.discord.payloads import has_key
from adapters.discord.rest import Json, Rest

log = logging.getLogger(__name__)

PLACES = 100
MESSAGES = 500
"""At most this many are read in each place."""
_PAGE = 100
_LONGEST_WAIT = 10.0


class Backfill:
    """One object serves one pass over the places, and remembers the members that it has looked up."""

    def __init__(self, rest: Rest, channels: Channels, translator: Translator) -> None:
        self._rest = rest
        self._channels = channels
        self._translator = translator
        self._members: dict[tuple[str, str], Json] = {}

    async def missed(self, place: Place, last_seen: str) -> list[Inbound]:
        after = int(last_seen or discord.utils.time_snowflake(discord.utils.utcnow() - timedelta(days=1)))
        try:
            with self._channels.needing(place, "read_message_history"):
                messages = list(filter(is_from_person, await self._newest(channel_of(place), after)))
                guild = (await self._channels.get(place.chat)).guild if messages and not place.private else ""
        except Gone:
            return [thread_deleted(place)] if place.thread else []
        events = []
        for message in messages:
            if guild:  # Messages from history name neither their server nor their member.
                message["guild_id"] = guild
                if place.thread or _may_be_for_the_bot(message):
                    message["member"] = await self._member(guild, message["author"]["id"])
            events += await self._translator.message(message)
        return events

    async def _newest(self, channel: str, after: int) -> list[Json]:
        """Returns the newest messages that follow `after`, oldest first."""
        found = await _page(self._rest, channel, after=after)
        if len(found) == _PAGE:  # There may be too many, so reading starts again from the present.
            found = page = await _page(self._rest, channel)
            while len(page) == _PAGE and int(found[0]["id"]) > after:
                if len(found) >= MESSAGES:
                    log.warning("Read only the newest %d missed messages of channel %s", MESSAGES, channel)
                    break
                page = await _page(self._rest, channel, before=found[0]["id"])
                found = page + found
        return [message for message in found if int(message["id"]) > after]

    async def _member(self, guild: str, user: str) -> Json:
        if (guild, user) not in self._members:
            try:
                member = await self._rest.call(
                    "GET", "/guilds/{guild_id}/members/{user}", guild_id=guild, user=user
                )
            except Gone:
                member = {}
            self._members[guild, user] = member
        return self._members[guild, user]


async def sent_under(rest: Rest, channel: str, key: str) -> str:
    """Returns the id of the bot's message that has the key in a button, if it is among the newest."""
    bound: dict[str, str] = {}
    for _ in range(MESSAGES // _PAGE):
        page = await _page(rest, channel, **bound)
        if found := next((each["id"] for each in page if has_key(each, key)), None):
            return str(found)
        if len(page) < _PAGE:
            break
        bound = {"before": page[0]["id"]}
    return ""


async def _page(rest: Rest, channel: str, **bound: int | str) -> list[Json]:
    path = "/channels/{channel_id}/messages"
    ask = partial(rest.call, "GET", path, query={"limit": _PAGE, **bound}, channel_id=channel)
    try:
        page = await ask()
    except RetryAfter as limit:  # Starting over would meet the same limit at the same page.
        if limit.seconds > _LONGEST_WAIT:
            raise
        await asyncio.sleep(limit.seconds)
        page = await ask()
    return sorted(page, key=lambda message: int(message["id"]))


def _may_be_for_the_bot(message: Json) -> bool:
    """Whether a message could address the bot.

    Learning a person's roles takes a request, so it is skipped for a channel's other talk.
    """
    return "<@" in message["content"] or message["content"].startswith("/") or "message_reference" in message
