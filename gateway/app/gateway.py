"""Runs a gateway, and stops it in order."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from adapters.contract import Adapter, Misconfigured
from core.store.database import Store, once_there_is_room
from core.store.transaction import Tx
from core.support import http
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.workspace.workspaces import homes_of
from gateway.app import health, moving, upkeep
from gateway.app.assembly import Assembly
from gateway.app.watchdog import Watchdog
from gateway.delivery import spool
from gateway.delivery.platforms import Platform
from gateway.features.desk.absence import PASS_ON
from gateway.features.desk.room import Desk
from gateway.features.people import refused
from gateway.features.people.users import CLAIM_SECONDS
from gateway.parts.base import Base
from gateway.people import codes
from gateway.settings import Settings

log = logging.getLogger(__name__)

_THREADS = 256
"""Name look-ups share the loop's threads with people's file work, so there must always be a free one."""
_CLEAN_STOP_SECONDS = 1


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
        desk: bool = False,
    ) -> None:
        """Prepares a gateway, which `run` starts.

        `hidden` is kept from the sandbox. `on_claim` gets the code for a first owner, and a start link. With
        `desk`, terminals can attach.
        """
        self.assembly: Assembly | None = None
        self.redact = Redactor(settings.secrets())
        """This also masks the secrets that a reload brings."""
        self._watchdog: Watchdog | None = None
        self._not_running = "not running"
        self._settings = settings
        self._adapters = adapters
        self._database = database
        self._hidden = hidden
        self._on_claim = on_claim
        self._has_desk = desk
        self._clock = clock or Clock()

    async def run(self, stop: asyncio.Event) -> None:
        """Runs until `stop` or an adapter's end. Raises `StoreError`, or `Misconfigured` if none works."""
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        proxy = self._settings.proxy.get_secret_value() if self._settings.proxy else None
        folder = self._settings.data_dir / "spool" / self._database.stem  # `sidegate chat` has its own.
        async with AsyncExitStack() as stack:
            if not (store := await _unless_stopped(self._open(stack, folder), stop)):
                return
            client = await stack.enter_async_context(http.client(proxy))
            app = Assembly(
                Base(self._settings, self._adapters, store, self._clock, client, folder, self._hidden)
            )
            chats, desk = list(app.base.platforms.values()), app.parts.feature(Desk)
            desk_host = app.inbound.host_for(desk.add_platform()) if self._has_desk else None
            code = codes.new_code()
            recovered = store.run(partial(_recover, app, code))
            running: list[asyncio.Task[None]] = []
            watchdog = Watchdog(app)
            self.assembly, self._watchdog, self.redact = app, watchdog, app.base.redact
            try:
                await _until_over([recovered], store, stop)
                if stop.is_set():
                    return
                watching: list[Callable[[], Coroutine[Any, Any, None]]]
                watching = [watchdog.watch_loop, watchdog.watch_work, partial(upkeep.run, app)]
                for work in app.background + watching:
                    app.base.tasks.start(work()).add_done_callback(watchdog.note_end)
                for platform in chats if recovered.result() else ():
                    app.base.tasks.start(self._offer_claim(platform, code))
                if desk_host:
                    app.base.tasks.start(desk.serve(desk_host))
                running = [asyncio.create_task(app.inbound.host_for(each).run()) for each in chats]
                await _until_over(running, store, stop)
            finally:
                self.assembly = None
                await _stop(app, running)

    async def reload(self) -> None:
        if app := self.assembly:
            outcome = await app.parts.reloader.reload()
            await app.base.store.run(lambda tx: outcome.record(tx, None))

    def problems(self) -> list[str]:
        if not (self.assembly and self._watchdog):
            return [self._not_running]
        return health.problems(self.assembly, self._watchdog)

    async def readings(self) -> list[health.MetricSample]:
        if not (self.assembly and self._watchdog):
            return []
        return await health.readings(self.assembly, self._watchdog)

    async def _open(self, stack: AsyncExitStack, spool_dir: Path) -> Store:
        def waiting(cause: str) -> None:
            self._not_running = f"database: {cause}"

        store = await stack.enter_async_context(Store.open(self._database, self._clock, waiting))
        for each in (spool_dir.parent, spool_dir):
            make = partial(each.mkdir, mode=0o700, parents=True, exist_ok=True)
            await once_there_is_room(make, self._clock, waiting)
        self._not_running = "not running"
        return store

    async def _offer_claim(self, platform: Platform, code: str) -> None:
        await platform.reached.wait()
        if self._on_claim:
            self._on_claim(code, platform.start_link)


def _recover(app: Assembly, claim_code: str, tx: Tx) -> bool:
    """Recovers stored work. Returns whether the bot has no owner, so that the code can claim it."""

    def snapshots(workspace: Path) -> Path:
        return data / app.parts.checkpoints.store_of(workspace)

    data = app.base.settings.data_dir
    moving.set_aside_strays(tx, [data / each for each in app.base.workspaces.numbered_folders()])
    moving.follow(tx, data, [snapshots, lambda workspace: data / homes_of(workspace)])
    moving.drop_lost_checkpoints(tx, snapshots)
    app.parts.outbox.recover(tx)
    app.parts.engine.recover(tx)
    waiting = [*app.parts.outbox.waiting(tx), *refused.waiting(tx), *PASS_ON.pending(tx)]
    tx.after(partial(spool.sweep, app.base.spool, waiting, spare_incoming=tx.held.exist()))
    tx.codes.void("claim", "")
    if unclaimed := not app.base.access.has_owner(tx):
        codes.issue(tx, claim_code, "claim", "", CLAIM_SECONDS)
    return unclaimed


async def _unless_stopped(opening: Coroutine[Any, Any, Store], stop: asyncio.Event) -> Store | None:
    opened, stopping = tasks = asyncio.create_task(opening), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        opened.cancel()
        stopping.cancel()
        await asyncio.wait(tasks)
    return None if opened.cancelled() else opened.result()


async def _until_over(work: Sequence[asyncio.Future[Any]], store: Store, stop: asyncio.Event) -> None:
    """Waits until any of these ends, but a platform that is set up wrongly leaves the others running."""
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


async def _stop(app: Assembly, platforms: Sequence[asyncio.Task[None]]) -> None:
    """Stops all work, and notes a clean stop.

    Platforms go last, since the outbox needs them. What they accept meanwhile waits for the next start.
    """
    app.base.workspaces.leave()
    await asyncio.gather(app.base.tasks.close(), app.parts.engine.tasks.close(), app.parts.outbox.close())
    await asyncio.gather(app.base.workers.close(), app.base.workspaces.close())
    for task in platforms:
        task.cancel()
    await asyncio.gather(*platforms, return_exceptions=True)
    with suppress(TimeoutError):
        await asyncio.wait_for(app.base.store.run(app.parts.engine.note_clean_stop), _CLEAN_STOP_SECONDS)
