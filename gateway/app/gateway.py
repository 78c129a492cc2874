"""Puts a gateway together, runs it, and stops it in order."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from adapters.contract import Adapter, Misconfigured
from core.engine.engine import Engine
from core.engine.ports import Config
from core.model.client import ModelClient
from core.model.speech import Transcriber
from core.store.database import Store
from core.store.transaction import Tx
from core.support import http
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.tools.mcp import McpServers
from core.tools.tool import Tool
from gateway import access, router
from gateway.app import health, toolbox, upkeep
from gateway.app.backends import mcp_servers
from gateway.commands import export, people, skills, table
from gateway.delivery import detours, spool
from gateway.delivery.outbox import Outbox
from gateway.delivery.presenter import Presenter
from gateway.errands import Errands, Handler, at_once
from gateway.features import gather, inbox, pings, side
from gateway.platform import Platform
from gateway.policy import Policy
from gateway.services import Services
from gateway.settings import Settings

log = logging.getLogger(__name__)

_EXCUSE_SECONDS = 1

# These names are stored, so each keeps its meaning.
_ERRANDS: dict[str, Handler] = {
    "close_idle": at_once(side.close_idle),
    "detour": detours.detour,
    "expire": at_once(inbox.expire),
    "export": export.write,
    "gather": partial(gather.release, router.handle),
    "open_side": side.open_thread,
    "ping": at_once(pings.due),
    "send_ping": pings.send,
    "skills": skills.show,
}


class Gateway:
    def __init__(
        self,
        settings: Settings,
        adapters: Sequence[Adapter],
        *,
        database: Path,
        hidden: Sequence[Path] = (),
        on_claim: Callable[[str, str], None] | None = None,
        clock: Clock | None = None,
    ) -> None:
        """`hidden` is kept from the sandbox. `on_claim` gets the code for a first owner, and a start link."""
        self.services: Services | None = None
        self._settings = settings
        self._adapters = adapters
        self._database = database
        self._hidden = hidden
        self._on_claim = on_claim
        self._clock = clock or Clock()

    async def run(self, stop: asyncio.Event) -> None:
        """Until `stop`, or an adapter's end. Raises `StoreError`, or `Misconfigured` if no platform works."""
        proxy = self._settings.proxy.get_secret_value() if self._settings.proxy else None
        async with Store.open(self._database, self._clock) as store, http.client(proxy) as client:
            app = self._assemble(store, client)
            code = access.new_code()
            recovered = store.run(partial(_recover, app, code))
            running: list[asyncio.Task[None]] = []
            self.services = app
            try:
                await _until_over([recovered], store, stop)
                if stop.is_set():
                    return
                for work in (app.errands.run(), app.mcp.run(), upkeep.run(app)):
                    app.tasks.start(work)
                for platform in app.platforms.values() if recovered.result() else ():
                    app.tasks.start(self._offer_claim(platform, code))
                running = [asyncio.create_task(platform.run()) for platform in app.platforms.values()]
                await _until_over(running, store, stop)
            finally:
                self.services = None
                await _stop(app, running)

    async def builtin_tools(self) -> Sequence[Tool]:
        """The tools of a gateway that is put together but never run."""
        async with Store.open(self._database, self._clock) as store, http.client() as client:
            return self._assemble(store, client).engine.tools()

    def problems(self) -> list[str]:
        return health.problems(self.services) if self.services else ["not running"]

    async def readings(self) -> list[health.Reading]:
        return await health.readings(self.services) if self.services else []

    def _assemble(self, store: Store, client: httpx.AsyncClient) -> Services:
        settings, clock = self._settings, self._clock
        key = settings.speech_key.get_secret_value() if settings.speech_key else ""
        app = Services(
            settings=settings,
            store=store,
            spool=settings.data_dir / "spool" / self._database.stem,  # `sidegate chat` shares the data folder
            clock=clock,
            redact=Redactor(settings.secrets()),
            mcp=McpServers(mcp_servers(settings), clock),
            transcriber=Transcriber(client, settings.speech_url, settings.speech_model, key)
            if settings.speech_url
            else None,
        )
        for folder in (app.spool.parent, app.spool):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        app.access = access.Access(settings)
        app.policy = Policy(app)
        app.errands = Errands(app, _ERRANDS)
        app.outbox = Outbox(app, partial(detours.undelivered, app))
        app.engine = Engine(
            store=store,
            clock=clock,
            config=Config(**{field.name: getattr(settings, field.name) for field in fields(Config)}),
            completer=ModelClient(client, clock, patience=settings.model_timeout),
            policy=app.policy,
            listener=Presenter(app),
            redact=app.redact,
        )
        app.engine.tools = toolbox.tools(app, client, self._hidden)
        for adapter in self._adapters:
            app.platforms[adapter.name] = Platform(app, adapter, table.menu(), partial(router.accept, app))
        return app

    async def _offer_claim(self, platform: Platform, code: str) -> None:
        await platform.reached.wait()
        if self._on_claim:
            self._on_claim(code, platform.start_link)


def _recover(app: Services, claim_code: str, tx: Tx) -> bool:
    """True if the bot has no owner, so that the code can claim it."""
    app.outbox.recover(tx)
    app.engine.recover(tx)
    if not tx.held.exist():  # else some of the files there may be on their way in
        tx.after(partial(spool.sweep, app.spool, [*app.outbox.waiting(tx), *detours.waiting(tx)]))
    tx.codes.void("claim", "")
    if unclaimed := not app.access.has_owner(tx):
        access.issue(tx, claim_code, "claim", "", people.CLAIM_SECONDS)
    return unclaimed


async def _until_over(work: Sequence[asyncio.Future[Any]], store: Store, stop: asyncio.Event) -> None:
    """Until any of these ends, except that a platform which is set up wrongly leaves the others running."""
    running = set(work)
    stopping = asyncio.create_task(stop.wait())
    try:
        while True:
            done, _ = await asyncio.wait(
                [stopping, store.serving, *running], return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                error = task.exception()
                running -= {task}
                if not error:
                    return
                if not (isinstance(error, Misconfigured) and running):
                    raise error
                log.error("%s The rest goes on without that platform.", error)
    finally:
        stopping.cancel()


async def _stop(app: Services, platforms: Sequence[asyncio.Task[None]]) -> None:
    """Platforms go last, since the outbox needs them. What they accept meanwhile waits for the next start."""
    await asyncio.gather(app.tasks.close(), app.engine.tasks.close(), app.outbox.close())
    for task in platforms:
        task.cancel()
    await asyncio.gather(*platforms, return_exceptions=True)
    with suppress(TimeoutError):
        await asyncio.wait_for(app.store.run(app.engine.excuse), _EXCUSE_SECONDS)
