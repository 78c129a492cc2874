"""discord.py's sharded client, which stays connected for as long as it can resume or identify by itself.

This is the only file that uses parts of discord.py that its manual doesn't promise:

- `Route.BASE` and `DEFAULT_GATEWAY`, because the client takes no other address;
- `parsers`, because the public events build costly models for every message;
- `dispatch`, because a task for each public event would lose their order among the messages;
- `launch_shard`, because it retries for ever in silence;
- `http.close`, because `close` can hang before it gets there;
- `warn_nacl` and `warn_dave`, because Sidegate has no use for the voice libraries that they ask for.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any, Protocol

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from adapters import network
from adapters.contract import BadToken, Place, Unavailable
from adapters.discord.channels import NAME
from adapters.discord.errors import TOKEN_REJECTED, translated
from adapters.discord.limits import raise_if_retryable
from adapters.discord.rest import TIMEOUT, Json, Rest

SERVERS_WAIT = 0.05
"""A new session waits so long for each server. One that comes later is still cached."""
IDENTIFY_GAP = 5.0
_TOKEN_REFUSED = 4004

discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class SocketListener(Protocol):
    """The methods are called in the order of Discord's events, by the socket's task, so none may wait."""

    def heard_message(self, message: Json) -> None: ...

    def heard_update(self, message: Json) -> None: ...

    def heard_interaction(self, interaction: Json) -> None: ...

    def heard_thread_deleted(self, place: Place) -> None: ...

    def started_afresh(self) -> None:
        """Hears that a shard has a new session, to which Discord won't replay what came before."""

    def went_up(self) -> None: ...

    def went_down(self, cause: str) -> None: ...


class ShardedClient(discord.AutoShardedClient):
    def __init__(
        self, listener: SocketListener, rest: Rest, gateway_url: str | None, *, content: bool
    ) -> None:
        Route.BASE = rest.base
        one_attempt = aiohttp.TraceConfig()  # It raises before discord.py can sleep and repeat a request.
        one_attempt.on_request_end.append(lambda _session, _context, end: raise_if_retryable(end.response))
        super().__init__(
            intents=discord.Intents(guilds=True, messages=True, message_content=content),
            max_messages=None,
            member_cache_flags=discord.MemberCacheFlags.none(),
            guild_ready_timeout=SERVERS_WAIT,
            shard_connect_timeout=TIMEOUT,
            connector=network.connector(rest.proxy),
            proxy=network.http_proxy(rest.proxy),
            http_trace=one_attempt,
        )
        self._listener = listener
        self._rest = rest
        self._gateway_url = gateway_url
        self._launched: set[int] = set()
        self._up: set[int] = set()
        self._identified_at = -IDENTIFY_GAP
        self._connection.parsers["MESSAGE_CREATE"] = listener.heard_message
        self._connection.parsers["MESSAGE_UPDATE"] = listener.heard_update
        self._connection.parsers["INTERACTION_CREATE"] = listener.heard_interaction

    async def listen(self) -> None:
        """Stays connected, and ends only by raising.

        discord.py's own reconnecting is off: its pauses grow to 17 minutes.
        """
        # This needs its own task, because discord.py swallows a cancellation that meets it while resuming.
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
                raise BadToken(TOKEN_REJECTED) from None
            raise Unavailable(f"Discord's gateway closed the connection with code {closed.code}") from None
        raise Unavailable("lost the connection to Discord's gateway")

    async def launch_shard(self, gateway: URL, shard_id: int, *, initial: bool = False) -> None:
        gateway = DiscordWebSocket.DEFAULT_GATEWAY = URL(self._gateway_url or gateway)
        if shard_id in self._launched:  # discord.py is trying again.
            raise Unavailable(f"can't reach Discord's gateway at {gateway.origin()}")
        self._launched.add(shard_id)
        await super().launch_shard(gateway, shard_id, initial=initial)

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        """Waits only for what is left of the gap that Discord asks for."""
        await asyncio.sleep(self._identified_at + IDENTIFY_GAP - time.monotonic())
        self._identified_at = time.monotonic()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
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
