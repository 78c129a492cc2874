"""The proxy that swaps an agent's keys carries HTTP faithfully, and keeps a shared login working."""

import asyncio
import errno
import json
import shutil
import socket
import ssl
import struct
import time
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import pytest

from core.agents.acp.certificates import issue
from core.host.addresses import split_host
from core.host.commands.proxy import Proxy
from core.host.commands.streams import in_thread, shut
from core.host.keys import logins
from core.host.keys.grants import Renewal
from core.host.keys.stand_ins import StandIns, addresses_in
from core.host.keys.swapping import Swapper
from core.host.policy import Keys, LoginFile, Network, Origin
from tests.agents.outside import until
from tests.fakes.provider import FakeProvider

SECRET = "made-up-0a1B2c3D4e5F6a7B"
STAND_IN = (STAND_INS := StandIns({})).for_token(SECRET)
MEGABYTE = b"x" * 2**20


@dataclass
class Agent:
    http: aiohttp.ClientSession
    proxy: str
    trust: ssl.SSLContext
    url: str
    swapper: Swapper
    copy: Path | None

    def ask(self, method="GET", path="/hello", key=STAND_IN, **options):
        return self.http.request(method, self.url + path, headers={"x-api-key": key}, **options)

    async def refresh(self, token):
        fields = {"grant_type": "refresh_token", "refresh_token": token}
        async with self.http.post(f"{self.url}/oauth/token", data=fields) as answer:
            return await answer.json()

    async def is_welcome(self, key):
        async with self.ask(key=key) as answer:
            return answer.status == 200

    def tokens(self):
        return json.loads(self.copy.read_text())["maker"]


@asynccontextmanager
async def agent_at(address, trusted=None, login=None, addresses=()):
    """Yields a client behind a keeper's proxy. With a `trusted` file it speaks TLS."""
    authority, certificate = issue(["127.0.0.1"])
    swapper = Swapper(
        Keys(
            origins=[Origin(*split_host(address), secure=bool(trusted))],
            certificate=certificate,
            trusted=trusted.read_text() if trusted else "",
            real=STAND_INS.real,
            addresses=addresses,
            logins=[login] if login else [],
        )
    )
    (proxy := Proxy({}, socket.socket, print, swapper)).allow(Network(hosts=["127.0.0.1"]))
    in_thread(proxy.serve, listener := socket.create_server(("127.0.0.1", 0)), "word")
    connector = aiohttp.TCPConnector(ssl=(trust := ssl.create_default_context(cadata=authority)))
    through = f"http://sidegate:word@127.0.0.1:{listener.getsockname()[1]}"
    try:
        async with aiohttp.ClientSession(connector=connector, proxy=through) as http:
            url = f"{'https' if trusted else 'http'}://{address}"
            yield Agent(http, through, trust, url, swapper, login and login.home / login.inner)
    finally:
        shut(listener)


@pytest.fixture
async def provider(tmp_path):
    async with FakeProvider(tmp_path) as provider:
        yield provider


@pytest.fixture(params=["https", "http"])
def scripted(request, tmp_path):
    """Leads an agent to a server that runs a script on each connection, once the request's head has come."""
    authority, certificate = issue(["127.0.0.1"])
    (trusted := tmp_path / "authority").write_text(authority)
    (own := tmp_path / "own").write_text(certificate)
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(own)
    is_secure = request.param == "https"

    @asynccontextmanager
    async def scripted(script):
        async def serve(reader, writer):
            try:
                await reader.readuntil(b"\r\n\r\n")
                await script(reader, writer)
            finally:
                writer.close()

        async with await asyncio.start_server(
            serve, "127.0.0.1", 0, ssl=tls if is_secure else None
        ) as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with agent_at(address, trusted if is_secure else None) as agent:
                yield agent

    return scripted


def reset(writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


async def test_uploads_arrive_whole_however_they_are_sent(provider):
    async def pieces():
        for _ in range(8):
            yield MEGABYTE

    provider.access = SECRET
    async with agent_at(provider.secure, provider.authority_file) as agent:
        for options in ({"data": pieces()}, {"data": pieces(), "expect100": True}):
            async with agent.ask("POST", **options) as answer:
                assert await answer.text() == f"welcome {8 * 2**20}"
        async with agent.ask("HEAD", "/none") as answer:
            assert (answer.status, await answer.read()) == (404, b"")


@pytest.mark.skipif(not shutil.which("curl"), reason="there is no curl")
@pytest.mark.parametrize("framing", ["", "Content-Length: 99\r\n", "Transfer-Encoding: chunked\r\n"])
async def test_an_answer_that_breaks_off_does_not_look_whole(scripted, framing):
    async def script(reader, writer):
        writer.write(f"HTTP/1.1 200 OK\r\n{framing}\r\n4\r\nhalf\r\n".encode())
        await heard.wait()
        reset(writer)

    heard = asyncio.Event()
    async with scripted(script) as agent:
        curl = await asyncio.create_subprocess_exec(
            *("curl", "-sSkN", "--noproxy", "", "-x", agent.proxy, agent.url), stdout=-1, stderr=-1
        )
        await curl.stdout.readuntil(b"half")
        heard.set()
        await curl.communicate()
        assert curl.returncode in (18, 56)


async def test_a_refusal_in_mid_upload_reaches_a_client_that_sends_all_before_it_reads(scripted):
    async def script(reader, writer):
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 8\r\n\r\ntoo much")
        await reader.readexactly(2**20)

    def upload(agent):
        proxy, target = urlsplit(agent.proxy), urlsplit(agent.url)
        kind = partial(HTTPSConnection, context=agent.trust) if target.scheme == "https" else HTTPConnection
        with closing(kind(proxy.hostname, proxy.port)) as client:
            client.set_tunnel(target.netloc, headers={"Proxy-Authorization": "Basic c2lkZWdhdGU6d29yZA=="})
            client.request("POST", "/", MEGABYTE * 24, {"x-api-key": STAND_IN})
            return (answer := client.getresponse()).status, answer.read()

    async with scripted(script) as agent:
        assert await asyncio.to_thread(upload, agent) == (413, b"too much")


async def test_only_the_first_request_of_a_connection_gets_the_key(scripted):
    async def script(reader, writer):
        second = await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + second[::-1])

    async with scripted(script) as agent:
        second = f"GET /hello HTTP/1.1\r\nx-api-key: {STAND_IN}\r\n\r\n"
        async with agent.ask("POST", data=second) as answer:
            assert (await answer.text())[::-1] == second and answer.headers["Connection"] == "close"


async def test_a_long_answer_waits_for_its_reader_and_ends_when_that_leaves(scripted):
    async def script(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        try:
            while True:
                writer.write(MEGABYTE)
                sent.append(1)
                await writer.drain()
        except OSError:
            left.set()

    sent, left = [], asyncio.Event()
    async with scripted(script) as agent:
        async with agent.ask() as answer:
            assert await answer.content.readexactly(2**20) == MEGABYTE
            await asyncio.sleep(0.2)
        await left.wait()
    assert len(sent) < 48


async def test_a_key_goes_into_an_address_only_where_the_operator_wrote_it(provider):
    addresses = addresses_in(f'url = "http://{provider.plain}/{STAND_IN}/v1"')
    async with agent_at(provider.plain, addresses=addresses) as agent:
        for path in (f"/{STAND_IN}/v1/{STAND_IN}", f"/files/{STAND_IN}"):
            async with agent.ask(path=path, key=""):
                pass
    assert [each[0] for each in provider.seen] == [f"/{SECRET}/v1/{STAND_IN}", f"/files/{STAND_IN}"]


@pytest.fixture
def desk(provider, tmp_path):
    grant = {"access": provider.access, "refresh": provider.refresh, "expires": 1_600_000_000_000}
    (tmp_path / "desk").mkdir()
    (desk := tmp_path / "desk/auth.json").write_text(json.dumps({"maker": grant, "other": {"key": SECRET}}))
    return desk


def logged_in(provider, desk, name="one"):
    (home := desk.parent.with_name(name)).mkdir()
    return agent_at(provider.secure, provider.authority_file, LoginFile(desk, home, Path(desk.name)))


def is_current(desk, provider):
    grant, other = json.loads(desk.read_text()).values()
    assert other == {"key": SECRET}
    is_fresh = grant["expires"] > time.time() * 1000
    return is_fresh and (grant["access"], grant["refresh"]) == (provider.access, provider.refresh)


async def test_two_agents_that_refresh_at_once_never_send_a_spent_token(provider, desk):
    async with logged_in(provider, desk) as one, logged_in(provider, desk, "two") as two:
        answers = await asyncio.gather(*(each.refresh(each.tokens()["refresh"]) for each in (one, two)))
        for agent, answer in zip((one, two), answers, strict=True):
            assert await agent.is_welcome(answer["access_token"])
    assert is_current(desk, provider)


async def test_a_stand_in_that_is_held_in_memory_outlasts_a_refresh_at_the_desk(provider, desk):
    async with logged_in(provider, desk) as agent:
        held = agent.tokens()
        provider._issue()
        login = json.loads(desk.read_text())
        login["maker"] |= {"access": provider.access, "refresh": provider.refresh}
        desk.write_text(json.dumps(login))
        assert await agent.is_welcome(held["access"])
        assert "access_token" in await agent.refresh(held["refresh"]) and is_current(desk, provider)


def no_room(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


async def test_a_login_that_cannot_be_replaced_is_saved_in_place(provider, desk, monkeypatch):
    async with logged_in(provider, desk) as agent:
        monkeypatch.setattr(logins, "replacing", no_room)
        await agent.refresh(agent.tokens()["refresh"])
    assert is_current(desk, provider)


async def test_a_login_that_cannot_be_saved_works_on_and_is_saved_after_the_agent_has_ended(provider, desk):
    async with logged_in(provider, desk) as agent:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(logins, "_overwrite", no_room)
            for token in [agent.tokens()["refresh"]] * 2:
                assert await agent.is_welcome((await agent.refresh(token))["access_token"])
            agent.swapper.close()
            agent.copy.write_text("the next process's")
            lingering = in_thread(agent.swapper.linger)
            assert not is_current(desk, provider)
        await until(lambda: not lingering.is_alive())
        assert is_current(desk, provider) and agent.copy.read_text() == "the next process's"


ANSWER = {"access_token": "A", "refresh_token": "R", "id_token": "I", "expires_in": 3600}
THEN = "2033-05-18T03:33:20Z"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            {"claudeAiOauth": {"accessToken": "a", "refreshToken": "r", "expiresAt": 16e11, "scopes": ["s"]}},
            {
                "claudeAiOauth": {
                    "accessToken": "A",
                    "refreshToken": "R",
                    "expiresAt": 2000003600e3,
                    "scopes": ["s"],
                }
            },
        ),
        (
            {"tokens": {"id_token": "i", "access_token": "a", "refresh_token": "r"}, "last_refresh": ""},
            {"tokens": {"id_token": "I", "access_token": "A", "refresh_token": "R"}, "last_refresh": THEN},
        ),
        (
            {"id": "me", "access": "a", "refresh": "r", "expiry_date": 16e8, "expiry": THEN, "expires": 0},
            {
                "id": "me",
                "access": "A",
                "refresh": "R",
                "expiry_date": 2000003600,
                "expiry": THEN.replace("T03", "T04"),
                "expires": 0,
            },
        ),
        ({"token": "a", "refresh": "r", "expires": 16e8}, {"token": "a", "refresh": "R", "expires": 16e8}),
        ({"access": "another", "refresh": "account"}, {"access": "another", "refresh": "account"}),
    ],
)
def test_a_renewal_fits_each_kind_of_login(before, after):
    assert json.loads(Renewal("r", ANSWER, 2e9).applied_to(json.dumps(before))) == after


def test_a_login_of_an_unknown_form_gets_the_new_refresh_token():
    assert Renewal(SECRET, ANSWER, 0).applied_to(f"refresh: {SECRET}\n") == "refresh: R\n"
