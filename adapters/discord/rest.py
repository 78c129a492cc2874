"""Discord's REST API through discord.py, with one attempt a request.

Payloads stay dictionaries: the library's models cost more to build than all else on a message's way.
"""

import asyncio
import json
import re
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import aiohttp
import discord
from aiohttp_socks import ProxyConnector
from discord.http import Route
from discord.webhook.async_ import AsyncWebhookAdapter
from yarl import URL

from adapters.contract import Gone, Rejected, Unavailable
from adapters.discord.errors import translated
from adapters.discord.limits import ImpatientClient, one_attempt

Json = dict[str, Any]

API_URL = "https://discord.com/api/v10"
TIMEOUT = 20.0
_TRANSFER_TIMEOUT = 180.0


class Rest:
    """An async context manager, whose first request must be `login`."""

    def __init__(self, token: str, api_url: str | None, proxy: str | None) -> None:
        self.token = token
        self._base = (api_url or API_URL).rstrip("/")
        self.address = str(URL(self._base).with_user(None))
        self._socks = proxy if proxy and proxy.startswith("socks") else None
        self._proxy = None if self._socks else proxy
        self._trace = one_attempt()
        self._webhooks = AsyncWebhookAdapter()  # type: ignore[no-untyped-call]

    async def __aenter__(self) -> Self:
        Route.BASE = self._base  # discord.py has one for the whole process
        self._http = ImpatientClient(asyncio.get_running_loop(), **self.transport())
        self._tokenless = aiohttp.ClientSession(
            connector=self._http.connector, connector_owner=False, trace_configs=[self._trace]
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._tokenless.close()
        await self._http.close()

    def transport(self) -> dict[str, Any]:
        """The options that make a discord.py client connect as this one does."""
        connector = (
            ProxyConnector.from_url(self._socks, limit=0) if self._socks else aiohttp.TCPConnector(limit=0)
        )
        return {"connector": connector, "proxy": self._proxy, "http_trace": self._trace}

    async def login(self) -> Json:
        """The bot's user."""
        if self._http.token:
            user = await self.call("GET", "/users/@me")
        else:
            self._http.token = self.token
            with translated(self.address):
                async with asyncio.timeout(TIMEOUT):
                    user = await self._http.static_login(self.token)
        if not isinstance(user, dict) or "username" not in user:
            raise Unavailable(f"what answers at {self.address} is not Discord's API")
        return user

    async def call(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        *,
        query: Json | None = None,
        file: Path | None = None,
        **ids: Any,
    ) -> Any:
        """`ids` fill the path. Those named `channel_id`, `guild_id` and `webhook_*` key the rate limits."""
        self._require_open()
        route = Route(method, path, **ids)
        with translated(self.address):
            async with asyncio.timeout(_TRANSFER_TIMEOUT if file else TIMEOUT):
                if not file:
                    return await self._request(route, body, query)
                with closing(_opened(file)) as upload:
                    return await self._upload(route, body, upload)

    async def download(self, url: str, target: Path, limit: int) -> None:
        self._require_open()
        try:
            with translated(str(URL(url).origin())):
                timeout = aiohttp.ClientTimeout(total=_TRANSFER_TIMEOUT, sock_read=TIMEOUT)
                async with self._tokenless.get(url, proxy=self._proxy, timeout=timeout) as response:
                    if not response.ok:
                        raise Gone("the file is no longer on Discord")
                    await _save(response, target, limit)
        except BaseException:
            await asyncio.to_thread(target.unlink, missing_ok=True)
            raise

    def _require_open(self) -> None:
        if self._tokenless.closed:
            raise Unavailable("the connection to Discord has been shut down")

    async def _request(self, route: Route, body: Any, query: Json | None) -> Any:
        if route.webhook_token:
            return await self._webhooks.request(route, self._tokenless, payload=body, proxy=self._proxy)
        return await self._http.request(route, params=query, **({} if body is None else {"json": body}))

    async def _upload(self, route: Route, body: Any, file: discord.File) -> Any:
        body = body | {"attachments": [file.to_dict(0)]}
        form: list[Json] = [
            {"name": "payload_json", "value": json.dumps(body)},
            # discord.py puts this name in a header unquoted. The payload has the exact one.
            {"name": "files[0]", "value": file.fp, "filename": re.sub(r"[^\w.-]", "_", file.filename)},
        ]
        if route.webhook_token:
            return await self._webhooks.request(route, self._tokenless, multipart=form, proxy=self._proxy)
        return await self._http.request(route, form=form)


def _opened(path: Path) -> discord.File:
    try:
        return discord.File(path)
    except OSError as error:
        raise Rejected(f"can't read {path.name}: {error.strerror}") from None


async def _save(response: aiohttp.ClientResponse, target: Path, limit: int) -> None:
    size = 0
    with await asyncio.to_thread(target.open, "wb") as file:
        async for chunk in response.content.iter_chunked(2**18):
            size += len(chunk)
            if max(size, response.content_length or 0) > limit:
                raise Rejected(f"the file is larger than {limit:,} bytes")
            await asyncio.to_thread(file.write, chunk)
