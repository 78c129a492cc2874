"""Whatever connects is aimed at a loopback server of the test's own. Other addresses are only judged."""

import asyncio
import gzip
import socket
import ssl
import subprocess
import tracemalloc
from ipaddress import ip_network
from pathlib import Path

import httpx
import pytest
import pytest_asyncio
from aiohttp.web import Response, StreamResponse

from core.model.types import Model
from core.tools.tool import Context, ToolError
from core.tools.web import PAGE_LIMIT, web_tools
from core.web.addresses import is_public, resolve
from core.web.fetch import MAX_REDIRECTS
from core.web.page import MAX_BYTES
from core.workers.pool import Workers
from tests.core.tooling import sample
from tests.core.unguarded import Unguarded
from tests.fakes.web import FakeWeb

CONTEXT = Context(conversation=1, turn=1, call="c", workspace=Path(), model=Model(name="m", url="", id=""))
PROSE = "Otters hold hands while they sleep, so that the current does not carry them apart. " * 5
in_one_loop = pytest.mark.asyncio(loop_scope="module")
PLAIN = ("text/plain", b"hello")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def workers():
    """The cases share these, and so their loop, since each new worker would import the readers again."""
    yield (workers := Workers())
    await workers.close()


@pytest_asyncio.fixture(loop_scope="module")
async def site():
    async with FakeWeb() as site:
        yield site


@pytest.fixture
def web_fetch(site, workers):
    def web_fetch(url, allowed=(f"127.0.0.1:{site.port}",)):
        _, tool = web_tools(None, allowed, workers, Unguarded())
        return tool.run({"url": url}, CONTEXT)

    return web_fetch


@pytest_asyncio.fixture(loop_scope="module")
async def dns(monkeypatch):
    """The answers to the next look-ups, each a list of addresses. Past them, no name is found."""
    answers = []

    async def getaddrinfo(*_, **__):
        if not answers:
            raise socket.gaierror
        return [(0, 0, 0, "", (each, 0)) for each in answers.pop(0)]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", getaddrinfo)
    return answers


def answer(**fields):
    async def handler(_):
        return Response(**fields)

    return handler


def redirect(location):
    return answer(status=302, headers={"Location": location})


def test_only_public_addresses_count_as_public():
    public = ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"]
    others = [
        *("0.0.0.0", "127.9.9.9", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "198.18.0.1"),
        *("169.254.169.254", "168.63.129.16", "192.0.0.192", "224.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1", "2001:db8::1", "2001::1"),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::"),
    ]
    assert list(filter(is_public, public + others)) == public


@in_one_loop
async def test_a_name_passes_only_if_all_its_addresses_are_public(dns):
    url = httpx.URL("https://pages.test")
    dns += [["8.8.8.8"], ["8.8.8.8", "10.0.0.1"]]
    assert await resolve(url, ()) == ["8.8.8.8"]
    with pytest.raises(ToolError, match="not a public"):
        await resolve(url, ())
    with pytest.raises(ToolError, match="not found"):
        await resolve(url, ())


@in_one_loop
async def test_a_fake_ip_proxy_is_named_and_can_be_opted_into(dns):
    url = httpx.URL("https://pages.test")
    dns += [["198.18.0.7"], ["198.19.255.1", "fc00::7", "10.0.0.1"], ["10.0.0.1"]]
    with pytest.raises(ToolError, match=r"fake-IP proxy.*fetch_fake_ip"):
        await resolve(url, ())
    assert await resolve(url, (), fake_ip=True) == ["198.19.255.1"]
    with pytest.raises(ToolError, match="fetch_hosts"):
        await resolve(url, (), fake_ip=True)


@pytest.mark.parametrize(
    "host",
    ["198.18.0.7", "3323068423", "198.18.7", "0xc6.0x12.0.0x7", "[::ffff:198.18.0.7]", "nas", "nas.lan."],
)
@in_one_loop
async def test_the_fake_ip_opt_in_covers_only_public_names(dns, host):
    dns.append(["198.18.0.7"])
    with pytest.raises(ToolError, match="fetch_hosts"):
        await resolve(httpx.URL(f"http://{host}/"), (), fake_ip=True)


@in_one_loop
async def test_the_tool_passes_the_fake_ip_opt_in_on(site, workers, dns, monkeypatch):
    monkeypatch.setattr("core.host.addresses._FAKE_IP", [ip_network("127.0.0.1/32")])
    dns.append(["127.0.0.1"])
    site.page("/", PLAIN)
    _, tool = web_tools(None, (), workers, Unguarded(), fake_ip=True)
    assert (await tool.run({"url": f"http://pages.test:{site.port}/"}, CONTEXT)).endswith("hello")


@pytest.mark.parametrize("entry", ["wiki.test", " Wiki.Test. ", "wiki.test:443", "https://wiki.test/"])
@in_one_loop
async def test_a_listed_host_passes_and_its_lookalikes_do_not(dns, entry):
    dns += [["10.0.0.1"]] * 4
    assert await resolve(httpx.URL("https://WIKI.test/a"), [entry]) == ["10.0.0.1"]
    for url in ("https://wiki.test.other.test", "https://mywiki.test", "https://wiki.test@other.test"):
        with pytest.raises(ToolError, match="not a public"):
            await resolve(httpx.URL(url), [entry])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:127.0.0.1]"])
@in_one_loop
async def test_loopback_is_refused_however_it_is_spelt(web_fetch, site, host):
    with pytest.raises(ToolError, match="not a public"):
        await web_fetch(f"http://{host}:{site.port}/", allowed=())
    assert not site.fetched


@in_one_loop
async def test_each_redirect_is_checked(web_fetch, site):
    async with FakeWeb() as unlisted:
        site.page("/second", redirect(unlisted.page("/", PLAIN)))
        with pytest.raises(ToolError, match="not a public"):
            await web_fetch(site.page("/first", redirect("second")))
    assert len(site.fetched) == 2 and not unlisted.fetched


@in_one_loop
async def test_the_address_that_was_checked_is_the_one_connected_to(web_fetch, site, dns):
    dns.append(["127.0.0.1"])  # a second look-up would fail
    site.page("/", PLAIN)
    assert (await web_fetch(f"http://pages.test:{site.port}/", ["pages.test"])).endswith("hello")
    assert site.fetched[0].headers["Host"] == f"pages.test:{site.port}"


@in_one_loop
async def test_a_certificate_is_checked_against_the_name(web_fetch, dns, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=pages.test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=DNS:pages.test"], cwd=tmp_path, check=True)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setattr("core.support.http.tls", lambda: ssl.create_default_context(cafile=tmp_path / "cert"))
    dns += [["127.0.0.1"]] * 2
    async with FakeWeb(serving) as site:
        site.page("/", PLAIN)
        assert (await web_fetch(f"pages.test:{site.port}", ["pages.test"])).endswith("hello")
        with pytest.raises(ToolError, match="mismatch"):
            await web_fetch(f"other.test:{site.port}", ["other.test"])


@in_one_loop
async def test_redirects_are_followed_up_to_a_limit(web_fetch, site):
    end = site.page("/end", PLAIN)
    assert await web_fetch(f" <{site.page('/start', redirect('/end'))}> ") == f"URL: {end}\nhello"
    site.fetched.clear()
    with pytest.raises(ToolError, match="redirects more than"):
        await web_fetch(site.page("/loop", redirect("/loop")))
    assert len(site.fetched) == MAX_REDIRECTS + 1


@pytest.mark.parametrize(
    "url", ["file:///no/such/file", "http://", "http://[x]", "http://127.0.0.1:99999", "http://a\0b"]
)
@in_one_loop
async def test_what_is_no_web_address_is_refused(web_fetch, dns, url):
    with pytest.raises(ToolError, match="http"):
        await web_fetch(url)


@in_one_loop
async def test_an_article_comes_without_its_surroundings(web_fetch, site):
    page = f"""<html><head><title>Otters</title><script>track()</script></head><body>
        <nav><a href="/shop">Shop</a></nav><article><p>{PROSE}<a href="/more">More</a></p></article>"""
    text = await web_fetch(site.page("/", page))
    assert "Title: Otters" in text and PROSE.strip() in text and f"[More]({site.url}/more)" in text
    assert "track" not in text and "Shop" not in text


@pytest.mark.parametrize(
    "content",
    [
        ("text/plain; charset=gbk", "水獭睡觉".encode("gbk")),
        ("text/plain; charset=unheard-of", "水獭睡觉".encode()),
        ("text/plain; charset=hex", "水獭睡觉".encode()),
        ("text/csv", "水獭睡觉".encode("utf-16")),
        ("application/json", '["水獭睡觉"]'.encode()),
        ("text/html", f'<html><meta charset="gbk"><body><p>{"水獭睡觉时手拉着手。" * 30}'.encode("gbk")),
        answer(body=gzip.compress("水獭睡觉".encode()), headers={"Content-Encoding": "gzip"}),
    ],
)
@in_one_loop
async def test_text_is_decoded(web_fetch, site, content):
    assert "水獭睡觉" in await web_fetch(site.page("/", content))


@pytest.mark.parametrize("in_header", [True, False])
@pytest.mark.parametrize(
    ("label", "codec", "words"),
    [
        ("gb2312", "gbk", "王堃"),
        ("iso-8859-1", "cp1252", "“€”"),
        ("us-ascii", "cp1252", "crème"),
        ("Windows-31J", "cp932", "①髙橋"),
        ("Shift_JIS", "cp932", "①髙橋"),
        ("euc-kr", "cp949", "똠방각하"),
    ],
)
@in_one_loop
async def test_a_label_means_what_it_does_to_a_browser(web_fetch, site, label, codec, words, in_header):
    kind, meta = (f"text/html; charset={label}", "utf-8") if in_header else ("text/html", label)
    page = f'<html><head><meta charset="{meta}"></head><body><p>{words} {PROSE}</p></body></html>'
    assert words in await web_fetch(site.page("/", (kind, page.encode(codec))))


@in_one_loop
async def test_an_xhtml_page_is_decoded_once(web_fetch, site):
    page = f'<?xml version="1.0" encoding="gb2312"?>\n<html><body><p>王堃 {PROSE}</p></body></html>'
    assert "王堃" in await web_fetch(site.page("/", ("application/xhtml+xml", page.encode("gbk"))))


@pytest.mark.parametrize("name", ["letter.docx", "sheet.xls", "slides.odp"])
@in_one_loop
async def test_an_office_file_gives_its_text(web_fetch, site, name):
    assert "crème 4 € 苹果" in await web_fetch(site.page("/", ("application/octet-stream", sample(name))))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "HTTP 404"),
        (("image/png", b"\x89PNG"), "image/png"),
        (("application/pdf", b"%PDF-1.7 and no more"), "PDF"),
        (("application/octet-stream", b"\0"), "not text"),
        ("<html><body><script>render()</script></body></html>", "JavaScript"),
        ("", "no readable text"),
        (answer(body=b"rubbish", headers={"Content-Encoding": "gzip"}), "gzip"),
        (redirect("file:///no/such/file"), "Only http"),
    ],
)
@in_one_loop
async def test_an_unreadable_page_gets_its_cause(web_fetch, site, content, cause):
    with pytest.raises(ToolError, match=cause):
        await web_fetch(site.page("/", content))


@in_one_loop
async def test_a_long_page_is_cut_with_a_marker(web_fetch, site):
    text = await web_fetch(site.page("/", ("text/plain", b"x" * 100_000)))
    assert text.count("x") == PAGE_LIMIT and text.endswith("[cut at 24,000 characters]")


@in_one_loop
async def test_a_huge_page_gives_its_beginning_and_says_so(web_fetch, site):
    page = f"<html><body><p>{PROSE}</p><script>{' ' * 3_000_000}</script><p>The end</p></body></html>"
    text = await web_fetch(site.page("/", page))
    assert PROSE.strip() in text and text.endswith("the rest of the page was not read]")


@in_one_loop
async def test_an_endless_page_is_refused(web_fetch, site):
    async def endless(request):
        await (response := StreamResponse()).prepare(request)
        while True:
            await response.write(bytes(2**20))

    with pytest.raises(ToolError, match="over 16 MiB"):
        await web_fetch(site.page("/", endless))


@in_one_loop
async def test_a_page_is_not_decompressed_past_the_limit(web_fetch, site):
    packed = gzip.compress(bytes(6 * MAX_BYTES), 1)
    url = site.page("/", answer(body=packed, headers={"Content-Encoding": "gzip"}))
    tracemalloc.start()
    try:
        with pytest.raises(ToolError, match="over 16 MiB"):
            await web_fetch(url)
        assert tracemalloc.get_traced_memory()[1] < 4 * MAX_BYTES
    finally:
        tracemalloc.stop()


@in_one_loop
async def test_a_page_that_hangs_is_given_up_on(web_fetch, site, monkeypatch):
    monkeypatch.setattr("core.web.fetch.SECONDS", 0)
    with pytest.raises(ToolError, match="did not arrive"):
        await web_fetch(site.page("/", lambda _: asyncio.Event().wait()))
