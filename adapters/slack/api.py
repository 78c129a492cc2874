"""Slack's Web API through slack_sdk, with one attempt a request."""

import asyncio
import json
import logging
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from adapters import network
from adapters.contract import BadToken, Forbidden, Rejected, Unavailable
from adapters.slack.errors import translated
from adapters.slack.manifest import APPS, SCOPES

Json = dict[str, Any]

NAME = "slack"
TIMEOUT = 20.0
_TRANSFER_TIMEOUT = 180.0

SDK_LOG = logging.Logger("slack_sdk")
"""The SDK would log people's words and the socket's ticket, so it gets a logger that is turned off."""
SDK_LOG.disabled = True
# An operator can do nothing about this, and a sign of typing that fails does no harm.
warnings.filterwarnings("ignore", r"assistant\.threads\.setStatus is deprecated")


@dataclass(frozen=True, slots=True)
class BotIdentity:
    user: str = ""
    bot: str = ""
    name: str = ""
    workspace: str = ""
    url: str = ""
    missing_scopes: tuple[str, ...] = ()


class SlackApi:
    """Requests can be made while this is entered as an async context manager."""

    def __init__(self, bot_token: str, app_token: str, *, api_url: str | None, proxy: str | None) -> None:
        self._bot_token, self._app_token = bot_token, app_token
        self._base = URL(api_url or AsyncWebClient.BASE_URL)
        self.address = str(self._base.with_user(None)).rstrip("/")
        self.proxy = proxy
        self.me = BotIdentity()

    async def __aenter__(self) -> Self:
        self.rejection: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """This gets the cause and the next step once Slack has rejected a token."""
        self._session = aiohttp.ClientSession(
            connector=network.connector(self.proxy),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )
        self.client = AsyncWebClient(
            base_url=str(self._base),
            session=self._session,
            ssl=network.tls(),
            retry_handlers=[],
            logger=SDK_LOG,
        )
        self.client.proxy = network.http_proxy(self.proxy)  # Given none, it takes the environment's.
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def call(self, method: str, **arguments: Any) -> Json:
        """Calls a method of the Web API as the bot. Arguments that are None or empty text are left out."""
        form = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in arguments.items()
            if value not in (None, "")
        }
        answer = (await self._as_bot(method, form)).data
        assert isinstance(answer, dict)
        return answer

    async def set_status(self, channel: str, thread: str, status: str) -> None:
        """Sets a thread's status.

        An empty one, which `call` would leave out, ends the one that is showing.
        """
        form = {"channel_id": channel, "thread_ts": thread, "status": status}
        await self._as_bot("assistant.threads.setStatus", form)

    async def sign_in(self) -> BotIdentity:
        answer = await self._as_bot("auth.test", {})
        granted = answer.headers.get("x-oauth-scopes", ",".join(SCOPES)).replace(" ", "").split(",")
        missing = tuple(scope for scope in SCOPES if scope not in granted)
        self.me = BotIdentity(
            answer["user_id"], answer["bot_id"], answer["user"], answer["team"], answer["url"], missing
        )
        return self.me

    async def socket_address(self) -> str:
        fix = f"Generate one with the scope connections:write, under Basic Information at {APPS}"
        if not self._app_token:
            raise self._rejected("slack_app_token is not set", fix)
        try:
            return str((await self._request("apps.connections.open", {}, self._app_token))["url"])
        except (BadToken, Forbidden) as error:
            cause = error if isinstance(error, BadToken) else "it lacks connections:write"
            raise self._rejected(f"Slack rejected slack_app_token ({cause})", fix) from None

    @asynccontextmanager
    async def transfer(
        self, method: str, url: str, *, signed: bool = False, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Requests an address that Slack gave. The token goes only to Slack, so no redirect is followed."""
        target = URL(url)
        slacks = target.scheme == "https" and (target.host or "").endswith((".slack.com", ".slack-gov.com"))
        if not (slacks or (target.is_absolute() and target.origin() == self._base.origin())):
            raise Rejected("the file is kept outside Slack")
        headers = {"Authorization": f"Bearer {self._bot_token}"} if signed else {}
        async with (
            self._attempt(_TRANSFER_TIMEOUT),
            self._session.request(
                method, target, headers=headers, proxy=self.client.proxy, allow_redirects=False, **options
            ) as response,
        ):
            if response.status == 429 or response.status >= 500:
                raise Unavailable(f"Slack at {target.host} answered {response.status}")
            yield response

    async def _as_bot(self, method: str, form: Json) -> AsyncSlackResponse:
        try:
            return await self._request(method, form, self._bot_token)
        except BadToken as error:
            fix = f"Copy the Bot User OAuth Token from Install App at {APPS}"
            raise self._rejected(f"Slack rejected slack_bot_token ({error})", fix) from None

    async def _request(self, method: str, form: Json, token: str) -> AsyncSlackResponse:
        async with self._attempt(TIMEOUT):
            return await self.client.api_call(method, data=form, headers={"Authorization": f"Bearer {token}"})

    @asynccontextmanager
    async def _attempt(self, seconds: float) -> AsyncIterator[None]:
        if self._session.closed:  # The SDK would open a session of its own, without the proxy.
            raise Unavailable("Slack is not connected")
        with translated(self.address):
            async with asyncio.timeout(seconds):
                yield

    def _rejected(self, cause: str, fix: str) -> BadToken:
        error = BadToken(cause, fix)
        if not self.rejection.done():
            self.rejection.set_result(str(error))
        return error
