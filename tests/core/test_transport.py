import asyncio
import gzip
import os
from contextlib import asynccontextmanager

import httpx
import pytest

from core.support import http as web
from core.support.http import proxy_for
from tests.fakes.socks import socks_proxy


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@asynccontextmanager
async def answering(response, *, hang_up=True):
    """A server that gives these bytes to every request. Yields its address and each connection's requests."""
    connections = []

    async def serve(reader, writer):
        connections.append(requests := [])
        try:
            while request := await reader.read(65_536):
                requests.append(request)
                writer.write(response)
                if hang_up:
                    break
        finally:
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", connections


async def test_a_request_arrives_as_written_with_the_password_of_its_address():
    async with answering(b"HTTP/1.1 204 No Content\r\n\r\n") as (address, connections), web.client() as http:
        await http.get(f"http://me:secret@{address}/a%2Fb?q=%26+x")
    ((request,),) = connections
    assert request.startswith(b"GET /a%2Fb?q=%26+x HTTP/1.1\r\n")
    assert b"\r\nAuthorization: Basic bWU6c2VjcmV0\r\n" in request


async def test_a_body_is_unpacked_once_and_its_connection_is_used_again():
    body = gzip.compress(b"hello")
    response = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (
        len(body),
        body,
    )
    async with answering(response, hang_up=False) as (address, connections), web.client() as http:
        assert [(await http.get(f"http://{address}")).text for _ in range(2)] == ["hello", "hello"]
    assert list(map(len, connections)) == [2]


async def test_a_redirect_is_not_followed():
    response = b"HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n"
    async with answering(response) as (address, connections), web.client() as http:
        assert (await http.get(f"http://{address}")).status_code == 302
    assert len(connections) == 1


@pytest.mark.parametrize(
    ("response", "error"),
    [
        (b"", httpx.ReadError),
        (b"SSH-2.0-OpenSSH\r\n\r\n", httpx.RemoteProtocolError),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", httpx.ReadError),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nrubbish\r\n", httpx.RemoteProtocolError),
    ],
)
async def test_a_broken_answer_is_an_httpx_error_that_keeps_the_query_to_itself(response, error):
    async with answering(response) as (address, _), web.client() as http:
        with pytest.raises(error) as caught:
            await http.post(f"http://{address}/?key=secret")
    assert "secret" not in web.cause(caught.value)


async def test_a_silent_server_times_out():
    async with answering(b"", hang_up=False) as (address, _), web.client() as http:
        with pytest.raises(httpx.ReadTimeout):
            await http.get(f"http://{address}", timeout=httpx.Timeout(0.01, connect=30))


async def test_https_insists_on_tls():
    async with answering(b"HTTP/1.1 204 No Content\r\n\r\n") as (address, _), web.client() as http:
        with pytest.raises(httpx.ConnectError, match="SSL"):
            await http.get(f"https://{address}")


async def test_a_header_cannot_hold_a_second_one():
    async with answering(b"HTTP/1.1 204 No Content\r\n\r\n") as (address, connections), web.client() as http:
        with pytest.raises(httpx.LocalProtocolError):
            await http.get(f"http://{address}", headers={"Authorization": "key\r\nX-Added: 1"})
    assert not any(connections)


@pytest.mark.parametrize(("name", "scheme"), [("http_proxy", "http://"), ("ALL_PROXY", "")])
async def test_a_proxy_in_the_environment_is_used(monkeypatch, name, scheme):
    async with answering(b"HTTP/1.1 204 No Content\r\n\r\n") as (address, connections):
        monkeypatch.setenv(name, scheme + address)
        async with web.client() as http:
            await http.get("http://models.test/v1")
    assert connections[0][0].startswith(b"GET http://models.test/v1 ")


@pytest.mark.parametrize(
    ("chosen", "url", "proxy"),
    [
        (None, "https://models.test", "http://usual.test"),
        (None, "http://models.test", None),
        (None, "https://gpu.lan.test:8000", None),
        ("socks5://chosen.test", "https://gpu.lan.test", "socks5://chosen.test:1080"),
        ("socks5://chosen.test", "https://[::1]:8000", None),
    ],
)
def test_which_proxy_serves_an_address(monkeypatch, chosen, url, proxy):
    monkeypatch.setenv("https_proxy", "http://usual.test")
    monkeypatch.setenv("no_proxy", ".lan.test")
    assert proxy_for(chosen, httpx.URL(url)) == proxy


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks", "SOCKS5"])
async def test_a_socks_proxy_is_given_the_name_and_then_the_request(scheme):
    heard = []

    async def serve(reader, writer):
        for reply in (b"\5\0", b"\5\0\0\1" + bytes(6), b"HTTP/1.1 204 No Content\r\n\r\n"):
            heard.append(await reader.read(65_536))
            writer.write(reply)
        writer.close()

    async with (
        await asyncio.start_server(serve, "127.0.0.1", 0) as proxy,
        web.client(f"{scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}") as http,
    ):
        assert (await http.get("http://models.test/v1")).status_code == 204
    assert b"models.test" in heard[1]
    assert heard[2].startswith(b"GET /v1 ")


@pytest.mark.parametrize(
    ("scheme", "response", "cause"),
    [
        (
            "http",
            b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n",
            "the proxy answered with HTTP 407",
        ),
        ("socks5", b"\5\xff", "the SOCKS proxy refused the connection"),
        ("socks5", b"", "the SOCKS proxy refused the connection"),
    ],
)
async def test_a_proxy_that_refuses_is_named_without_its_password(scheme, response, cause):
    async with answering(response) as (address, _), web.client(f"{scheme}://me:secret@{address}") as http:
        with pytest.raises(httpx.ProxyError) as caught:
            await http.get("https://models.test/v1")
    assert web.cause(caught.value) == cause


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_is_down_is_named(scheme, closed_port):
    async with web.client(f"{scheme}://127.0.0.1:{closed_port}") as http:
        with pytest.raises(httpx.ProxyError, match="the proxy can't be reached"):
            await http.get("https://models.test/v1")


@pytest.mark.parametrize("variable", ["ALL_PROXY", "all_proxy", "http_proxy", None])
@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h", "socks4"])
async def test_every_spelling_of_socks_works_wherever_it_is_written(monkeypatch, variable, scheme):
    async with (
        answering(b"HTTP/1.1 204 No Content\r\n\r\n") as (address, _),
        socks_proxy(int(address.partition(":")[2])) as (port, asked),
    ):
        proxy = f"{scheme}://127.0.0.1:{port}/"
        if variable:
            monkeypatch.setenv(variable, proxy)
        async with web.client(None if variable else proxy) as http:
            assert (await http.get("http://127.0.0.2/v1")).status_code == 204
    assert asked == [(4 if scheme == "socks4" else 5, "127.0.0.2")]


@pytest.mark.parametrize(
    "proxy",
    ["ftp://me:secret@proxy.test", "socks5://me:secret@proxy.test:port", "socks://", "http://[secret"],
)
async def test_a_proxy_that_cannot_be_used_is_named_by_its_variable(monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    async with web.client() as http:
        with pytest.raises(httpx.ProxyError, match="the proxy in ALL_PROXY can't be used") as caught:
            await http.get("https://models.test/v1")
    assert "secret" not in web.cause(caught.value)


@pytest.mark.parametrize("url", ["http://127.0.0.2", "https://127.0.0.2"])
@pytest.mark.parametrize(
    "response", [b"", b"\5\xff\r\n\r\n", b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n"]
)
@pytest.mark.parametrize("scheme", ["http", "https", "socks5", "socks4"])
async def test_a_proxy_of_the_wrong_kind_is_named(scheme, response, url):
    async with answering(response) as (address, _), web.client(f"{scheme}://{address}") as http:
        with pytest.raises(httpx.TransportError) as caught:
            await http.get(url)
    assert "proxy" in web.cause(caught.value)
