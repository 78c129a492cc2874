"""The queue of updates, and its two ways out: long polling and a webhook."""

import asyncio
import contextlib
import itertools
import json
import re
import time
from collections import deque

import aiohttp

from tests.fakes.telegram.rules import Malformed, Refusal, bad_request
from tests.fakes.telegram.server import Server


class Updates(Server):
    def __init__(self):
        super().__init__()
        self.pending: deque[tuple[int, str]] = deque()
        """Updates that the bot has not acknowledged: (id, JSON)."""
        self.next_update_id = 1000
        self.allowed_updates: list[str] = []
        """The saved filter. Empty lets everything through."""
        self.webhook = ""
        self.webhook_error = ""
        self._secret = ""
        self._courier = None
        self._poll = None
        self._arrival = asyncio.Event()

    async def __aexit__(self, *_):
        await self._stop_courier()
        self._poll = None
        self._wake()
        await super().__aexit__()

    def push(self, kind, content):
        """Queue any update. `content` is a dict, or JSON text."""
        if self.allowed_updates and kind not in self.allowed_updates:
            return
        text = content if isinstance(content, str) else json.dumps(content)
        self.pending.append((self.next_update_id, f'{{"update_id":{self.next_update_id},"{kind}":{text}}}'))
        self.next_update_id += 1
        self._wake()

    def _wake(self):
        self._arrival.set()
        self._arrival = asyncio.Event()

    async def api_getUpdates(self, offset=0, limit=100, timeout=0, allowed_updates=None):
        if self.webhook:
            raise Refusal(
                409,
                "Conflict: can't use getUpdates method while webhook is active; "
                "use deleteWebhook to delete the webhook first",
            )
        if allowed_updates is not None:
            self.allowed_updates = allowed_updates
        while self.pending and self.pending[0][0] < offset:
            self.pending.popleft()
        token, self._poll = self.token, object()
        poll = self._poll
        self._wake()
        self.changed()
        if not self.pending and timeout:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    while not self.pending and self._poll is poll:
                        await self._arrival.wait()
        self._admit(token)
        if self._poll is not poll:
            raise Refusal(
                409,
                "Conflict: terminated by other getUpdates request; "
                "make sure that only one bot instance is running",
            )
        return f"[{','.join(text for _, text in itertools.islice(self.pending, limit))}]"

    async def api_setWebhook(self, url, secret_token="", allowed_updates=None, max_connections=40):
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", secret_token):
            raise Malformed("secret token contains unallowed characters")
        if not url.startswith(("https://", "http://127.0.0.1:")):
            raise bad_request("bad webhook: An HTTPS URL must be provided for webhook")
        await self._stop_courier()
        self.webhook, self._secret, self._poll = url, secret_token, None
        if allowed_updates is not None:
            self.allowed_updates = allowed_updates
        if url.startswith("http://127.0.0.1:"):  # nothing ever leaves this machine
            self._courier = asyncio.create_task(self._deliver())
        self._wake()
        return True

    async def api_deleteWebhook(self, drop_pending_updates=False):
        await self._stop_courier()
        self.webhook = ""
        if drop_pending_updates:
            self.pending.clear()
        return True

    def api_getWebhookInfo(self):
        info = {"url": self.webhook, "has_custom_certificate": False}
        if self.webhook_error:
            info |= {"last_error_date": int(time.time()), "last_error_message": self.webhook_error}
        return info | {"pending_update_count": len(self.pending)}

    async def _stop_courier(self):
        if courier := self._courier:
            self._courier = None
            courier.cancel()
            await asyncio.wait([courier])

    async def _deliver(self):
        headers = {"X-Telegram-Bot-Api-Secret-Token": self._secret, "Content-Type": "application/json"}
        async with aiohttp.ClientSession(headers=headers) as http:
            while True:
                while not self.pending:
                    await self._arrival.wait()
                try:
                    async with http.post(self.webhook, data=self.pending[0][1]) as response:
                        response.raise_for_status()
                except aiohttp.ClientError as error:
                    self.webhook_error = f"Wrong response from the webhook: {type(error).__name__}"
                    await asyncio.sleep(0.05)
                else:
                    self.pending.popleft()
                    self.webhook_error = ""
                self.changed()
