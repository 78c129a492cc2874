"""Real package managers follow an owner's settings to a registry on loopback, once its card is answered."""

import io
import os
import shutil
import ssl
import subprocess
import tarfile
import zipfile

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from core.host.sandbox.registries import without_secrets
from tests.gateway.inbox.asking import press
from tests.gateway.test_network import ALLOW, cards, run
from tests.hosts import sandbox_problem
from tests.rig import OWNER, USER

SECRET = "hunter2-tangerine"
WHEEL = "tiny-1.0-py3-none-any.whl"
INSTALLS = {
    "pip": "pip install -q --retries 0 --disable-pip-version-check -t got tiny && cat got/tiny.py",
    "uv": "uv pip install -q --python /usr/bin/python3 --target got tiny && cat got/tiny.py",
    "npm": "npm install --no-audit --no-update-notifier --fetch-retries 0 @shop/tiny && cat n*/*/*/*.js",
}
needs_sandbox = pytest.mark.skipif(bool(sandbox_problem()), reason="needs bubblewrap")


def wheel():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("tiny.py", "# It has arrived.")
        archive.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    return data.getvalue()


def tarball():
    files = {"package.json": b'{"name": "@shop/tiny", "version": "1.0.0"}', "index.js": b"// It has arrived."}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            (entry := tarfile.TarInfo(f"package/{name}")).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


async def answer(request):
    assert "Authorization" not in request.headers
    if request.path == "/simple/tiny/":
        return web.Response(text=f'<a href="/{WHEEL}">{WHEEL}</a>', content_type="text/html")
    if request.path == "/npm/@shop/tiny":
        dist = {"tarball": f"https://{request.host}/tiny.tgz"}
        versions = {"1.0.0": {"name": "@shop/tiny", "version": "1.0.0", "dist": dist}}
        return web.json_response(
            {"name": "@shop/tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        )
    return web.Response(body={f"/{WHEEL}": wheel, "/tiny.tgz": tarball}[request.path]())


def certify(folder):
    """Makes an authority whose file holds its key too, and returns a server's context."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    # Behind any proxy, npm checks a bare address's certificate against the name localhost.
    script = f"""names=IP:127.0.0.2,DNS:localhost
        {new} -subj /CN=authority -addext keyUsage=keyCertSign -keyout ca.key -out ca.crt
        {new} -subj /CN=registry -CA ca.crt -CAkey ca.key -addext subjectAltName=$names \
            -addext basicConstraints=CA:FALSE -keyout site.key -out site.crt
        cat ca.key ca.crt > ca.pem"""
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(
        folder / "site.crt", folder / "site.key"
    )
    return context


@pytest.fixture
async def registry(tmp_path, monkeypatch):
    (home := tmp_path / "operator").mkdir()
    (app := web.Application()).router.add_get("/{path:.*}", answer)
    await (server := TestServer(app, host="127.0.0.2")).start_server(ssl=certify(home))
    host, bundle = f"127.0.0.2:{server.port}", home / "ca.pem"
    login = f"https://me:{SECRET}@{host}"
    files = {
        ".config/pip/pip.conf": f"[global]\nindex-url = {login}/simple\ncert = {bundle}\nproxy = {login}",
        ".config/uv/uv.toml": f'[[index]]\nurl = "{login}/simple"\ndefault = true',
        ".npmrc": f"@shop:registry=https://{host}/npm/\n//{host}/npm/:_authToken={SECRET}\ncafile={bundle}",
        ".cargo/config.toml": f'[registries.a]\nindex = "sparse+https://{host}/crates/"\ntoken = "{SECRET}"',
        ".config/go/env": f"GOPROXY={login}/go,direct\nGOAUTH={SECRET}\nGOPRIVATE=a.example/sixteenlettersor",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    for name in list(os.environ):
        if (
            name.upper().startswith(("PIP_", "UV_", "NPM_", "GO", "CARGO_", "XDG_CONFIG"))
            or "PROXY" in name.upper()
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"):
        monkeypatch.delenv(name, raising=False)
    yield host
    await server.close()


@needs_sandbox
@pytest.mark.parametrize("program", INSTALLS)
async def test_an_install_needs_one_press(rig, registry, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    await rig.start()
    install = f"UV_HTTP_RETRIES=0 {INSTALLS[program]}"
    assert f"refused a connection to {registry}" in await run(rig, install)
    (card,) = cards(rig)
    await press(rig, OWNER, card, ALLOW)
    assert "It has arrived" in await run(rig, install)


@needs_sandbox
async def test_an_owner_gets_the_settings_without_their_secrets_and_a_user_gets_none(rig, registry):
    await rig.start()
    look = "env; grep -rhv '^[A-Za-z0-9+/=]*$' /sandbox/registries /.cargo"
    seen = await run(rig, look)
    assert f"GOPROXY=https://{registry}/go,direct" in seen and f"sparse+https://{registry}/crates/" in seen
    assert "GOPRIVATE=a.example/sixteenlettersor" in seen
    assert "BEGIN CERTIFICATE" in seen and "PRIVATE KEY" not in seen and SECRET not in seen
    assert registry not in await run(rig, look, USER)


@needs_sandbox
async def test_cargo_still_finds_a_source_that_is_a_folder(rig, registry, tmp_path):
    sources = '[source.crates-io]\nreplace-with = "mine"\n[source.mine]\ndirectory = "vendored"'
    (tmp_path / "operator/.cargo/config.toml").write_text(sources)
    await rig.start()
    assert f'[source."mine"]\ndirectory = "{tmp_path}/operator/vendored"' in await run(rig, "cat /.cargo/*")


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("https://me:p@ss/w#rd@a.example/simple", "https://a.example/simple"),
        ("https://a.example/x,https://t@b.example|direct", "https://a.example/x,https://b.example|direct"),
        ("https://a.example/simple?token=abc", "https://a.example/simple"),
        ("https://a.example/x7Kq2LmP9aZr4TtB/me/simple/", "https://a.example/TOKEN-LEFT-OUT/me/simple/"),
        ("https://a.example/artifactory/api/pypi/python3-remote-cache/simple", None),
        ("https://a.example/npm/@shop/", None),
    ],
)
def test_an_address_loses_its_secrets_and_nothing_else(given, left):
    assert without_secrets(given) == (left or given)
