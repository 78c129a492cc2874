"""Discord's REST API, with one attempt a request.

discord.py's public API can't do that: it sleeps through rate limits and repeats failed requests. Payloads
stay dictionaries, because the library's models cost more to build than all else on a message's way.
"""

import asyncio
import json
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, Self

import aiohttp
import discord
from yarl import URL

from adapters import network
from adapters.contract import Gone, Rejected, Unavailable
from adapters.discord.errors import translated
from adapters.discord.limits import RateLimits, raise_if_retryable

Json = dict[str, Any]

API_URL = "https://discord.com/api/v10"
TIMEOUT = 20.0
_TRANSFER_TIMEOUT = 180.0
_USER_AGENT = f"DiscordBot (https://github.com/Rapptz/discord.py, {discord.__version__}) Sidegate"


class Rest:
    """Requests can be made while this is entered as an async context manager."""

    def __init__(self, token: str, api_url: str | None, proxy: str | None) -> None:
        self.token = token
        self.base = (api_url or API_URL).rstrip("/")
        self.address = str(URL(self.base).with_user(None))
        self.proxy = proxy
        self._limits = RateLimits()

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=network.connector(self.proxy),
            proxy=network.http_proxy(self.proxy),
            headers={"User-Agent": _USER_AGENT},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def login(self) -> Json:
        """Returns the bot's user."""
        user = await self.call("GET", "/users/@me")
        if not isinstance(user, dict) or "username" not in user:
            raise Unavailable(f"what answers at {self.address} is not Discord's API")
        return user

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Json | None = None,
        file: Path | None = None,
        **ids: Any,
    ) -> Any:
        """Makes one request of Discord's API.

        `ids` fill the path. Rate limits go by `channel_id`, `guild_id` or `webhook_token`.
        """
        self._require_open()
        interaction = ids.get("webhook_token")
        route = f"{method} {path} {interaction or ids.get('channel_id') or ids.get('guild_id')}"
        self._limits.spend(route)
        url = self.base + path.format_map(ids)
        headers = {} if interaction else {"Authorization": f"Bot {self.token}"}
        with translated(self.address), ExitStack() as files:
            payload: Json = (
                {"data": _form(body, file, files.enter_context(_opened(file)))} if file else {"json": body}
            )
            async with (
                asyncio.timeout(_TRANSFER_TIMEOUT if file else TIMEOUT),
                self._session.request(method, url, params=query, headers=headers, **payload) as response,
            ):
                await raise_if_retryable(response)
                self._limits.learn(route, response.headers)
                content = await response.read()
            answer = json.loads(content) if content and response.content_type == "application/json" else None
            if not response.ok:
                raise discord.HTTPException(response, answer)
            return answer

    async def download(self, url: str, target: Path, limit: int) -> None:
        self._require_open()
        try:
            with translated(str(URL(url).origin())):
                timeout = aiohttp.ClientTimeout(total=_TRANSFER_TIMEOUT, sock_read=TIMEOUT)
                async with self._session.get(url, timeout=timeout) as response:
                    await raise_if_retryable(response)
                    if not response.ok:
                        raise Gone("the file is no longer on Discord")
                    await _save(response, target, limit)
        except BaseException:
            await asyncio.to_thread(target.unlink, missing_ok=True)
            raise

    def _require_open(self) -> None:
        if self._session.closed:
            raise Unavailable("the connection to Discord has been shut down")


def _opened(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise Rejected(f"can't read {path.name}: {error.strerror}") from None


def _form(body: Json, path: Path, content: BinaryIO) -> aiohttp.FormData:
    """Builds an upload's form.

    The payload carries the file's exact name, so the header gets only characters that are safe there.
    """
    form = aiohttp.FormData(quote_fields=False)
    form.add_field("payload_json", json.dumps(body | {"attachments": [{"id": 0, "filename": path.name}]}))
    form.add_field("files[0]", content, filename=re.sub(r"[^\w.-]", "_", path.name))
    return form


async def _save(response: aiohttp.ClientResponse, target: Path, limit: int) -> None:
    size = 0
    with await asyncio.to_thread(target.open, "wb") as file:
        async for chunk in response.content.iter_chunked(2**18):
            size += len(chunk)
            if max(size, response.content_length or 0) > limit:
                raise Rejected(f"the file is larger than {limit:,} bytes")
            await asyncio.to_thread(file.write, chunk)
