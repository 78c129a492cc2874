"""Signs in, publishes the commands, stays connected, and feeds what is heard to the host."""

import asyncio
import hashlib
import json
import logging
from functools import partial
from itertools import islice

import discord

from adapters.backoff import Backoff
from adapters.contract import BadToken, Host, Inbound, Misconfigured, Place, PlatformError, Unavailable
from adapters.discord import history, payloads
from adapters.discord.application import NEW_TOKEN, NO_CONTENT, Application, sign_in
from adapters.discord.channels import Channels
from adapters.discord.events import Translator, is_fresh_edit, is_from_person, thread_deleted
from adapters.discord.intake import EventQueue
from adapters.discord.interactions import Interactions
from adapters.discord.rest import Json, Rest
from adapters.discord.session import ShardedClient

log = logging.getLogger(__name__)

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
_COMMANDS = "discord.commands"


class DiscordConnection:
    def __init__(
        self,
        host: Host,
        rest: Rest,
        gateway_url: str | None,
        channels: Channels,
        translator: Translator,
        interactions: Interactions,
    ) -> None:
        self._host = host
        self._rest = rest
        self._gateway_url = gateway_url
        self._channels = channels
        self._translator = translator
        self._interactions = interactions
        self._queue = EventQueue(host)
        self._backoff = Backoff(FIRST_PAUSE, LONGEST_PAUSE)
        self._reads_content = True

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._queue.run())
                tasks.create_task(self._stay_connected())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _stay_connected(self) -> None:
        while True:
            try:
                await self._connect()
            except BadToken as error:
                raise Misconfigured(f"{error}. {NEW_TOKEN}.") from None
            except PlatformError as error:
                self._host.disconnected(str(error))
                await self._backoff.after(error)

    async def _connect(self) -> None:
        application = await sign_in(self._rest)
        if not self._translator.bot:
            self._translator.bot = application.bot
            log.info(
                "Signed in as %s. To add it to a server: %s", application.bot_name, application.invite_link
            )
        if not application.reads_content:
            self._do_without_content(application)
        await self._publish_commands(application)
        session = ShardedClient(self, self._rest, self._gateway_url, content=self._reads_content)
        self._channels.cache = session
        try:
            await session.listen()
        except discord.PrivilegedIntentsRequired:
            if not self._reads_content:
                raise Unavailable("Discord's gateway refused the bot's intents") from None
            self._do_without_content(application)

    def _do_without_content(self, application: Application) -> None:
        if self._reads_content:
            self._reads_content = False
            log.warning("%s. %s", NO_CONTENT, application.content_fix)

    async def _publish_commands(self, application: Application) -> None:
        commands = [payloads.command(each) for each in self._host.commands]
        digest = hashlib.sha256(json.dumps([application.id, commands]).encode()).hexdigest()
        if await self._host.recall(_COMMANDS) == digest:
            return
        try:
            await self._rest.call("PUT", "/applications/{id}/commands", commands, id=application.id)
        except Unavailable:
            raise
        except PlatformError as error:  # Messages and the commands published before still work.
            log.warning("Couldn't publish the slash commands, and will try at the next start: %s", error)
        else:
            await self._host.remember(_COMMANDS, digest)

    async def _catch_up(self) -> list[Inbound]:
        missed = history.Backfill(self._rest, self._channels, self._translator).missed
        places = islice((await self._host.last_seen()).items(), history.PLACES)
        return await self._queue.read_together(partial(missed, place, last) for place, last in places)

    def heard_message(self, message: Json) -> None:
        if is_from_person(message):
            self._queue.add(partial(self._translator.message, message))

    def heard_update(self, message: Json) -> None:
        if is_fresh_edit(message) and is_from_person(message):
            self._queue.add(partial(self._translator.message, message, edited=True))

    def heard_interaction(self, interaction: Json) -> None:
        if self._interactions.acknowledge(interaction):
            self._queue.add(partial(self._translator.interaction, interaction))

    def heard_thread_deleted(self, place: Place) -> None:
        async def source() -> list[Inbound]:
            return [thread_deleted(place)]

        self._queue.add(source)

    def started_afresh(self) -> None:
        self._queue.add(self._catch_up, after_storing=True)

    def went_up(self) -> None:
        self._backoff.reset()
        self._host.connected()

    def went_down(self, cause: str) -> None:
        self._host.disconnected(cause)
