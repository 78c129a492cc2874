import asyncio
import io
import logging
import socket
from contextlib import AsyncExitStack
from dataclasses import dataclass

import aiohttp.web
import pytest
from aiohttp.test_utils import RawTestServer

from gateway.cli import logs, main
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel, Say, call
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.gateway.settings.home import home

__all__ = ["home"]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def line(self, *parts):
        """The one line of output that holds every part."""
        found = [line for line in self.out.splitlines() if all(part in line for part in parts)]
        assert len(found) == 1, self.out + self.err
        return found[0]


@pytest.fixture
def sidegate(home, monkeypatch, capsys):
    """Runs the command in a thread, beside the fakes, with `typed` as its input lines."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"{host} is not a fake"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(logs, "configure", lambda *_: None)  # it would change the whole test run's logging
    monkeypatch.setattr(logging.root, "handlers", [logging.NullHandler()])

    async def sidegate(*arguments, typed=()):
        monkeypatch.setattr("sys.stdin", lines := io.StringIO("".join(f"{line}\n" for line in typed)))
        status = await asyncio.to_thread(main, list(map(str, arguments)))
        ran = Ran(status, *capsys.readouterr())
        assert not lines.read(), f"not all was asked for:\n{ran.out}{ran.err}"
        assert "the check itself broke" not in ran.out or "on purpose" in ran.out, ran.out
        return ran

    return sidegate


@pytest.fixture
async def model():
    async with FakeModel(lambda request: Say(calls=[call("glob", pattern="*.md")])) as fake:
        yield fake
    assert not fake.violations


@pytest.fixture
async def front(model):
    """Starts a server that gives anyone these answers, by path, and passes all else on to the fake model."""

    async def start(answers):
        async def handle(request):
            if request.path in answers:
                status, body = answers[request.path]
                return aiohttp.web.json_response(body, status=status)
            url, body = model.url.removesuffix("/v1") + request.path, await request.read()
            async with aiohttp.request(request.method, url, data=body, headers=request.headers) as far:
                return aiohttp.web.Response(
                    status=far.status, body=await far.read(), content_type=far.content_type
                )

        return str((await stack.enter_async_context(RawTestServer(handle))).make_url("/v1"))

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture
async def web():
    async with FakeWeb() as fake:
        yield fake
    assert not fake.violations


@pytest.fixture
async def telegram():
    async with FakeTelegram() as fake:
        yield fake
    assert not fake.violations


@pytest.fixture
async def discord():
    async with FakeDiscord() as fake:
        yield fake
    assert not fake.violations
