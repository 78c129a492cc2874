"""Tells the owners what is left on a machine whose entry has gone, or now leads elsewhere."""

import logging
from dataclasses import dataclass
from pathlib import Path

from adapters.contract import Button
from core.engine.engine import Engine
from core.store.tasks import Task
from core.store.transaction import Tx
from core.workspace.far.ssh import SshOptions
from core.workspace.protocols import WorkspaceId
from gateway import texts
from gateway.chat.declare import TAG, OnButton, tag_of
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import hooks
from gateway.conversation.direct import DirectMessages
from gateway.features.machines.erasing import identity_of, known_machines, remember_machines, stop_erasing
from gateway.parts.machines import containers_of
from gateway.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parting:
    engine: Engine
    direct: DirectMessages
    settings: Settings

    @hooks.in_background
    async def run(self) -> None:
        await self.engine.store.run(self._compare)

    @hooks.on_reload
    def reloaded(self) -> None:
        self.engine.tasks.start(self.run())

    @OnButton("machine_gone", TAG)
    def gone(self, request: ChatRequest, tag: str) -> None:
        """Gives up a machine that has no entry, so that nothing waits for it any more."""
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        tx, known = request.tx, known_machines(request.tx)
        name = next((each for each in known if tag_of(each) == tag), "")
        if not (name and request.place.private) or name in self.settings.machines:
            raise Refusal("refusal.stale")
        for task in tasks_on(tx, name):
            tx.tasks.change(task.id, state="closed", has_worktree=False)
        for workspace, sweep in tx.checkpoints.due_sweeps().items():
            if WorkspaceId(Path(workspace)).machine == name:
                tx.checkpoints.swept(workspace, sweep)
        stop_erasing(tx, name)
        remember_machines(tx, {each: place for each, place in known.items() if each != name})
        request.post(request.text("machine.given_up", name=name), personal=True)

    def _compare(self, tx: Tx) -> None:
        before = known_machines(tx)
        now = {name: self._place(name, identity_of(tx)) for name in self.engine.workspaces.names()}
        for name, place in before.items():
            if place and place != now.get(name):
                self._tell(tx, name, place, removed=name not in now)
        if (after := dict.fromkeys(before, "") | now) != before:
            remember_machines(tx, after)

    def _place(self, name: str, identity: str) -> str:
        """Says where a machine's state is, in the form that `scp` or its engine takes."""
        if host := self.settings.machines[name].ssh:
            return f"{host}:{SshOptions(host=host).state}/{identity}-{name}"
        containers = containers_of(self.settings, name, identity)
        return f"{containers.engine} volume {containers.name('')}"

    def _tell(self, tx: Tx, name: str, place: str, *, removed: bool) -> None:
        log.warning("The settings no longer lead to %s, which has what was kept on %s", place, name)
        key, count = "machine.removed" if removed else "machine.moved", len(tasks_on(tx, name))
        for owner in self.direct.access.owners(tx):
            label = texts.plain(self.direct.language(owner), "machine.give_up")
            buttons = ((Button(f"machine_gone:{tag_of(name)}", label),),) if removed else ()
            self.direct.send(tx, owner, key, buttons, name=name, place=place, tasks=count)


def tasks_on(tx: Tx, name: str) -> list[Task]:
    return [each for each in tx.tasks.open_elsewhere() if WorkspaceId(Path(each.repository)).machine == name]
