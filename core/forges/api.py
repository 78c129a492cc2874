"""A forge's HTTP API: paging, ETags, rate limits, bounded answers and typed errors."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from core.forges.errors import BadToken, Down, ForgeError, NoPermission, NotFound, RateLimited, Refused
from core.support import http
from core.support.clock import LONG_AGO, Clock

T = TypeVar("T")

MAX_BYTES = 8_000_000
"""This bounds one answer, and four times it bounds all the pages of a list."""
MAX_PAGES = 40
MAX_LOG_BYTES = 128_000_000
_CACHE_BYTES = 8_000_000
_SECONDS = 120
_REDIRECTS = 3
_LONGEST_WAIT = 3600
_ERRORS: dict[int, type[ForgeError]] = {401: BadToken, 403: NoPermission, 404: NotFound, 410: NotFound}
_REFUSALS = (400, 405, 406, 409, 412, 413, 422, 423)


@dataclass(frozen=True)
class Answer:
    body: bytes
    headers: httpx.Headers
    has_next: bool

    def read(self, shape: type[T]) -> T:
        try:
            value: T = _adapter(shape).validate_json(self.body)  # type: ignore[arg-type]
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            detail = f"its `{place}` is missing or wrong" if place else "is the address right?"
            raise Down(f"the answer is not this kind of forge's: {detail}") from None
        return value


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


class Api:
    def __init__(
        self, client: httpx.AsyncClient, clock: Clock, root: str, token: str, headers: Mapping[str, str]
    ) -> None:
        self._client, self._clock, self._root, self._token = client, clock, root, token
        self._headers = {**headers, **http.bearer(token)}
        self._cache: dict[httpx.URL, Answer] = {}
        self._quiet_until = LONG_AGO

    async def get(self, shape: type[T], path: str, **query: str | int) -> T:
        return (await self.ask("GET", path, query=query)).read(shape)

    async def pages(
        self, shape: type[T], path: str, size: tuple[str, int], within: str = "", **query: str | int
    ) -> list[T]:
        """Reads a whole list, which may be `within` an object.

        The pages are counted here, and a link only shows that there is another. So no link can lead the
        token away, and a forge that doesn't know its own address still works.
        """
        items: list[T] = []
        room = 4 * MAX_BYTES
        for number in range(1, MAX_PAGES + 1):
            answer = await self.ask("GET", path, query={**query, size[0]: size[1], "page": number})
            page = _items(answer, shape, within)
            items += page
            total = _number(answer.headers, "x-total-count") or 0
            # A full page keeps its ETag when another begins after it, so its stored links can be outdated.
            maybe = "etag" in answer.headers and len(page) == size[1]
            if not page or not (answer.has_next or total > len(items) or maybe):
                return items
            if (room := room - len(answer.body)) < 0:
                break
        raise Down(f"the list is too long to read: it goes on after {len(items)} entries")

    async def ask(
        self, method: str, path: str, body: object = None, query: Mapping[str, str | int] | None = None
    ) -> Answer:
        url = self._url(path, query)
        known = self._cache.get(url) if method == "GET" else None
        headers = {"If-None-Match": known.headers["etag"]} if known else {}
        async with self._open(method, url, body, headers) as response:
            if known and response.status_code == 304:
                answer = known
            else:
                data = await http.read(response, MAX_BYTES + 1)
                if len(data) > MAX_BYTES:
                    raise Down(f"the answer is longer than {MAX_BYTES // 10**6} MB")
                more = "next" in response.links or bool(response.headers.get("x-next-page"))
                answer = Answer(data, response.headers, more)
        if method == "GET" and "etag" in answer.headers:
            self._remember(url, answer)
        return answer

    async def tail(self, path: str, limit: int, root: str = "") -> str:
        """Reads the end of a log, which forges often keep on another host."""
        end, total = b"", 0
        async with self._open("GET", self._url(path, root=root), None, {}, may_leave=True) as response:
            if response.headers.get("content-type", "").startswith("text/html"):
                raise NotFound("a page came in place of the log")
            async for chunk in response.aiter_bytes():
                end, total = (end + chunk)[-limit:], total + len(chunk)
                if total > MAX_LOG_BYTES:
                    raise Refused(f"the log is longer than {MAX_LOG_BYTES // 10**6} MB")
        if total > limit:  # Half a line could start with half a secret, which nothing would recognise.
            end = end.partition(b"\n")[2] or end
        return end.decode(errors="replace").replace(self._token, "[key]")

    def _url(self, path: str, query: Mapping[str, str | int] | None = None, root: str = "") -> httpx.URL:
        if {".", ".."} & set(path.split("/")):
            raise NotFound("no name on a forge has . or .. as a part")
        try:
            return httpx.URL((root or self._root) + path, params=query or None)
        except http.FAILURES as error:
            raise Down(http.cause(error)) from None

    def _remember(self, url: httpx.URL, answer: Answer) -> None:
        self._cache.pop(url, None)
        self._cache[url] = answer
        size = sum(len(each.body) + 2000 for each in self._cache.values())
        while size > _CACHE_BYTES:
            size -= len(self._cache.pop(next(iter(self._cache))).body) + 2000

    @asynccontextmanager
    async def _open(
        self, method: str, url: httpx.URL, body: object, extra: Mapping[str, str], may_leave: bool = False
    ) -> AsyncIterator[httpx.Response]:
        if (wait := self._quiet_until - self._clock.now()) > 0:
            raise RateLimited("the token's requests are used up", wait)
        first, home = url, True
        try:
            async with self._clock.deadline(self._clock.now() + _SECONDS):
                for _ in range(_REDIRECTS + 1):
                    headers = {**self._headers, **extra} if home else {}
                    async with self._client.stream(
                        method, url, json=body, headers=headers, follow_redirects=False
                    ) as response:
                        if not response.has_redirect_location:
                            await self._judge(response, home)
                            yield response
                            return
                        url = url.join(response.headers["location"])
                    home = home and (url.scheme, url.netloc) == (first.scheme, first.netloc)
                    if not home and not (may_leave and url.scheme in ("https", first.scheme)):
                        place = http.excerpt(f"{url.scheme}://{url.netloc.decode()}", self._token)
                        raise Down(f"it redirects to {place}, which is not the forge's address")
        except TimeoutError:
            raise Down("timed out") from None
        except http.FAILURES as error:
            raise Down(http.excerpt(http.cause(error), self._token)) from None
        raise Down("it redirects too many times")

    async def _judge(self, response: httpx.Response, home: bool) -> None:
        """Raises what the status means, and notes when the forge wants a pause."""
        status, headers = response.status_code, response.headers
        failed = not response.is_success and status != 304
        words = _message(await http.read(response, 20_000)) if failed else ""
        cause = http.excerpt(words, self._token) or f"HTTP {status}"
        if not home:
            if failed:
                raise (NotFound if status == 404 else Down)(f"the log's host answered with HTTP {status}")
            return
        spent = _number(headers, "x-ratelimit-remaining", "ratelimit-remaining") == 0
        wait = _number(headers, "retry-after")
        limited = status == 429 or (status == 403 and (spent or bool(wait) or "rate limit" in words.lower()))
        if spent or limited:
            if wait is None and spent and (reset := _number(headers, "x-ratelimit-reset", "ratelimit-reset")):
                wait = reset - int(self._clock.wall())
            seconds = 60 if wait is None else min(max(wait, 1), _LONGEST_WAIT)
            self._quiet_until = self._clock.now() + seconds
            if limited:
                raise RateLimited(cause, seconds)
        if failed:
            raise _ERRORS.get(status, Refused if status in _REFUSALS else Down)(cause)


def _items(answer: Answer, shape: type[T], within: str) -> list[T]:
    if within:
        inner = answer.read(dict[str, Any]).get(within, "")
        answer = Answer(json.dumps(inner).encode(), answer.headers, answer.has_next)
    return answer.read(list[shape] | None) or []  # type: ignore[valid-type, arg-type]


def _number(headers: httpx.Headers, *names: str) -> int | None:
    for name in names:
        with suppress(KeyError, ValueError):
            return int(headers[name])
    return None


def _message(body: bytes) -> str:
    """Finds the words in an error. A page that isn't JSON is some proxy's, and says nothing of use."""
    try:
        return " ".join(_words(json.loads(body)))
    except (ValueError, RecursionError):
        return ""


def _words(value: object) -> list[str]:
    if isinstance(value, dict):
        keys = [key for key in ("message", "error", "error_description", "errors") if key in value]
        return _words([value[key] for key in keys or value])
    if isinstance(value, list):
        return [word for each in value for word in _words(each)]
    return [value] if isinstance(value, str) else []
