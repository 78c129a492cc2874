"""Receives updates as Telegram's posts. The webhook outlives the process, so updates wait for its return."""

import asyncio
import hmac
import logging
import secrets

from aiogram.methods import GetWebhookInfo, SetWebhook
from aiohttp import web

from adapters.contract import BadToken, Misconfigured, PlatformError, Rejected
from adapters.telegram import payloads
from adapters.telegram.api import Api, host_of
from adapters.telegram.incoming import UpdateReceiver
from adapters.telegram.payloads import UPDATE_TYPES
from adapters.telegram.retries import persist

log = logging.getLogger(__name__)

BODY_LIMIT = 4 * 2**20
CHECK_SECONDS = 60.0


class WebhookServer:
    def __init__(self, api: Api, receiver: UpdateReceiver, url: str, secret: str | None) -> None:
        self._api, self._receiver, self._url = api, receiver, url
        self._secret = secret or secrets.token_urlsafe(32)
        self._heard = False

    async def serve(self, listen: str) -> None:
        app = web.Application(client_max_size=BODY_LIMIT)
        app.router.add_post("/{path:.*}", self._receive)  # The proxy in front may rewrite the path.
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await _bind(runner, listen)
            await persist(self._register, self._receiver.disconnected)
            self._receiver.connected()
            await self._watch()
        finally:
            await runner.cleanup()

    async def _receive(self, request: web.Request) -> web.Response:
        offered = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")
        if not hmac.compare_digest(offered.encode(errors="replace"), self._secret.encode()):
            raise web.HTTPUnauthorized
        try:
            update = payloads.loads((await request.read()).decode())
        except (ValueError, ConnectionError):
            raise web.HTTPBadRequest from None
        if not isinstance(update, dict):
            raise web.HTTPBadRequest
        self._heard = True
        self._receiver.connected()
        await self._receiver.take([update])
        return web.Response()

    async def _register(self) -> None:
        try:
            await self._api(
                SetWebhook(url=self._url, secret_token=self._secret, allowed_updates=UPDATE_TYPES)
            )
        except Rejected as error:
            raise Misconfigured(
                f"Can't set the webhook at {host_of(self._url)}. {error}. SIDEGATE_TELEGRAM_WEBHOOK_URL must "
                "be a public https:// address on port 443, 80, 88 or 8443; unset it to poll instead."
            ) from None

    async def _watch(self) -> None:
        """Checks the webhook now and then.

        Silence may mean that nobody writes or that posts fail. Only Telegram knows which.
        """
        while True:
            self._heard = False
            await asyncio.sleep(CHECK_SECONDS)
            try:
                await self._check()
            except BadToken:
                raise
            except PlatformError as error:
                self._receiver.disconnected(str(error))

    async def _check(self) -> None:
        info = await self._api(GetWebhookInfo())
        if info.url != self._url:
            log.warning("Another program changed the bot's webhook; setting it again")
            await self._register()
        elif info.pending_update_count and info.last_error_message and not self._heard:
            self._receiver.disconnected(
                f"Telegram can't post to {host_of(self._url)}: {info.last_error_message}"
            )
            return
        self._receiver.connected()


async def _bind(runner: web.AppRunner, listen: str) -> None:
    host, _, port = listen.rpartition(":")
    try:
        await web.TCPSite(runner, host.strip("[]") or "127.0.0.1", int(port)).start()
    except OSError as error:
        raise Misconfigured(
            f"Can't listen on {listen}: {error.strerror}. Change SIDEGATE_TELEGRAM_WEBHOOK_LISTEN."
        ) from None
