"""One Socket Mode connection on slack_sdk's client, whose own reconnecting is off: it hides every cause."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

import aiohttp
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from adapters import network
from adapters.contract import Unavailable
from adapters.slack.api import SDK_LOG, TIMEOUT, Json, SlackApi

WATCH_SECONDS = 0.5
"""The SDK tells no listener of a connection that breaks, so it is asked this often."""


class SlackSocket(SocketModeClient):
    def __init__(self, api: SlackApi, heard: Callable[["SlackSocket", Json], None]) -> None:
        super().__init__("", logger=SDK_LOG, web_client=api.client, auto_reconnect_enabled=False)
        self.proxy = api.client.proxy
        self._api = api
        self._heard = heard
        self._farewell = ""

    async def listen(self) -> None:
        """Stays connected until Slack asks for a new connection, as it does every few hours.

        Else this raises.
        """
        try:
            await self.aiohttp_client_session.close()
            self.aiohttp_client_session = aiohttp.ClientSession(connector=network.connector(self._api.proxy))
            self.wss_uri = await self._api.socket_address()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.connect(), TIMEOUT)  # type: ignore[no-untyped-call]
            if not self.current_session:
                raise Unavailable("can't open Slack's WebSocket, though its Web API answers")
            while not self._farewell and await self.is_connected():  # noqa: ASYNC110
                await asyncio.sleep(WATCH_SECONDS)
        finally:
            await self._end()
        if self._farewell == "link_disabled":
            raise Unavailable("Socket Mode is turned off in the Slack app's settings")
        if self._farewell not in ("warning", "refresh_requested"):
            raise Unavailable(f"lost the connection to Slack {self._farewell}".strip())

    async def enqueue_message(self, message: str) -> None:
        """Hands each envelope on at once.

        The SDK would start a task for each message, and promises nothing of their order.
        """
        envelope = json.loads(message)
        if envelope["type"] == "disconnect":
            self._farewell = envelope["reason"]
        else:
            self._heard(self, envelope)

    async def acknowledge(self, envelope: Json) -> None:
        """Acknowledges an envelope.

        If the connection has gone, Slack sends the event again, and its key shows it to be a repeat.
        """
        with suppress(ConnectionError, aiohttp.ClientError):
            await self.send_socket_mode_response({"envelope_id": envelope["envelope_id"]})

    async def _end(self) -> None:
        """Closes the connection and ends the SDK's tasks.

        Its own `close` can wait long for a peer that has gone, and doesn't wait for them.
        """
        self.closed = True
        own = (self.message_processor, self.current_session_monitor, self.message_receiver)
        tasks = [task for task in own if task]
        for task in tasks:
            task.cancel()
        await self.aiohttp_client_session.close()
        await asyncio.gather(*tasks, return_exceptions=True)
