"""Serves a fake forge's API and its git repositories on loopback."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass
from types import SimpleNamespace
from urllib.parse import unquote

from aiohttp import web

from tests.fakes.forges.site import run_git
from tests.fakes.forges.world import World

_GIT = re.compile(r"/(.+)\.git/(info/refs|git-upload-pack|git-receive-pack)")


class Refusal(Exception):
    def __init__(self, status, message, **more):
        self.status, self.body = status, {"message": message, **more}


@dataclass
class Paged:
    items: list
    within: str = ""
    beside: dict | None = None


def route(method, path, query="", needs="", takes=""):
    """Declares a call, with the only parameters that it accepts. `{name*}` may hold slashes."""
    pattern = re.sub(r"\{(\w+)(\*?)\}", lambda m: f"(?P<{m[1]}>{'.+' if m[2] else '[^/]+'})", path)

    def declare(handler):
        handler.route = SimpleNamespace(
            method=method,
            path=path.replace("*", ""),
            pattern=re.compile(pattern),
            query=set(query.split()),
            needs=set(needs.split()),
            takes=set(f"{needs} {takes}".split()),
        )
        return handler

    return declare


class Server(World):
    """Use it with `async with`, and check at the end that `violations` is empty."""

    def __init__(self, folder):
        super().__init__(folder)
        self.violations, self.calls = [], []
        self.page_size = 100
        self.down = False
        self.limited_for = 0
        """While this is set, every call is told to wait that many seconds."""
        self.intercept = None
        """This is awaited with each request and a function that serves it, and returns the response."""
        members = (getattr(type(self), name) for name in dir(type(self)))
        self._handlers = [each for each in members if hasattr(each, "route")]

    async def __aenter__(self):
        app = web.Application(client_max_size=10**8)
        app.router.add_route("*", "/{path:.*}", self._receive)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        for _ in range(2):
            await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url, self.storage = (f"http://127.0.0.1:{each[1]}" for each in self._runner.addresses)
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _receive(self, request):
        if self.intercept:
            return await self.intercept(request, lambda: self._serve(request))
        return await self._serve(request)

    async def _serve(self, request):
        if self.down:
            return web.Response(status=502, text="<html>Bad Gateway</html>")
        if f"http://{request.host}" == self.storage:
            if "Authorization" in request.headers:
                self.violations.append("the token was sent to the logs' host")
            checks = [each for repo in self.repos.values() for each in repo.checks]
            return web.Response(text=next(each.log for each in checks if request.path == f"/{each.id}"))
        if found := _GIT.fullmatch(request.path):
            return await self._git(request, *found.groups())
        path = request.raw_path.partition("?")[0]
        for handler in self._handlers:
            found = path.startswith(self.API) and handler.route.pattern.fullmatch(path[len(self.API) :])
            if found and handler.route.method == request.method:
                return await self._call(
                    request, handler, {k: unquote(v) for k, v in found.groupdict().items()}
                )
        self.violations.append(f"no such call: {request.method} {path}")
        return web.json_response({"message": "Not Found"}, status=404)

    def _holder(self, token):
        return next((name for name, each in self.tokens.items() if each == token), None)

    async def _call(self, request, handler, names):
        route, body = handler.route, await request.json() if request.can_read_body else {}
        user = self._holder(request.headers.get("Authorization", "").removeprefix("Bearer "))
        call = SimpleNamespace(route=route, user=user, query=dict(request.query), body=body, **names)
        if set(call.query) - route.query or not route.needs <= set(body) <= route.takes:
            self.violations.append(f"wrong parameters for {route.path}: {call.query} {sorted(body)}")
        try:
            if user is None:
                raise Refusal(401, self.BAD_TOKEN)
            self._resolve(call)
            response = (
                self.rate_limit() if self.limited_for else self._respond(request, await handler(self, call))
            )
        except Refusal as refusal:
            response = web.json_response(refusal.body, status=refusal.status)
        call.status, call.answer = response.status, response.body
        self.calls.append(call)
        return response

    def _visible(self, call, repo, number):
        if repo is None or call.user not in repo.rights:
            raise Refusal(404, self.NOT_FOUND)
        call.repo = repo
        if number is not None:
            if not 0 < int(number) <= len(repo.pulls):
                raise Refusal(404, self.NOT_FOUND)
            call.pull = repo.pulls[int(number) - 1]

    def _respond(self, request, result):
        if isinstance(result, web.Response):
            return result
        headers = {}
        if isinstance(result, Paged):
            page = int(request.query.get("page", 1))
            size = min(int(request.query.get("per_page", 20)), self.page_size)
            if page * size < len(result.items):
                headers["Link"] = f'<{request.url.update_query(page=page + 1)}>; rel="next"'
            items = result.items[(page - 1) * size : page * size]
            whole = {"total_count": len(result.items), result.within: items, **(result.beside or {})}
            result = whole if result.within else items
        if request.method == "GET":
            # A real ETag covers only the body. Pages that a test has shortened don't look full, so need more.
            covered = [result, headers if self.page_size < 100 else None]
            headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(covered).encode()).hexdigest()}"'
            if request.headers.get("If-None-Match") == headers["ETag"]:
                return web.Response(status=304, headers={"ETag": headers["ETag"]})
        return web.json_response(result, status=201 if request.method == "POST" else 200, headers=headers)

    async def _git(self, request, name, action):
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        user = scheme == "Basic" and self._holder(base64.b64decode(secret).decode().partition(":")[2])
        if not user:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        repo = self.repos.get(name)
        if repo is None or user not in repo.rights:
            return web.Response(status=404, text="Repository not found.")
        if "git-receive-pack" in (action, request.query.get("service")) and not repo.writes(user):
            return web.Response(status=403, text="Write access to repository not granted.")
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.content_type,
            "REMOTE_USER": user,
        }
        config = {"receive.hideRefs": self.PULL_REF.partition("/{")[0], "receive.autogc": "false"}
        output = await run_git(
            "http-backend", config=config, environment=variables, stdin=await request.read()
        )
        if action == "git-receive-pack":
            await self._follow()
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=body)
