"""Asks local servers how many tokens a model really takes in. Ollama drops the rest without a word."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import Any

import httpx

from core.model import servers
from core.model.faults import Failure
from core.model.stream import MAX_EVENT, count
from core.model.types import Model, WindowAdvice
from core.support import http as web
from core.support.clock import LONG_AGO, Clock, Moment

MIN_WINDOW = 16_000
"""A smaller window leaves too little room for work beside the system prompt and the tools."""

_OLLAMA = WindowAdvice("Ollama", "OLLAMA_CONTEXT_LENGTH=32768")
_LLAMA_CPP = WindowAdvice("llama.cpp", "--ctx-size 32768 --parallel 1")
_VLLM = WindowAdvice("vLLM", "--max-model-len 32768")
_FRESH = 60
"""An answer is good for this many seconds, since the server may be restarted with another window."""
_WAIT = 2
"""A server has this many real seconds to answer."""


@dataclass(slots=True)
class _Known:
    window: int | None = None
    server: WindowAdvice | None = None
    good_until: Moment = LONG_AGO
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Windows:
    def __init__(self, http: httpx.AsyncClient, clock: Clock) -> None:
        self._http = http
        self._clock = clock
        self._known: dict[tuple[str, str], _Known] = {}

    async def of(self, model: Model) -> int | None:
        if not servers.is_local(model.url):
            return None
        known = self._known.setdefault((model.url, model.id), _Known())
        async with known.lock:
            if self._clock.now() >= known.good_until:
                await self._refresh(model, known)
        return known.window

    def advice(self, model: Model) -> WindowAdvice | None:
        known = self._known.get((model.url, model.id))
        return known.server if known else None

    async def _refresh(self, model: Model, known: _Known) -> None:
        try:
            async with asyncio.timeout(_WAIT):
                server, window = await self._ask(model)
        except (TimeoutError, Failure, *web.FAILURES):
            server = window = None
        known.server, known.window = server or known.server, window or known.window
        # Ollama lists a model only once a request has loaded it, so the next step asks again.
        known.good_until = LONG_AGO if server and not window else self._clock.now() + _FRESH

    async def _ask(self, model: Model) -> tuple[WindowAdvice | None, int | None]:
        listing = servers.listing(model.url, servers.api_of(model))
        root = listing.path.removesuffix("/models").removesuffix("/v1")
        if (
            loaded := await self._list(model, listing.copy_with(path=f"{root}/api/ps"), "models")
        ) is not None:
            names = (model.id.lower(), f"{model.id.lower()}:latest")
            ours = next((each for each in loaded if str(each.get("name")).lower() in names), {})
            return _OLLAMA, count(ours.get("context_length")) or None
        offered = await self._list(model, listing, "data") or []
        # With one model, llama.cpp answers to any name.
        match [each for each in offered if each.get("id") == model.id] or offered:
            case [{"meta": {"n_ctx": window}}]:
                return _LLAMA_CPP, count(window) or None
            case [{"owned_by": "llamacpp"}]:
                return _LLAMA_CPP, None
            case [{"max_model_len": window}]:
                return _VLLM, count(window) or None
        return None, None

    async def _list(self, model: Model, url: httpx.URL, key: str) -> list[dict[str, Any]] | None:
        headers = servers.credentials(model, servers.api_of(model))
        async with self._http.stream("GET", url, headers=headers) as response:
            body = await web.read(response, MAX_EVENT)
        try:
            return [each for each in json.loads(body)[key] if isinstance(each, dict)]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
