import asyncio
import socket
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.app.health import MetricSample
from gateway.cli import monitor


@pytest.fixture
async def watched(monkeypatch):
    async def readings():
        return state.measured

    state = SimpleNamespace(wrong=[], measured=[], problems=lambda: state.wrong, readings=readings)
    listening = asyncio.get_running_loop().create_future()
    monkeypatch.setattr(monitor.log, "info", lambda _, address: listening.set_result(address))
    serving = asyncio.create_task(monitor.serve("0", state))
    async with httpx.AsyncClient(base_url=await listening, trust_env=False) as state.http:
        yield state
    serving.cancel()
    await asyncio.wait([serving])


async def test_a_bare_port_is_on_loopback_and_serves_only_two_routes(watched):
    assert watched.http.base_url.host == "127.0.0.1"
    assert (await watched.http.get("/")).status_code == 404
    assert (await watched.http.post("/healthz")).status_code == 405


async def test_health_follows_the_gateway(watched):
    response = await watched.http.get("/healthz")
    assert (response.status_code, response.text) == (200, "ok\n")
    watched.wrong = ["telegram: polling is stuck", "the outbox is stuck"]
    response = await watched.http.get("/healthz")
    assert (response.status_code, response.text.splitlines()) == (503, watched.wrong)


async def test_metrics_are_what_prometheus_reads(watched):
    odd = 'a "model"\nforged 1'
    watched.measured = [
        MetricSample("sidegate_tokens_total", "Tokens", "counter", 5, {"model": odd}),
        MetricSample("sidegate_queued", "Waiting", "gauge", 2, {}),
        MetricSample("sidegate_tokens_total", "Tokens", "counter", 7, {"model": "b"}),
    ]
    families = list(text_string_to_metric_families((await watched.http.get("/metrics")).text))
    ours = [
        (f.type, s.name, s.labels, s.value) for f in families for s in f.samples if "process" not in f.name
    ]
    assert ours == [
        ("counter", "sidegate_tokens_total", {"model": odd}, 5),
        ("counter", "sidegate_tokens_total", {"model": "b"}, 7),
        ("gauge", "sidegate_queued", {}, 2),
    ]


async def test_a_port_in_use_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match="in use"):
        await monitor.serve(str(taken.getsockname()[1]), None)
