"""A provider behind TLS: an OAuth server as in RFC 6749, whose refresh tokens work once, before an API."""

import asyncio
import base64
import gzip
import itertools
import json
import ssl

import aiohttp
from aiohttp import WSMsgType, web

from core.agents.acp.certificates import issue


def jwt(claims, signature):
    parts = (json.dumps(each).encode() for each in ({"alg": "RS256"}, claims))
    return ".".join([*(base64.urlsafe_b64encode(each).decode().rstrip("=") for each in parts), signature])


class FakeProvider:
    """It is also a proxy, through which each of its `hosts` leads to itself.

    Requests for a model go on to the `model`, if they have a token that works.
    """

    def __init__(self, folder, hosts=(), model=None, claims=None):
        self.model, self.claims = model, claims
        authority, certificate = issue(["127.0.0.1", *hosts])
        (self.authority_file, own) = folder / "provider-authority.pem", folder / "provider.pem"
        self.authority_file.write_text(authority)
        own.write_text(certificate)
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain(own)
        self._numbers, self._tunnels = itertools.count(), set()
        self.secrets = []
        """The secret part of every token that it has issued."""
        self.seen = []
        """Each request's path, headers and body."""
        self.go_on = asyncio.Event()
        self.may_refresh = asyncio.Event()
        self.may_refresh.set()
        self._issue()

    def _secret(self, kind):
        self.secrets.append(f"made-up-{kind}-{next(self._numbers)}-0a1B2c3D4e5F6a7B8c9D0e1F")
        return self.secrets[-1]

    def _issue(self):
        self.access, self.refresh = self._secret("access"), self._secret("refresh")
        self.access = jwt(self.claims, self.access) if self.claims else f"sk-ant-oat01-{self.access}"
        self.identity = jwt(self.claims or {}, self._secret("identity"))

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        for tls in (self._tls, None):
            await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        self.secure, self.plain = (f"127.0.0.1:{each[1]}" for each in self._runner.addresses)
        self._proxy = await asyncio.start_server(self._tunnel, "127.0.0.1", 0)
        self.proxy = f"http://127.0.0.1:{self._proxy.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._proxy.close()
        for each in self._tunnels:
            each.cancel()
        await self._runner.cleanup()

    async def _tunnel(self, reader, writer):
        async def copy(source, target):
            try:
                while data := await source.read(2**16):
                    target.write(data)
            except OSError:
                pass
            finally:
                target.close()

        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"CONNECT ")
        theirs = await asyncio.open_connection(*self.secure.split(":"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self._tunnels |= {
            asyncio.create_task(copy(*each)) for each in ((reader, theirs[1]), (theirs[0], writer))
        }

    async def _serve(self, request):
        body = await request.read()
        self.seen.append((request.path, request.headers, body))
        if request.path.endswith("/oauth/token"):
            return await self._refresh(request)
        given = request.headers.get("Authorization", "") or f"Bearer {request.headers.get('x-api-key')}"
        if given not in (
            f"Bearer {self.access}",
            f"Basic {base64.b64encode(f'me:{self.access}'.encode()).decode()}",
        ):
            return web.json_response({"error": {"message": f"{given} is no key"}}, status=401)
        match request.path.rpartition("/")[2]:
            case "echo":
                answer = web.json_response(dict(request.headers), headers={"X-Seen": given})
                answer.enable_chunked_encoding()
                answer.enable_compression()
                return answer
            case "zipped":
                headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
                return web.Response(body=gzip.compress(given.encode()), headers=headers)
            case "create_api_key":
                self.access = f"sk-ant-api03-{self._secret('key')}"
                return web.json_response({"raw_key": self.access})
            case "events":
                return await self._events(request)
            case "socket":
                return await self._socket(request)
            case "messages" | "responses" if self.model and request.method == "POST":
                return await self._ask_model(request, body)
            case "check":  # Codex asks where its account is served.
                routing = dict.fromkeys(
                    ("workspace_backend_origin", "account_routing_override"), "NO_CONSTRAINT"
                )
                return web.json_response({"accounts": [{"id": "one", **routing}]})
            case "hello":
                return web.Response(text=f"welcome {len(body)}")
        return web.json_response({}, status=404)

    async def _refresh(self, request):
        fields = await (request.json() if request.content_type == "application/json" else request.post())
        if (fields.get("grant_type"), fields.get("refresh_token")) != ("refresh_token", self.refresh):
            return web.json_response({"error": "invalid_grant", "given": dict(fields)}, status=400)
        self._issue()
        await self.may_refresh.wait()
        tokens = {"access_token": self.access, "refresh_token": self.refresh, "id_token": self.identity}
        scope = fields.get("scope", "")
        return web.json_response(tokens | {"token_type": "Bearer", "expires_in": 28800, "scope": scope})

    async def _events(self, request):
        await (answer := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
        await answer.write(b"data: first\n\n")
        await self.go_on.wait()
        await answer.write(b"data: last\n\n")
        return answer

    async def _socket(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        async for message in socket:
            if message.type == WSMsgType.TEXT:
                await socket.send_str(message.data.upper())
        return socket

    async def _ask_model(self, request, body):
        names = ("content-type", "anthropic-version")
        headers = {name: request.headers[name] for name in names if name in request.headers}
        headers |= {"Authorization": f"Bearer {self.model.key}", "x-api-key": self.model.key}
        address = f"{self.model.url}/{request.path.rpartition('/')[2]}"
        async with aiohttp.ClientSession() as http, http.post(address, data=body, headers=headers) as answer:
            return web.Response(
                body=await answer.read(), status=answer.status, content_type=answer.content_type
            )
