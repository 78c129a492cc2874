"""Looks after the pods: it saves their work, removes idle ones and orphans, and says what became of each."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from core.engine.engine import Engine
from core.engine.ports import Notice
from core.store.conversations import Actor, Input, Origin
from core.store.events import Told
from core.store.transaction import Tx
from core.support.clock import LONG_AGO, Moment
from core.support.errors import ToolError
from core.workspace.far.pod import Pod, PodRecord
from gateway import texts
from gateway.conversation import hooks
from gateway.people.access import Access
from gateway.settings import Settings

log = logging.getLogger(__name__)

LOOK_SECONDS = 30
SWEEP_SECONDS = 3600
_GONE = "installed dependencies, the home folder, /tmp, and running programs"
_FOR_MODEL = {
    "pod_lost": "The workspace's pod was lost. A new one has the files and commits as they were saved at "
    f"its last checkpoint. Gone are any later changes, stashes, unfinished merges, large ignored files, "
    f"{_GONE}.",
    "pod_rested": f"The idle pod was removed, with its files and commits saved. Gone are {_GONE}.",
}


@dataclass(frozen=True)
class PodKeeper:
    engine: Engine
    access: Access
    settings: Settings
    _idle_since: dict[str, tuple[int, Moment]] = field(default_factory=dict)
    _swept_at: dict[str, Moment] = field(default_factory=dict)
    _looks: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.engine.workspaces.pods.on_news = self._hear

    @hooks.on_reload
    def reloaded(self) -> None:
        self.engine.workspaces.pods.has_work.set()

    @hooks.in_background
    async def run(self) -> None:
        """Looks at each pod and cluster in a task of its own, so that a silent one delays no other."""
        pods, clock = self.engine.workspaces.pods, self.engine.clock
        while True:
            pods.has_work.clear()
            if not (pods.all or pods.clusters.names()):
                await pods.has_work.wait()
            pods.remove_ended()
            due = {each.record.key: partial(self._look_at, each) for each in pods.live.values()}
            due |= {f"/{name}": partial(self._sweep, name) for name in pods.clusters.names()}
            for key in self._looks.keys() - due.keys():
                del self._looks[key]
                self._idle_since.pop(key, None)
            for key, look in due.items():
                if key not in self._looks or self._looks[key].done():
                    self._looks[key] = self.engine.tasks.start(look())
            await clock.sleep(LOOK_SECONDS)

    async def _sweep(self, name: str) -> None:
        if (now := self.engine.clock.now()) - self._swept_at.get(name, LONG_AGO) >= SWEEP_SECONDS:
            try:
                for orphan in await self.engine.workspaces.pods.sweep(name):
                    log.info("The orphaned pod %s on %s was removed", orphan, name)
                self._swept_at[name] = now
            except ToolError as error:
                log.info("The pods on %s will be swept later: %s", name, error)

    async def _look_at(self, pod: Pod) -> None:
        pods, key, now = self.engine.workspaces.pods, pod.record.key, self.engine.clock.now()
        uses, since = self._idle_since.get(key, (-1, now))
        if uses != pod.uses or pod.is_busy or await self.engine.store.read(partial(self._is_at_work, pod)):
            self._idle_since[key], since = (pod.uses, now), now
        entry = self.settings.machines.get(pod.name)
        await pods.save(pod, wait=True)
        if not (entry and entry.kubernetes):
            log.warning("[machines.%s.kubernetes] is gone, so its pods are yours to delete", pod.name)
            pods.end(pod, news="pod_lost")
        elif now - since >= 60 * entry.kubernetes.idle_minutes:
            self._idle_since[key] = pod.uses, now
            with suppress(ToolError):  # It stays until its work can be saved.
                await pods.rest(pod)

    def _is_at_work(self, pod: Pod, tx: Tx) -> bool:
        main = tx.conversations.find(pod.record.conversation)
        return bool(main and self.engine.at_work(tx, main))

    async def _hear(self, record: PodRecord, kind: str, details: Mapping[str, object]) -> None:
        await self.engine.store.run(partial(self._tell, record, kind, details))

    def _tell(self, record: PodRecord, kind: str, details: Mapping[str, object], tx: Tx) -> None:
        if not (main := tx.conversations.find(record.conversation)):
            return
        account = self.access.account(tx, record.account)
        if kind != "pod_rested":
            language = self.access.language(account, account.heard_language)
            self.engine.listener.noticed(tx, main, language, Notice(kind, details))
        note = _FOR_MODEL.get(kind) or texts.plain("en", f"notice.{kind}", **details)
        listed = self.settings.workspaces.get(main.workspace)
        if kind in _FOR_MODEL and listed and listed.setup and not main.task:  # A task's runs by itself.
            note += f" If the work needs it, run the workspace's setup again: {listed.setup}"
        actor = Actor(account.id, account.name, owner=self.access.role(account) == "owner")
        told = Told(f"[{note}]")
        self.engine.inputs.send(
            tx, Input(conversation=main.id, told=told, actor=actor, origin=Origin(), mode="note")
        )
