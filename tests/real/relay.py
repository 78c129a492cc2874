"""Passes requests on to a real model server unchanged, and keeps what went each way."""

import json
from dataclasses import dataclass

from aiohttp import ClientSession, ClientTimeout, web
from yarl import URL


@dataclass
class Exchange:
    path: str
    request: dict
    status: int
    response: bytes = b""

    @property
    def events(self):
        lines = self.response.splitlines()
        return [json.loads(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: {")]

    @property
    def text(self):
        """What the model said."""
        pieces = []
        for event in self.events:
            match event:
                case (
                    {"choices": [{"delta": {"content": str(piece)}}]}
                    | {"type": "response.output_text.delta", "delta": piece}
                    | {"delta": {"type": "text_delta", "text": piece}}
                ):
                    pieces.append(piece)
        return "".join(pieces)

    @property
    def usage(self):
        """The counts that the server reported, under any protocol's names."""
        counts = {}
        for event in self.events:
            counts |= (event.get("response") or event.get("message") or event).get("usage") or {}
        return counts

    @property
    def cached_tokens(self):
        details = self.usage.get("prompt_tokens_details") or self.usage.get("input_tokens_details")
        return details["cached_tokens"] if details else self.usage["cache_read_input_tokens"]

    @property
    def input_tokens(self):
        """Messages leaves cached tokens out of its count, and the other two protocols don't."""
        usage = self.usage
        return usage.get("prompt_tokens") or usage["input_tokens"] + usage.get("cache_read_input_tokens", 0)


class Relay:
    """An async context manager. `url` stands for the server's."""

    def __init__(self, server_url):
        self.exchanges: list[Exchange] = []
        """One for each POST."""
        self._server = URL(server_url)

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._pass_on)
        self._session = ClientSession(self._server.origin(), timeout=ClientTimeout())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}{self._server.path}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self._session.close()

    async def _pass_on(self, request):
        body = await request.read()
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        async with self._session.request(request.method, request.path_qs, data=body, headers=headers) as real:
            exchange = Exchange(request.path, json.loads(body or "{}"), real.status)
            if request.method == "POST":
                self.exchanges.append(exchange)
            response = web.StreamResponse(status=real.status, headers={"Content-Type": real.content_type})
            await response.prepare(request)
            async for chunk in real.content.iter_any():
                exchange.response += chunk
                await response.write(chunk)
            return response
