"""Calls the Bot API. Each call makes one attempt, and fails only with the contract's errors."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import urlsplit

import aiohttp
from aiogram.client.default import DefaultBotProperties
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.exceptions import TelegramNetworkError
from aiogram.methods import Response, TelegramMethod
from aiogram.utils.token import TokenValidationError, validate_token
from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError
from pydantic import ValidationError

from adapters.contract import Misconfigured, PlatformError, Rejected, Unavailable
from adapters.telegram import errors, payloads

if TYPE_CHECKING:
    from aiogram import Bot

T = TypeVar("T")

CALL_SECONDS = 30.0
TRANSFER_SECONDS = 300.0
_CONNECT_SECONDS = 10.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NETWORK = (aiohttp.ClientError, OSError, EOFError, ProxyError, ProxyConnectionError, ProxyTimeoutError)


def host_of(url: str) -> str:
    """Returns the part of an address that may be shown, since a password or a path can be a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


@dataclass(frozen=True)
class _Bot:
    """All that a session reads of aiogram's `Bot`, whose import would bring every method with it."""

    token: str = field(repr=False)
    default: DefaultBotProperties = field(default_factory=DefaultBotProperties)


class Api:
    def __init__(self, token: str, url: str | None = None, proxy: str | None = None) -> None:
        url = url or "https://api.telegram.org"
        if urlsplit(url).hostname in _LOOPBACK:  # A proxy would reach its own loopback instead of ours.
            proxy = None
        self.address = host_of(url) + (f" (through {host_of(proxy)})" if proxy else "")
        try:
            self._session = _BotSession(url, proxy)
            validate_token(token)
            self._bot = cast("Bot", _Bot(token))
        except TokenValidationError:
            raise Misconfigured(f"That is not a Telegram bot's token. {errors.TOKEN_FIX}") from None
        except ValueError:
            raise Misconfigured("SIDEGATE_PROXY should be like socks5://host:1080, with its port.") from None

    async def __call__(self, method: TelegramMethod[T], seconds: float | None = None) -> T:
        try:
            return await self._session.make_request(self._bot, method, _timeout(seconds or CALL_SECONDS))
        except UnicodeDecodeError:
            raise _unreadable() from None
        except TelegramNetworkError as error:
            raise errors.outage(error.__cause__ or error, self.address) from None
        except _NETWORK as error:
            raise errors.outage(error, self.address) from None

    async def read(self, file_path: str) -> AsyncGenerator[bytes]:
        """Yields the content of a file that `getFile` has named."""
        http = await self._session.create_session()
        url = self._session.api.file_url(self._bot.token, file_path)
        try:
            async with http.get(url, timeout=_timeout(TRANSFER_SECONDS)) as response:
                if not response.ok:
                    kind = Rejected if response.status in (400, 404) else Unavailable
                    raise kind(f"Telegram answered the download with HTTP {response.status}")
                async for chunk in response.content.iter_any():
                    yield chunk
        except _NETWORK as error:
            raise errors.outage(error, self.address) from None

    async def close(self) -> None:
        await self._session.close()


def _timeout(seconds: float) -> Any:
    """Returns the time-out that aiogram hands to aiohttp.

    A separate limit on connecting shows when a request never left.
    """
    return aiohttp.ClientTimeout(total=seconds, connect=_CONNECT_SECONDS)


class _BotSession(AiohttpSession):
    def __init__(self, url: str, proxy: str | None) -> None:
        # aiohttp speaks to HTTP proxies itself, also over TLS, which aiogram's connector can't.
        self._http_proxy = proxy if proxy and proxy.startswith("http") else None
        socks_proxy = None if self._http_proxy else proxy
        super().__init__(socks_proxy, api=TelegramAPIServer.from_base(url))
        # Idle connections last a minute: the next answer then needs no new TLS handshake.
        self._connector_init.update(limit=256, keepalive_timeout=60)

    async def create_session(self) -> aiohttp.ClientSession:
        if self._session is None or self._session.closed:
            connector = self._connector_type(**self._connector_init)
            self._session = aiohttp.ClientSession(connector=connector, proxy=self._http_proxy)
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def build_form_data(self, bot: "Bot", method: TelegramMethod[T]) -> Any:
        """Encodes a request as JSON, unless it is an upload.

        JSON is quicker to write, and for Chinese a third shorter.
        """
        files: dict[str, Any] = {}
        body = self.prepare_value(method.model_dump(warnings=False, exclude_none=True), bot, files)
        if files:
            return super().build_form_data(bot, method)
        return aiohttp.BytesPayload(body.encode(), content_type="application/json")

    def check_response(
        self, bot: "Bot", method: TelegramMethod[T], status_code: int, content: str
    ) -> Response[T]:
        if status_code != 200:
            raise _refusal(status_code, content.replace(bot.token.partition(":")[2], "[token]"))
        try:
            response = _response_model(method.__returning__).model_validate(payloads.loads(content))
        except (ValueError, TypeError) as error:
            raise _unreadable(_faulty_field(error)) from None
        if not response.ok:
            raise _unreadable()
        if response.result is None:
            raise _unreadable(": result is missing")
        return response


@cache  # Pydantic holds these only weakly, and would build them again after each garbage collection.
def _response_model(result: Any) -> type[Response[Any]]:
    return Response[result]


def _unreadable(detail: str = "") -> Unavailable:
    return Unavailable(f"Telegram's answer could not be read{detail}", uncertain=True)


def _faulty_field(error: Exception) -> str:
    """Names the field of an answer that is at fault.

    The error's own text is not used, because it quotes the answer.
    """
    if not isinstance(error, ValidationError) or not (first := error.errors()[0])["loc"]:
        return ""
    return f": {'.'.join(map(str, first['loc']))} is {'missing' if first['type'] == 'missing' else 'invalid'}"


def _refusal(status: int, content: str) -> PlatformError:
    try:
        body = payloads.loads(content)
        description, parameters = str(body["description"])[:300], dict(body.get("parameters", {}))
    except (ValueError, LookupError, TypeError):  # A web server on the way sent its own error page.
        description, parameters = "", {}
    return errors.refusal(status, description, parameters)
