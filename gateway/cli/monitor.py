"""The HTTP listener for health checks and Prometheus."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.registry import Collector

from adapters.values import host_and_port

if TYPE_CHECKING:
    from gateway.app.health import MetricSample

log = logging.getLogger(__name__)


class Watched(Protocol):
    def problems(self) -> Sequence[str]: ...

    async def readings(self) -> Sequence["MetricSample"]: ...


@dataclass(frozen=True)
class _Scrape(Collector):
    readings: Sequence["MetricSample"]

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for reading in self.readings:
            counter = reading.kind == "counter"
            name = reading.name.removesuffix("_total") if counter else reading.name
            family = families.setdefault(name, Metric(name, reading.help, reading.kind))
            family.add_sample(f"{name}_total" if counter else name, dict(reading.labels), reading.value)
        return [*families.values(), *PROCESS_COLLECTOR.collect()]


async def serve(listen: str, gateway: Watched) -> None:
    """Serve until cancelled. This raises `OSError` if it can't listen there."""

    async def health(_: web.Request) -> web.Response:
        problems = gateway.problems()
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(_Scrape(await gateway.readings()))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        site = web.TCPSite(runner, *host_and_port(listen))
        await site.start()
        log.info("Serving /healthz and /metrics on %s", site.name)
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
