"""discord.py's sharded client, for as long as it can resume or identify by itself."""

import asyncio
import time
from contextlib import suppress
from typing import Any, Protocol

import discord
from discord.gateway import DiscordWebSocket
from yarl import URL

from adapters.contract import Place, Unavailable
from adapters.discord.channels import NAME
from adapters.discord.errors import BadToken, translated
from adapters.discord.rest import TIMEOUT, Json, Rest

IDENTIFY_GAP = 5.0
_TOKEN_REFUSED = 4004

# Sidegate has no use for voice channels, so their libraries' absence is worth no warning.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class Listener(Protocol):
    """Called in the order of Discord's events, from the socket's own task, so nothing here may wait."""

    def heard_message(self, message: Json) -> None: ...

    def heard_interaction(self, interaction: Json) -> None: ...

    def heard_thread_deleted(self, place: Place) -> None: ...

    def started_afresh(self) -> None:
        """A shard has a new session, to which Discord won't replay what came before."""

    def went_up(self) -> None: ...

    def went_down(self, cause: str) -> None: ...


class Session(discord.AutoShardedClient):
    def __init__(self, listener: Listener, rest: Rest, gateway_url: str | None, *, content: bool) -> None:
        super().__init__(
            intents=discord.Intents(guilds=True, messages=True, message_content=content),
            max_messages=None,
            member_cache_flags=discord.MemberCacheFlags.none(),
            guild_ready_timeout=0.05,  # a server that comes later is still cached
            shard_connect_timeout=TIMEOUT,
            **rest.transport(),
        )
        self._listener = listener
        self._rest = rest
        self._gateway_url = gateway_url
        self._launched: set[int] = set()
        self._up: set[int] = set()
        self._identified_at = -IDENTIFY_GAP
        self._connection.parsers["MESSAGE_CREATE"] = listener.heard_message
        self._connection.parsers["INTERACTION_CREATE"] = listener.heard_interaction

    async def listen(self) -> None:
        """Ends only by raising. discord.py's own reconnecting is off: its pauses grow to 17 minutes."""
        # A task of its own, because discord.py swallows a cancellation that meets it while resuming.
        task = asyncio.create_task(self._sign_in_and_connect())
        try:
            await asyncio.shield(task)
        finally:
            closing = asyncio.create_task(self.close())
            await asyncio.wait([closing], timeout=2)
            task.cancel()
            closing.cancel()
            await self.http.close()
            await asyncio.gather(task, closing, return_exceptions=True)

    async def _sign_in_and_connect(self) -> None:
        try:
            with translated(self._rest.address), suppress(discord.GatewayNotFound):
                async with asyncio.timeout(TIMEOUT):
                    await self.login(self._rest.token)
                await self.connect(reconnect=False)
        except discord.ConnectionClosed as closed:
            if closed.code == _TOKEN_REFUSED:
                raise BadToken from None
            raise Unavailable(f"Discord's gateway closed the connection with code {closed.code}") from None
        raise Unavailable("lost the connection to Discord's gateway")

    async def launch_shard(self, gateway: URL, shard_id: int, *, initial: bool = False) -> None:
        gateway = DiscordWebSocket.DEFAULT_GATEWAY = URL(self._gateway_url or gateway)
        if shard_id in self._launched:  # discord.py is trying again, and would for ever in silence
            raise Unavailable(f"can't reach Discord's gateway at {gateway.origin()}")
        self._launched.add(shard_id)
        await super().launch_shard(gateway, shard_id, initial=initial)

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        """Waits only for what is left of the gap that Discord asks for."""
        await asyncio.sleep(self._identified_at + IDENTIFY_GAP - time.monotonic())
        self._identified_at = time.monotonic()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        """In place of discord.py's task for each event, which would give up their order."""
        match event:
            case "shard_connect":
                self._listener.started_afresh()
            case "shard_ready" | "shard_resumed" if not self.is_closed():
                self._up.add(args[0])
                if len(self._up) == self.shard_count:
                    self._listener.went_up()
            case "shard_disconnect" if args[0] in self._up:
                self._up.remove(args[0])
                self._listener.went_down("lost the connection to Discord's gateway")
            case "raw_thread_delete":
                self._listener.heard_thread_deleted(
                    Place(NAME, str(args[0].parent_id), str(args[0].thread_id))
                )
