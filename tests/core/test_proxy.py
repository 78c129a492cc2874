"""The sandbox's proxy, with real curl, against servers of the test's own on loopback."""

import asyncio
import base64
import shutil
from contextlib import AsyncExitStack

import pytest

from core.host.addresses import refusal, split_host
from core.host.policy import Network
from tests.core.sandboxing import printed

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")

CURL = "curl -sS --noproxy ''"
OURS = "0.0.0.0"
"""This leads to the test's own servers with no look-up, and is not kept from an upstream as loopback is."""


@pytest.fixture
async def serve():
    async with AsyncExitStack() as stack:

        async def serve(handle):
            server = await stack.enter_async_context(await asyncio.start_server(handle, "127.0.0.1", 0))
            return server.sockets[0].getsockname()[1]

        yield serve


async def answer(reader, writer, heads):
    heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")
    writer.close()


@pytest.fixture
def heads():
    return []


@pytest.fixture
async def site(serve, heads):
    return f"127.0.0.1:{await serve(lambda reader, writer: answer(reader, writer, heads))}"


@pytest.mark.parametrize(
    "client", [CURL, f"{CURL} --proxytunnel", "curl -sS"], ids=["http", "connect", "direct"]
)
async def test_a_listed_host_is_reached(desk, site, heads, client):
    assert await desk.output(f"{client} {site}/a?b", network=Network(hosts=[site])) == "hello"
    assert heads[0].startswith(f"GET /a?b HTTP/1.1\r\nHost: {site}\r\n") and "Proxy" not in heads[0]


@pytest.mark.parametrize("client", [CURL, f"{CURL} --proxytunnel"], ids=["http", "connect"])
@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
async def test_the_machines_loopback_is_refused_reported_and_named(desk, site, heads, client, public, name):
    target, refused = site.replace("127.0.0.1", name), []
    process = await desk.start(f"{client} -f {target}", network=Network(public=public))
    process.on_refused(lambda *given: refused.append(given))
    assert await process.wait() and not heads
    await asyncio.sleep(0)
    assert refused == [(target, True)]
    assert f"refused a connection to {target}" in process.output.read()[0]


async def test_the_list_changes_while_a_job_runs_also_after_a_restart(desk, site):
    rounds = f"for n in 1 2 3; do until [ -e $n ]; do sleep 0.02; done; {CURL} -f {site}; echo =$n:$?; done"
    await desk.start(rounds, key="job", lease=600)
    await desk.open()
    process = await desk.hosts.open(desk.workspace).attach("job")
    for number, hosts in enumerate(([], ["127.0.0.1"], []), 1):
        process.allow(Network(hosts=hosts))
        await process.expose(1)  # Its answer shows that the order before it has arrived.
        (desk.workspace / str(number)).touch()
        await printed(process, f"={number}:")
    assert all(each in process.output.read()[0] for each in ("=1:22", "hello=2:0", "=3:22"))


async def test_a_command_cannot_use_the_proxy_of_a_job_beside_it(desk, site, heads):
    allowed = Network(hosts=["127.0.0.1"])
    job = await desk.start("echo ${http_proxy#*@} > proxy; echo up; sleep 600", main=1, network=allowed)
    await printed(job, "up")
    assert (
        await desk.output(f"{CURL} -x $(cat proxy) -o /dev/null -w '%{{http_code}}' {site}", main=1) == "407"
    )
    assert not heads


@pytest.mark.parametrize("tunnel", [False, True])
async def test_the_operators_proxy_is_used_and_its_password_stays_outside(
    desk, serve, heads, monkeypatch, tunnel
):
    async def upstream(reader, writer):
        if tunnel:
            heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await answer(reader, writer, heads)

    monkeypatch.setenv("ALL_PROXY", f"http://me:hunter%32@127.0.0.1:{(port := await serve(upstream))}")
    await desk.open()
    command = f"{CURL} {'--proxytunnel' * tunnel} {OURS}:{port}/a; env | grep hunter; true"
    assert await desk.output(command, network=Network(hosts=[OURS])) == "hello"
    assert heads[0].startswith(f"CONNECT {OURS}:{port} " if tunnel else f"GET http://{OURS}:{port}/a ")
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:hunter2').decode()}" in heads[0]


async def test_the_operators_socks_proxy_is_used(desk, serve, heads, monkeypatch):
    asked = []

    async def upstream(reader, writer):
        for size, reply in ((3, b"\5\2"), (7, b"\1\0"), (14, b"\5\0\0\1" + bytes(6))):
            asked.append(await reader.readexactly(size))
            writer.write(reply)
        await answer(reader, writer, heads)

    monkeypatch.setenv("all_proxy", f"socks5h://me:pw@127.0.0.1:{(port := await serve(upstream))}")
    await desk.open()
    assert await desk.output(f"{CURL} {OURS}:{port}", network=Network(hosts=[OURS])) == "hello"
    assert asked == [b"\5\1\2", b"\1\2me\2pw", b"\5\1\0\3\0070.0.0.0" + port.to_bytes(2)]


@pytest.mark.parametrize(
    ("network", "target", "addresses", "allowed"),
    [
        (Network(), "a.example:443", [], False),
        (Network(hosts=["A.example"]), "a.example.:22", ["10.0.0.1"], True),
        (Network(hosts=["a.example:8443"]), "a.example:443", [], False),
        (Network(hosts=["a.example"]), "b.a.example:443", [], False),
        (Network(hosts=["[::1]:80"]), "[0::1]:80", ["::1"], True),
        (Network(public=True), "a.example:443", ["93.184.216.34"], True),
        (Network(public=True), "a.example:443", ["93.184.216.34", "192.168.1.1"], False),
        (Network(public=True), "a.example:443", ["::ffff:127.0.0.1"], False),
        (Network(public=True), "a.example:443", ["198.18.0.5"], False),
        (Network(public=True, fake_ip=True), "a.example:443", ["198.18.0.5"], True),
        (Network(public=True, fake_ip=True), "198.18.0.5:443", ["198.18.0.5"], False),
        (Network(public=True), "printer.lan:80", [], False),
    ],
)
def test_which_targets_are_allowed(network, target, addresses, allowed):
    assert (not refusal(network, split_host(target), addresses)) == allowed
