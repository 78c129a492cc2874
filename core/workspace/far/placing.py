"""Which pods there are. Each task has one, and so has each person or place in a workspace's own folder.

A pod is made when something must run or change in it, and all else is done on the gateway's own folder.
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from core.host.errors import ToolError
from core.host.repositories import tasks
from core.host.repositories.seats import load
from core.support.tasks import Tasks
from core.workspace.errors import MachineLost, printable
from core.workspace.far.boxes import short_hash
from core.workspace.far.pod import LEDGERS, Keeping, Pod, PodRecord
from core.workspace.far.pods import Pods
from core.workspace.far.report import Report
from core.workspace.far.workspaces import Surroundings
from core.workspace.protocols import Unreachable, WorkspaceId
from core.workspace.workspaces import Binding

log = logging.getLogger(__name__)

SETUP_KEY = "setup"
"""The command that sets a pod up has this key. All others wait for it."""
_REACH_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Clusters:
    """What the settings say of Kubernetes, as they are now."""

    names: Callable[[], Collection[str]]
    of_folder: Callable[[Path], str]
    """This names the machine whose pods work on a listed folder, if any do."""
    pods: Callable[[str, str], Pods]
    """This takes a machine's name and the gateway's identity, and may raise `Unusable`."""


class Placing:
    def __init__(self, clusters: Clusters, around: Surroundings, identity: Callable[[], str]) -> None:
        self.clusters = clusters
        self.on_news: Callable[[PodRecord, str, Mapping[str, object]], Awaitable[None]] | None = None
        self.set_up: Callable[[Binding], Awaitable[None]] | None = None
        """This is awaited before a conversation's first command in a new pod."""
        self.has_work = asyncio.Event()
        """This is set when a pod begins or is to end."""
        self._reports: dict[str, Report] = {}
        self._tasks, self._around = Tasks(), around
        self._ending: dict[Pod, asyncio.Task[None]] = {}
        self._keeping = Keeping(
            around,
            lambda name: clusters.pods(name, identity()),
            self._tasks,
            partial(self.end, news="pod_lost"),
            self._tell,
        )

    @cached_property
    def all(self) -> list[Pod]:
        """Returns every pod that has a record, those of the gateway before too."""
        files = (self._around.state / LEDGERS / self._around.near.scope).glob("*/pod")
        return [Pod(record, self._keeping) for file in files if (record := load(file, PodRecord, None))]

    @property
    def live(self) -> dict[str, Pod]:
        return {each.record.address: each for each in self.all if not each.record.ending}

    def address_of(self, binding: Binding) -> str:
        """Names the pod for a binding, whether or not that exists. Empty means that it works in none."""
        if not (
            self.clusters.names() and (name := self.clusters.of_folder(binding.origin or binding.id.path))
        ):
            return ""
        return f"{name}/{short_hash(binding.id.path, '' if binding.origin else binding.sharers)}"

    def pod_for(self, address: str, binding: Binding) -> Pod:
        """Returns the pod at an address, and records a new one if there is none."""
        if is_new := not (pod := self.live.get(address)):
            record = PodRecord(os.urandom(8).hex(), machine_at(address), address, binding.id.path)
            self.all.append(pod := Pod(record, self._keeping))
            self.has_work.set()
        user = (binding.main, binding.account)
        if binding.main and user != (pod.record.conversation, pod.record.account):
            pod.record.conversation, pod.record.account = user
        elif not is_new:
            return pod
        pod.note()
        return pod

    def report(self, name: str) -> Report | None:
        """Says how the last attempt on one of a machine's pods went, if there was any."""
        tried = (each.report for each in self.live.values() if each.name == name)
        if known := [each for each in tried if each.reach != "connecting"]:
            self._reports[name] = known[-1]
        return self._reports.get(name)

    def note_set_up(self, folder: Path) -> None:
        for pod in self.live.values():
            if pod.record.folder == folder:
                pod.record.is_set_up = True
                pod.note()

    async def save_folder(self, folder: Path) -> None:
        """Brings home what pods have done in a folder, as far as they answer."""
        for pod in self.live.values():
            if pod.record.folder == folder:
                await self.save(pod, wait=False)

    async def save(self, pod: Pod, *, wait: bool) -> None:
        if (
            pod.is_stale
            and not pod.machine.connected
            and (wait or pod.report.reach in ("ready", "connecting"))
        ):
            try:
                async with asyncio.timeout(_REACH_SECONDS):
                    await pod.reach()
            except TimeoutError:  # Nobody else need wait for it too.
                pod.report = Report("unreachable", f"Its pod gave no answer within {_REACH_SECONDS} s.")
                return
            except ToolError:
                return
        await pod.try_to_save()

    async def save_for_good(self, folder: Path, *, or_drop: bool) -> None:
        """Brings home all that pods have of a folder that is about to go."""
        for pod in self.live.values():
            if pod.record.folder == folder and pod.record.seeded:
                await pod.save_all(or_drop=or_drop)

    async def rest(self, pod: Pod) -> None:
        """Ends an idle pod once all of its work is saved. Otherwise it stays, and the chat hears why."""
        uses, folder = pod.uses, pod.record.folder
        if pod.record.seeded and await asyncio.to_thread(folder.exists):
            await pod.reach()
            there, sandboxed = pod.open(Binding(WorkspaceId(folder), owner=True)), not pod.report.no_sandbox
            try:
                state = await there.call(tasks.state, folder, sandboxed)
                if state.stopped or (sandboxed and state.obstacle):
                    raise ToolError(state.obstacle)
                await there.call(tasks.keep_commits, folder, f"sidegate/{folder.name}", sandboxed)
                await pod.save_all()
            except (Unreachable, MachineLost):
                raise
            except ToolError as error:
                if (cause := printable(str(error)[:300])) != pod.kept_for:
                    self._tell(pod.record, "pod_kept", {"cause": cause})
                pod.kept_for = cause
                return
        if pod.uses == uses and not (pod.is_busy or pod.record.ending):
            self.end(pod, news="pod_rested")

    def end(self, pod: Pod, news: str = "") -> None:
        """Gives a pod up at once, with whatever is unsaved. It is removed when its cluster answers."""
        self.report(pod.name)
        if news and pod.record.seeded:
            self._tell(pod.record, news, {})
        pod.record.ending = True
        pod.note()
        self.has_work.set()
        self.remove_ended()

    def remove_ended(self) -> None:
        for pod in self.all:
            if pod.record.ending and pod not in self._ending:
                self._ending[pod] = self._tasks.start(self._remove(pod))

    async def removed(self, address: str) -> None:
        """Waits until the pods that have ended at an address are removed, or raises `Unreachable`."""
        self.remove_ended()
        for pod in [each for each in self._ending if each.record.address == address]:
            if removal := self._ending.get(pod):
                await asyncio.wait([removal])
            if pod in self.all:
                raise Unreachable("Its pod could not be removed yet.")

    async def sweep(self, name: str) -> list[str]:
        """Removes the pods of this gateway's that have no record, as after a restored backup."""
        await self._around.prepare()
        return await self._keeping.pods(name).sweep(lambda: [each.record.key for each in self.all])

    async def close(self) -> None:
        await self._tasks.close()
        await asyncio.gather(*(each.close() for each in self.all))

    async def _remove(self, pod: Pod) -> None:
        try:
            await pod.end(remove=pod.name in self.clusters.names())
            self.all.remove(pod)
        except ToolError as error:
            log.info("A pod on %s will be removed later: %s", pod.name, error)
        finally:
            del self._ending[pod]

    def _tell(self, record: PodRecord, kind: str, details: Mapping[str, object]) -> None:
        async def tell() -> None:
            if self.on_news:
                await self.on_news(record, kind, details)

        self._tasks.start(tell())


@dataclass(frozen=True, slots=True)
class Berth:
    """Whichever pod is at an address. A turn waits for it only while something is under way there."""

    placing: Placing
    address: str

    @property
    def name(self) -> str:
        return machine_at(self.address)

    @property
    def report(self) -> Report:
        return pod.report if (pod := self.placing.live.get(self.address)) else Report("connecting")

    async def wait(self) -> None:
        if (pod := self.placing.live.get(self.address)) and pod.is_busy:
            with suppress(MachineLost):
                await pod.wait()


def machine_at(address: str) -> str:
    return address.partition("/")[0]


def is_pod(name: str) -> bool:
    """Whether this is a pod's address, and no machine's name."""
    return "/" in name
