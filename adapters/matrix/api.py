"""The client-server API, with one attempt a request.

matrix-nio's own client is not used: it retries by itself, and handles a sync before its events are stored.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import aiohttp_socks
from yarl import URL

from adapters import network
from adapters.contract import BadToken, Forbidden, Gone, PlatformError, Rejected, RetryAfter, Unavailable

Json = dict[str, Any]

TIMEOUT = 20.0
TRANSFER_TIMEOUT = 180.0
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
)


class PasswordNeeded(Forbidden):
    """The server does this only for someone who gives the account's password."""


class ApprovalNeeded(Forbidden):
    """The server does this only once someone has approved it in a browser, as the account's holder."""

    def __init__(self, address: str) -> None:
        super().__init__(f"it must first be approved at {address}")
        self.address = address


class AccountLocked(Unavailable):
    """The token is good again once an administrator lifts the lock."""


_BY_STATUS: dict[int, type[PlatformError]] = {401: BadToken, 403: Forbidden}


def field(value: object, *path: str) -> Json:
    """Returns the object at this path, or an empty one. Any member of a room can send any JSON."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def string(value: Json, name: str) -> str:
    return found if isinstance(found := value.get(name), str) else ""


async def _once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Sends a request only once.

    aiohttp would repeat a PUT whose connection was lost, without a new look at who is in the room.
    """
    try:
        return await send(request)
    except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
        if request.method != "PUT" or isinstance(error, _NEVER_SENT):
            raise
        raise aiohttp.ClientConnectionError from error


class Homeserver:
    """Requests can be made while this is entered as an async context manager."""

    def __init__(self, url: str, token: str, proxy: str | None) -> None:
        self.address = str(URL(url).with_user(None))
        self._token, self._proxy = token, proxy

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=network.connector(self._proxy),
            proxy=network.http_proxy(self._proxy),
            headers={"User-Agent": "Sidegate"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            middlewares=(_once,),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, *path: str, **query: str | int) -> Any:
        return await self.call("GET", "client", "v3", *path, params=query)

    async def post(self, *path: str, body: Json) -> Any:
        return await self.call("POST", "client", "v3", *path, json=body)

    async def put(self, *path: str, body: Json) -> Any:
        return await self.call("PUT", "client", "v3", *path, json=body)

    async def call(self, method: str, *path: str, timeout: float = TIMEOUT, **options: Any) -> Any:
        async with self.request(method, *path, timeout=timeout, **options) as response:
            content = await response.read()
        try:
            return json.loads(content)
        except ValueError:
            raise Unavailable(f"what answers at {self.address} is not a Matrix server") from None

    @asynccontextmanager
    async def request(
        self, method: str, *path: str, timeout: float, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Makes one request of the homeserver.

        Each piece of the path, which follows `/_matrix`, is escaped.
        """
        if self._session.closed:
            raise Unavailable("Matrix is not connected")
        route = "/".join(quote(piece, safe="") for piece in path)
        url = URL(f"{self.address.rstrip('/')}/_matrix/{route}", encoded=True)
        headers = options.pop("headers", {}) | (
            {"Authorization": f"Bearer {self._token}"} if self._token else {}
        )
        try:
            async with (
                asyncio.timeout(timeout),
                self._session.request(method, url, headers=headers, **options) as response,
            ):
                if not response.ok:
                    raise await self._refusal(response)
                yield response
        except _NEVER_SENT as error:
            raise Unavailable(f"can't reach {self.address}: {type(error).__name__}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(
                f"no answer from {self.address}: {type(error).__name__}", uncertain=True
            ) from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> PlatformError:
        body: Json = {}
        with suppress(ValueError):
            body = field(json.loads(await response.read()))
        code, status = string(body, "errcode"), response.status
        cause = string(body, "error") or f"HTTP {status}"
        cause = (cause.replace(self._token, "…") if self._token else cause)[:200]
        if status == 429:
            header = response.headers.get("Retry-After", "")
            return RetryAfter(
                body.get("retry_after_ms", 0) / 1000 or (int(header) if header.isdecimal() else 5)
            )
        if status == 413:
            return Rejected(f"it is too large for {self.address}")
        if code == "M_USER_LOCKED":
            return AccountLocked(f"an administrator of {self.address} has locked the bot's account")
        if status == 401 and "flows" in body:
            for stage in ("m.oauth", "org.matrix.cross_signing_reset"):
                if (address := string(field(body, "params", stage), "url")).isprintable() and address:
                    return ApprovalNeeded(address)
            return PasswordNeeded(cause)
        if status >= 500 or not code:  # Without a code, it comes from a proxy in front of the server.
            return Unavailable(f"{self.address} answered HTTP {status}", uncertain=status >= 500)
        if code == "M_NOT_FOUND" or "relation to unknown event" in cause:
            return Gone(cause)
        return _BY_STATUS.get(status, Rejected)(cause)
