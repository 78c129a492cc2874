"""Talks to any OpenAI-compatible server, and tries again where that may help."""

import asyncio
import json
import logging
import random
from collections.abc import AsyncIterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache

import httpx

from core.model.encode import encode
from core.model.faults import ATTEMPTS, Failure, from_response
from core.model.quirks import Quirks
from core.model.stream import MAX_EVENT, Stream
from core.model.types import Model, ModelError, OnText, Reply, Request
from core.support import http as web
from core.support.clock import Clock

log = logging.getLogger(__name__)

_PAUSES = (0.25, 1, 2)
_LONGEST_WAIT = 60
"""A server that asks for longer is reported as busy at once."""
_USAGE_WAIT = 3
"""Seconds for the usage to follow a finished reply."""
_DRAIN = 0.01
"""Real seconds for the body to end after `[DONE]`. Only then can its connection be used again."""
_TIMEOUT = httpx.Timeout(None, connect=4)  # the rest is the watchdog's
_HEADERS = {"Content-Type": "application/json", "Accept-Encoding": "identity"}


class ModelClient:
    def __init__(self, http: httpx.AsyncClient, clock: Clock, *, patience: float = 120) -> None:
        """`patience` is how many seconds a model may go without saying anything."""
        self._http = http
        self._clock = clock
        self._patience = patience
        self._quirks: dict[tuple[str, str], Quirks] = {}

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        model = request.model
        quirks = self._quirks.get((model.url, model.id)) or Quirks.guess(model)
        tried = {quirks}
        failures = 0
        while True:
            screen = _Screen(on_text)
            try:
                reply = await self._attempt(model, encode(request, quirks), Stream(screen.show))
            except Failure as failure:
                error = _error(failure, model)
                if (corrected := quirks.corrected(failure.detail)) not in tried:
                    tried.add(quirks := corrected)
                    screen.clear()
                    continue
                failures += 1
                if failures >= failure.attempts or failure.wait > _LONGEST_WAIT:
                    raise error from None
                log.info("Trying again: %s", error)
                screen.clear()
                # Jitter keeps conversations that failed together from returning together.
                await self._clock.sleep(max(failure.wait, _PAUSES[failures - 1] * random.uniform(0.7, 1)))
            else:
                self._quirks[model.url, model.id] = quirks
                return reply

    async def list_models(self, url: str, key: str) -> list[str]:
        """The ids that a server offers. Tries once, as someone is waiting to hear whether it works."""
        model = Model(name=web.address(url), url=url, id="", key=key)
        try:
            async with (
                self._clock.deadline(self._clock.now() + 15),
                self._http.stream(
                    "GET", _endpoint(url, "models"), headers=_authorisation(key), timeout=_TIMEOUT
                ) as response,
            ):
                await self._check(response)
                listing = json.loads(await web.read(response, MAX_EVENT))
            models = listing if isinstance(listing, list) else listing["data"] or ()
            return [str(each["id"]) for each in models]
        except Failure as failure:
            problem = failure
        except TimeoutError:
            problem = Failure("stalled", "no list of models within 15 s")
        except web.FAILURES as error:
            problem = _unreachable(url, error)
        except (ValueError, LookupError, TypeError, RecursionError):
            problem = Failure("garbled", "the answer is not a list of models")
        raise _error(problem, model)

    async def _attempt(self, model: Model, body: bytes, stream: Stream) -> Reply:
        try:
            async with asyncio.timeout(None) as timeout:
                watchdog = _Watchdog(self._clock, timeout, self._patience)
                try:
                    await self._exchange(model, body, stream, watchdog)
                finally:
                    watchdog.stop()
        except TimeoutError:
            if not (stream.finish or stream.done):
                raise Failure("stalled", f"nothing came for {self._patience:g} s", attempts=2) from None
        except web.FAILURES as error:
            if not (stream.finish or stream.done):
                raise _unreachable(model.url, error) from None
        return stream.reply(model.url, len(body))

    async def _exchange(self, model: Model, body: bytes, stream: Stream, watchdog: "_Watchdog") -> None:
        url, headers = _endpoint(model.url, "chat/completions"), _HEADERS | _authorisation(model.key)
        async with self._http.stream(
            "POST", url, content=body, headers=headers, timeout=_TIMEOUT
        ) as response:
            await self._check(response)
            chunks = response.aiter_bytes()
            async for chunk in chunks:
                before = stream.size, stream.finish
                stream.feed(chunk)
                if stream.done:
                    return await _drain(chunks)
                if (stream.size, stream.finish) != before:
                    watchdog.allow(_USAGE_WAIT if stream.finish else self._patience)
        return None

    async def _check(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        body = (await web.read(response, 65_536)).decode(errors="replace")
        if response.has_redirect_location:
            body = f"moved to {web.address(response.headers['location'])}"
        wait = _retry_after(response.headers.get("retry-after", ""), self._clock.now())
        failure = from_response(response.status_code, body, wait)
        if failure.fault == "unreachable":
            failure.detail = f"no model API at {web.address(str(response.url))}: {failure.detail}"
        raise failure


class _Screen:
    """Remembers whether an attempt has shown any text that a retry must take back."""

    def __init__(self, on_text: OnText | None) -> None:
        self._on_text = on_text
        self._used = False

    def show(self, piece: str) -> None:
        if self._on_text:
            self._used = True
            self._on_text(piece)

    def clear(self) -> None:
        if self._on_text and self._used:
            self._on_text(None)


class _Watchdog:
    """A deadline that is cheap to push back: its alarm is set anew when it rings, not for every chunk."""

    def __init__(self, clock: Clock, timeout: asyncio.Timeout, seconds: float) -> None:
        self._clock = clock
        self._timeout = timeout
        self._due = clock.now() + seconds
        self._alarm = clock.call_at(self._due, self._ring)

    def allow(self, seconds: float) -> None:
        before, self._due = self._due, self._clock.now() + seconds
        if self._due < before:
            self._alarm.cancel()
            self._alarm = self._clock.call_at(self._due, self._ring)

    def stop(self) -> None:
        self._alarm.cancel()

    def _ring(self) -> None:
        if self._clock.now() < self._due:
            self._alarm = self._clock.call_at(self._due, self._ring)
        elif not self._timeout.expired():
            self._timeout.reschedule(0)


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN):
            async for _ in chunks:
                pass


@lru_cache(maxsize=64)  # parsing a URL costs about as much as encoding a request
def _endpoint(base: str, path: str) -> httpx.URL:
    url = httpx.URL(base.strip())
    return url.copy_with(path=f"{url.path.rstrip('/').removesuffix('/chat/completions')}/{path}")


def _authorisation(key: str) -> dict[str, str]:
    if not (key.isascii() and key.strip().isprintable()):
        raise Failure("key", "the key holds a character that no key has")
    return web.bearer(key)


def _retry_after(header: str, now: float) -> float:
    with suppress(ValueError):
        return max(0, float(header))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).timestamp() - now
    return 0


def _unreachable(url: str, error: Exception) -> Failure:
    passing = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError | httpx.ProxyError)
    attempts = ATTEMPTS if passing else 2 if isinstance(error, httpx.ConnectTimeout) else 1
    return Failure("unreachable", f"{web.address(url)}: {web.cause(error)}", attempts)


def _error(failure: Failure, model: Model) -> ModelError:
    wait = f" (it asks to wait {failure.wait:.0f} s)" if failure.wait > _LONGEST_WAIT else ""
    return ModelError(failure.fault, model, web.excerpt(failure.detail, model.key) + wait)
