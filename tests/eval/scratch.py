"""A gateway that knows a real model and nothing else of the operator's."""

import asyncio
import logging
import socket
import time
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from unittest.mock import patch
from urllib.request import getproxies

from yarl import URL

from core.support.clock import Clock
from gateway.app import Gateway
from gateway.settings import Settings, files
from tests.fakes.platform import PEOPLE

OWNER = PEOPLE["owner"]
START = datetime(2027, 3, 10, 9, 30, tzinfo=UTC)


class SetClock(Clock):
    """Runs from `START`, so that the model is told the same date in every run."""

    def __init__(self):
        self._offset = START.timestamp() - time.monotonic()

    def now(self):
        return time.monotonic() + self._offset

    wall = now


def model_settings(settings):
    """The settings that say which models there are and how to reach them. All others are left behind."""
    wanted = ("model", "deepseek_api_key", "proxy")
    return {name: getattr(settings, name) for name in settings.model_fields_set if name.startswith(wanted)}


@asynccontextmanager
async def scratch_gateway(folder, adapter, web, clock, **given):
    """Runs with its data in `folder`, and with the fake `web` as the only one that tools can reach."""
    settings = Settings(
        data_dir=folder,
        owners=[f"{adapter.name}:{OWNER}"],
        searxng_url=web.url,
        fetch_hosts=[f"127.0.0.1:{web.port}"],
        timezone="UTC",
        language="en",
        **given,
    )
    gateway = Gateway(settings, [adapter], database=folder / "sidegate.db", hidden=files(), clock=clock)
    stop = asyncio.Event()
    with _only_known_hosts(settings):
        running = asyncio.create_task(gateway.run(stop))
        try:
            while gateway.problems() and not running.done():
                await asyncio.wait([running], timeout=0.01)
            if running.done():
                running.result()
            yield gateway
        finally:
            stop.set()
            await running


def _only_known_hosts(settings):
    """A model may make an address up, and `web_fetch` would go there if its name could be looked up."""
    urls = [model.url for model in settings.named_models().values()]
    urls += [url for scheme, url in getproxies().items() if scheme != "no"]
    urls += [settings.proxy.get_secret_value()] if settings.proxy else []
    known = {"127.0.0.1", *(URL(url if "://" in url else f"//{url}").raw_host for url in urls)}
    loop = asyncio.get_running_loop()
    look_up = loop.getaddrinfo

    async def getaddrinfo(host, *arguments, **options):
        if (host.decode() if isinstance(host, bytes) else host) not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return await look_up(host, *arguments, **options)

    return patch.object(loop, "getaddrinfo", getaddrinfo)


async def reading(gateway, name):
    return next(each.value for each in await gateway.readings() if each.name == name)


@contextmanager
def model_requests():
    """Gives a list that grows by each request that a model accepts, on any protocol, from httpx's log.

    A relay could count them too, but Sidegate tells providers apart by their addresses.
    """
    accepted = []

    def note(record):
        method, url, _, status, _ = record.args
        if (method, status) == ("POST", 200) and url.path.endswith(("completions", "responses", "messages")):
            accepted.append(url)
        return False

    log = logging.getLogger("httpx")
    level = log.level
    log.setLevel(logging.INFO)
    log.addFilter(note)
    try:
        yield accepted
    finally:
        log.removeFilter(note)
        log.setLevel(level)
