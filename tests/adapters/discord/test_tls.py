import ssl
import subprocess

import pytest

from adapters import network
from adapters.contract import Outgoing
from adapters.discord.checks import check
from tests.fakes.discord import FakeDiscord


@pytest.fixture
async def fake(tmp_path, monkeypatch):
    """The fake has a certificate of its own, and the machine has no store of certificates."""
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=discord.test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))
    fake = FakeDiscord()
    fake.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    fake.tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    network.tls.cache_clear()
    async with fake:
        yield fake
    network.tls.cache_clear()


@pytest.mark.parametrize("trusted_by", ["certifi", "SSL_CERT_FILE"])
async def test_requests_the_socket_and_downloads_trust_alike(fake, host, tmp_path, monkeypatch, trusted_by):
    if trusted_by == "certifi":
        monkeypatch.setattr("certifi.where", lambda: str(tmp_path / "cert"))
    else:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    async with host.running(fake.adapter()) as adapter:
        await fake.say(101, fake.dm(101), "", files=[("a.txt", b"text")])
        await adapter.download((await host.next()).attachments[0], tmp_path / "a", 4)
        await adapter.send(fake.dm(101), Outgoing(body="secure"))
    assert fake.gateway_url.startswith("wss:")
    assert ((tmp_path / "a").read_bytes(), fake.seen[0].text) == (b"text", "secure")


async def test_an_unknown_certificate_is_refused_and_named(fake):
    (finding,) = await check(fake.token, api_url=fake.api_url)
    assert (finding.status, fake.calls) == ("failed", [])
    assert "certificate" in finding.detail and "SSL_CERT_FILE" in finding.detail
