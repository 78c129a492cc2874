"""Talks to a model server in its protocol, and tries again where that may help."""

import asyncio
import json
import logging
import random
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime

import httpx

from core.model import chat, messages, responses, servers
from core.model.encode import FRESH_START, author
from core.model.faults import ATTEMPTS, Failure, from_response, rejected_tool
from core.model.quirks import Quirks
from core.model.stream import MAX_EVENT, Stream
from core.model.types import Api, Model, ModelError, OnText, Reply, Request, ToolSpec, WindowAdvice
from core.model.windows import Windows
from core.support import http as web
from core.support.clock import Clock

log = logging.getLogger(__name__)

_PAUSES = (0.25, 1, 2)
_LONGEST_WAIT = 2
"""A longer wait is left to the caller, who can tell a person of it or choose another model."""
_LONGEST_THOUGHT = 1800
"""Pings alone keep a request alive for this many seconds."""
_USAGE_WAIT = 3
"""Seconds for the usage to follow a finished reply."""
_DRAIN = 0.01
"""Real seconds for the body to end after its last event. Only then can its connection be used again."""
_TIMEOUT = httpx.Timeout(None, connect=4)  # The watchdog enforces the other time limits.
_HEADERS = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
_PROTOCOLS: dict[Api, tuple[Callable[[Request, Quirks], bytes], type[Stream]]] = {
    "chat": (chat.encode, chat.ChatStream),
    "responses": (responses.encode, responses.ResponsesStream),
    "messages": (messages.encode, messages.MessagesStream),
}


class ModelClient:
    def __init__(self, http: httpx.AsyncClient, clock: Clock) -> None:
        self._http = http
        self._clock = clock
        self._quirks: dict[tuple[str, str, Api], Quirks] = {}
        self._windows = Windows(http, clock)

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        model = request.model
        known_as = model.url, model.id, servers.api_of(model)
        quirks = self._quirks.get(known_as) or Quirks.guess(model)
        tried = {quirks}
        failures = 0
        while True:
            screen = _Screen(on_text)
            try:
                reply = await self._attempt(request, quirks, screen.show)
            except Failure as failure:
                if failure.fault == "unreachable" and known_as not in self._quirks:
                    # An address that has never answered is more likely wrong than down.
                    writer = author(model, quirks.api)
                    failure.passing &= any(each.provider == writer for each in request.messages)
                error = _error(failure, model, request.tools)
                if not error.tool and (corrected := quirks.corrected(failure, model)) not in tried:
                    log.info("Asking another way: %s", error)
                    tried.add(quirks := corrected)
                    screen.show(None)
                    continue
                failures += 1
                if error.tool or failures >= failure.attempts or failure.wait > _LONGEST_WAIT:
                    raise error from None
                log.info("Trying again: %s", error)
                screen.show(None)
                # Jitter keeps conversations that failed together from returning together.
                await self._clock.sleep(max(failure.wait, _PAUSES[failures - 1] * random.uniform(0.7, 1)))
            else:
                if quirks.drops_signed:  # This holds for one history only, so it is stored with the reply.
                    reply = replace(reply, opaque={**reply.opaque, FRESH_START: True})
                    quirks = replace(quirks, drops_signed=False)
                self._quirks[known_as] = quirks
                return reply

    async def window(self, model: Model) -> int | None:
        return await self._windows.of(model)

    def window_advice(self, model: Model) -> WindowAdvice | None:
        return self._windows.advice(model)

    async def list_models(self, url: str, key: str, api: Api | None = None) -> list[str]:
        """Returns the ids that a server offers.

        It tries once, as someone is waiting to hear whether it works.
        """
        model = Model(name=web.address(url), url=url, id="", key=key, api=api)
        api = servers.api_of(model)
        try:
            address, headers = servers.listing(url, api), servers.credentials(model, api)
            async with (
                self._clock.deadline(self._clock.now() + 15),
                self._http.stream("GET", address, headers=headers, timeout=_TIMEOUT) as response,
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

    async def _attempt(self, request: Request, quirks: Quirks, show: OnText) -> Reply:
        model = request.model
        encode, reader = _PROTOCOLS[quirks.api]
        body, stream = encode(request, quirks), reader(show, request.tools or _called_before(request))
        patience = model.timeout or servers.default_timeout(model, quirks.api)
        try:
            async with asyncio.timeout(None) as timeout:
                watchdog = _Watchdog(self._clock, timeout, patience)
                try:
                    await self._exchange(model, quirks.api, body, stream, watchdog)
                finally:
                    watchdog.stop()
        except TimeoutError:
            if not (stream.finish or stream.done):
                raise watchdog.failure() from None
        except web.FAILURES as error:
            if not (stream.finish or stream.done):
                raise _unreachable(model.url, error) from None
        return stream.reply(author(model, quirks.api), len(body), model.name)

    async def _exchange(
        self, model: Model, api: Api, body: bytes, stream: Stream, watchdog: "_Watchdog"
    ) -> None:
        url, headers = servers.endpoint(model.url, api), _HEADERS | servers.credentials(model, api)
        async with self._http.stream(
            "POST", url, content=body, headers=headers, timeout=_TIMEOUT
        ) as response:
            await self._check(response)
            chunks = response.aiter_bytes()
            async for chunk in chunks:
                before, pings = (stream.size, stream.finish), stream.pings
                stream.feed(chunk)
                if stream.done:
                    return await _drain(chunks)
                if (stream.size, stream.finish) != before:
                    watchdog.allow(_USAGE_WAIT if stream.finish else watchdog.patience)
                elif stream.pings != pings and not stream.finish:
                    watchdog.pinged()
        return None

    async def _check(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        body = (await web.read(response, 65_536)).decode(errors="replace")
        if response.has_redirect_location:
            body = f"moved to {web.address(response.headers['location'])}"
        wait = _retry_after(response.headers.get("retry-after", ""), self._clock.wall())
        failure = from_response(response.status_code, body, wait)
        if failure.fault == "unreachable":
            failure.detail = f"no model API at {web.address(str(response.url))}: {failure.detail}"
        raise failure


class _Screen:
    """Remembers whether an attempt has shown any text that a retry must take back."""

    def __init__(self, on_text: OnText | None) -> None:
        self._on_text = on_text
        self._used = False

    def show(self, piece: str | None) -> None:
        if self._on_text and (piece or self._used):
            self._used = piece is not None
            self._on_text(piece)


class _Watchdog:
    """A deadline that is cheap to push back: its alarm is set anew when it rings, not for every chunk."""

    def __init__(self, clock: Clock, timeout: asyncio.Timeout, seconds: float) -> None:
        self._clock = clock
        self._timeout = timeout
        self.patience = seconds
        self._due = clock.now() + seconds
        self._thinks_until = clock.now() + _LONGEST_THOUGHT
        self._alarm = clock.call_at(self._due, self._ring)

    def allow(self, seconds: float) -> None:
        now = self._clock.now()
        before, self._due, self._thinks_until = self._due, now + seconds, now + _LONGEST_THOUGHT
        if self._due < before:
            self._alarm.cancel()
            self._alarm = self._clock.call_at(self._due, self._ring)

    def pinged(self) -> None:
        self._due = max(self._due, min(self._clock.now() + self.patience, self._thinks_until))

    def failure(self) -> Failure:
        if self._due == self._thinks_until and self.patience < _LONGEST_THOUGHT:
            return Failure("stalled", f"only pings came for {_LONGEST_THOUGHT} s")
        return Failure("stalled", f"nothing came for {self.patience:g} s", attempts=2)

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


def _retry_after(header: str, now: float) -> float:
    with suppress(ValueError):
        return max(0, float(header))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).timestamp() - now
    return 0


def _unreachable(url: str, error: Exception) -> Failure:
    passing = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError | httpx.ProxyError)
    attempts = ATTEMPTS if passing else 2 if isinstance(error, httpx.ConnectTimeout) else 1
    return Failure("unreachable", f"{web.address(url)}: {web.cause(error)}", attempts, passing=attempts > 1)


def _error(failure: Failure, model: Model, tools: Sequence[ToolSpec] = ()) -> ModelError:
    wait = f" (it asks to wait {failure.wait:.0f} s)" if failure.wait > _LONGEST_WAIT else ""
    detail = web.excerpt(failure.detail, model.key) + wait
    if tool := rejected_tool(failure, tools):
        return ModelError("bad_tool", model, detail, tool)
    return ModelError(failure.fault, model, detail, passing=failure.passing, wait=failure.wait)


def _called_before(request: Request) -> list[ToolSpec]:
    """Returns bare specs of the tools that the history has called.

    A model that has lost its tools may still write calls like those in its history, as plain JSON.
    """
    names = {call.name for message in request.messages for call in message.calls}
    return [ToolSpec(name, "", {}) for name in names]
