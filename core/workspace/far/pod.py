"""One pod, from its making to its end. It holds a copy of one folder of the gateway's, at the same path."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from core.host.errors import ToolError
from core.host.git_layout import real_path
from core.host.mirror import files, parcels
from core.host.policy import Command, Policy
from core.host.repositories.seats import save
from core.support.tasks import Tasks
from core.workspace.connection import Connection
from core.workspace.errors import MachineLost, Unusable, printable
from core.workspace.far.boxes import VOLUME
from core.workspace.far.mirror import Mirror
from core.workspace.far.pods import Pods, mounts_for
from core.workspace.far.report import Report, report_of
from core.workspace.far.workspaces import FarWorkspaces, Surroundings
from core.workspace.machine import Machine
from core.workspace.protocols import Process, Unreachable, WorkspaceId
from core.workspace.routes import Far, Route
from core.workspace.workspaces import Binding, Workspaces

log = logging.getLogger(__name__)

LEDGERS = "sandbox/mirrors"
_LOST = (
    "The workspace's pod was lost. The next call gets a new one, with the files as they were last saved. "
    "Check what is missing."
)


@dataclass(slots=True)
class PodRecord:
    """The gateway keeps this from before a pod is made until it is known to be gone."""

    key: str
    machine: str
    address: str
    """This says whose pod it is. The one after it has the same address, and another key."""
    folder: Path
    conversation: int = 0
    account: str = ""
    """These last used it, and so hear of it."""
    identity: str = ""
    seeded: bool = False
    is_set_up: bool = False
    ending: bool = False


@dataclass(frozen=True, slots=True)
class Keeping:
    """What a pod needs of those who keep it."""

    around: Surroundings
    pods: Callable[[str], Pods]
    """This gives a machine's pods, or raises `Unusable`."""
    tasks: Tasks
    lost: Callable[["Pod"], None]
    tell: Callable[[PodRecord, str, Mapping[str, object]], None]


class Pod(FarWorkspaces):
    machine: "_PodMachine"

    def __init__(self, record: PodRecord, keeping: Keeping) -> None:
        self.record, self._keeping = record, keeping
        super().__init__(record.machine, keeping.around)
        self.uses = 0
        """This counts the calls and commands, so it stands still while the pod is idle."""
        self.kept_for = ""
        """People have heard that it stays, though idle, for this reason."""
        self.traced: set[str] = set()
        self.running: set[Process] = set()
        self._calls, self._is_dirty, self._trouble = 0, True, ""
        self._lock, self.setting_up = asyncio.Lock(), asyncio.Lock()
        ledger, where = f"{LEDGERS}/{self.scope}/{record.key}", WorkspaceId(record.folder)
        self._ledger = keeping.around.state / ledger
        near = Workspaces.open_with(keeping.around.near, where, ())
        self._mirror = Mirror(near, self.open_with(where, (), create=True), ledger)

    @property
    def is_busy(self) -> bool:
        return bool(self._calls or self.running)

    @property
    def is_stale(self) -> bool:
        """Whether it may hold work that the gateway lacks."""
        return self.record.seeded and (self._is_dirty or bool(self.running))

    def note(self) -> None:
        self._ledger.mkdir(mode=0o700, parents=True, exist_ok=True)
        save(self._ledger / "pod", self.record)

    def policy(self, binding: Binding) -> Policy:
        return replace(super().policy(binding), changeable=[self.record.folder])

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1

    def changed(self) -> None:
        """Has what was just done in the pod saved, without waiting for that."""
        self._is_dirty = True
        self._keeping.tasks.start(self.try_to_save())

    async def reach(self) -> None:
        """Tries once to reach the pod, which is made if it is new. Raises `Unreachable` and `MachineLost`."""
        if self.machine.connected and self.report.reach == "ready" and not self.machine.lost:
            return
        await self._around.prepare()
        try:
            self.report = report_of(self.machine, await self.machine.problem())
        except MachineLost:
            raise self._lose() from None
        except Unreachable as error:
            self.report = Report("unusable" if isinstance(error, Unusable) else "unreachable", str(error))
            raise
        if not self.record.identity and self.machine.facts:
            self.record.identity = self.machine.facts.identity
            self.note()
        for hear in self._around.near.on_reached:
            await hear(self.everywhere())

    async def align(self) -> None:
        """Brings the pod and the gateway's folder into agreement, before the pod does anything."""
        async with self._lock:
            await self._pull(strict=False)
            await self._mirror.push(is_new=not self.record.seeded)
            if not self.record.seeded:
                with self._telling("pod_not_given"):
                    await self._mirror.give_back()
            self._pass_news_on()
            if not self.record.seeded:
                self.record.seeded = True
                self.note()

    async def save_commits(self) -> None:
        """Brings the pod's commits home, or raises `ToolError`."""
        async with self._lock:
            self._is_dirty = True
            await self._pull(strict=True, extent=None)
            self._is_dirty = True

    async def save_all(self, *, or_drop: bool = False) -> None:
        """Brings home all but dependencies. What can't come raises `ToolError`, or with `or_drop` is told."""
        with self._telling("pod_dropped") if or_drop else nullcontext():
            async with self._lock:
                self._is_dirty = True
                await self._pull(strict=True, extent="all")
            if name := await self._mirror.there.call(files.inner_repository):
                raise ToolError(
                    f"{name} is a repository of its own, whose history can't leave the pod. "
                    "Delete it, or its .git, once that is not needed."
                )

    async def try_to_save(self) -> None:
        """Saves the pod's work if it answers. Otherwise that comes later, and nobody waits for it."""
        if self.record.seeded and (self.machine.connected or self.report.reach in ("ready", "connecting")):
            with suppress(Unreachable, MachineLost):
                async with self._lock:
                    await self._pull(strict=False)

    async def end(self, *, remove: bool = True) -> None:
        """Removes the pod, its files on a volume, and then its record. After `Unreachable`, call it again."""
        await self._around.prepare()
        async with self._lock:
            pods = self._keeping.pods(self.name) if remove else None
            if pods and pods.options.volume and self.record.identity and not self.machine.lost:
                with suppress(MachineLost):
                    await self._mirror.there.call(parcels.wipe, VOLUME)
            await self.machine.give_up()
            if pods:
                await pods.remove(self.record.key)
            shutil.rmtree(self._ledger, ignore_errors=True)
        # Each job must hear that it is lost, and closing would cut that short.
        await asyncio.gather(*(each.wait() for each in self.running), return_exceptions=True)
        await self.close()

    async def _pull(self, *, strict: bool, extent: files.Extent | None = "small") -> None:
        """Pulls the pod's work. Unless `strict`, a refusal is only told, so the agent can mend it."""
        if self.record.ending:
            raise MachineLost(_LOST)
        if not self.is_stale:
            return
        self._is_dirty = False
        try:
            await self._mirror.pull(extent)
            self._trouble = ""
        except BaseException as error:
            self._is_dirty = True
            if isinstance(error, parcels.Ruined):
                raise self._lose() from None
            if strict or isinstance(error, Unreachable | MachineLost) or not isinstance(error, ToolError):
                raise
            if not self._trouble and self._has_folder():  # A closing task's goes just before its pod.
                log.warning("The work in %s was not saved from its pod: %s", self.record.folder, error)
                self._keeping.tell(self.record, "pod_unsaved", {"cause": printable(str(error)[:300])})
            self._trouble = str(error)
        finally:
            self._pass_news_on()

    @contextmanager
    def _telling(self, kind: str) -> Iterator[None]:
        """Tells of a refusal, and goes on."""
        try:
            yield
        except (Unreachable, MachineLost):
            raise
        except ToolError as error:
            self._keeping.tell(self.record, kind, {"cause": printable(str(error)[:300])})

    def _has_folder(self) -> bool:
        return self.record.folder.exists() and not self.record.ending

    def _pass_news_on(self) -> None:
        mirror, tell = self._mirror, self._keeping.tell
        for each in mirror.news:
            details = {"subject": printable(each.subject[:300]), "branch": printable(each.branch)}
            tell(self.record, f"git_{each.kind}", details)
        for found in mirror.objections:
            for kind, paths in (("pod_refused", found.refused), ("pod_beside", found.beside)):
                if paths:
                    tell(self.record, kind, {"paths": printable(", ".join(paths[:5])[:300])})
        mirror.news.clear()
        mirror.objections.clear()

    def _lose(self) -> MachineLost:
        if not self.record.ending:
            self._keeping.lost(self)
        return MachineLost(_LOST)

    def _new_machine(self) -> Machine:
        return _PodMachine(self._route, self)

    def _route(self) -> Route:
        """Returns the route into the pod. One that has been reached is only made again if its files last."""
        try:
            pods = self._keeping.pods(self.name)
        except Unusable:
            return self._around.route(self.name)

        async def prepare() -> None:
            is_fleeting = self.record.identity and not pods.options.volume
            if not await pods.enter(self.record.key, mounts, make=not is_fleeting):
                self.machine.lost = True
                raise Unreachable(*self._lose().args)

        route, state = pods.route(self.record.key), real_path(self._around.state)
        mounts = mounts_for(state, self.record.folder)
        setup = replace(route.setup, state=state, sandbox=pods.options.sandbox)
        return replace(route, setup=setup, far=Far(prepare=prepare, masked=pods.masks_proc))

    def follow(self, process: Process) -> None:
        async def until_it_ends() -> None:
            try:
                with suppress(ToolError):
                    await process.wait()
            finally:
                self.running.discard(process)
            self.uses += 1
            self.changed()

        self._is_dirty = True
        self.running.add(process)
        self._keeping.tasks.start(until_it_ends())


class _PodMachine(Machine):
    """Tells its pod of each command, the rejoined ones too."""

    def __init__(self, route: Callable[[], Route], pod: Pod) -> None:
        super().__init__(route, pod.record.identity)
        self._pod = pod

    async def start(self, policy: Policy, key: str, command: Command) -> Process:
        self._pod.follow(process := await super().start(policy, key, command))
        return process

    async def attach(self, key: str) -> Process | None:
        if process := await super().attach(key):
            self._pod.follow(process)
        return process

    async def give_up(self) -> None:
        self.lost = True
        if self._connection:
            await self._connection.close()

    async def _connect(self) -> Connection:
        with suppress(MachineLost):
            if not self.lost:
                return await super()._connect()
        raise MachineLost(_LOST)
