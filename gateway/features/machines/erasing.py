"""Erases on other machines what was erased here. The work is stored, and waits for its machine."""

import json
import logging
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from core.engine.checkpoint_sweeps import are_swept, sweeps_due
from core.engine.engine import Engine
from core.host import housekeeping
from core.store.conversations import Conversation
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.errors import MachineLost, Unusable
from core.workspace.far.placing import is_pod
from core.workspace.fleet import UNUSABLE_SECONDS
from gateway.chat.declare import on_due
from gateway.conversation import hooks
from gateway.features.files.uploads import unowned
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)

RETRY_SECONDS = 60
_SWEEP_SECONDS = 600
_DAY = 24 * 3600
_NUMBERED = re.compile(r".*/[0-9]{1,18}(-[^/]*)?")


@dataclass(frozen=True, slots=True)
class FarErasure:
    machine: str
    account: str = ""
    """This account's homes are emptied too."""
    put_off: bool = False
    """The machine has been tried, in vain."""


ERASE = WorkKind("erase_far", FarErasure, timed=True)


@dataclass(frozen=True)
class FarErasing:
    engine: Engine

    async def identity(self) -> str:
        return await self.engine.store.run(identity_of)

    @hooks.in_background
    async def run(self) -> None:
        while True:
            if self.engine.workspaces.has_others:
                await self.engine.store.run(self._order)
            await self.engine.clock.sleep(_DAY)

    @hooks.on_erase
    def erasing(self, tx: Tx, _: Conversation, __: Conversation | None) -> None:
        self._order(tx)

    @hooks.on_forget
    def forget(self, tx: Tx, account: str) -> None:
        self._order(tx, account)

    @on_due(ERASE)
    async def erase(self, order: FarErasure, _: int) -> Finish:
        workspaces = self.engine.workspaces
        if not (is_pod(order.machine) or order.machine in workspaces.names()):
            return partial(_put_off, order, UNUSABLE_SECONDS) if order.account else None
        try:
            with suppress(MachineLost):  # A pod's files are gone with it.
                if order.machine in workspaces.hosts():
                    await self._erase_on(order)
            await workspaces.pods.removed(order.machine)
        except ToolError as error:
            if not order.put_off:
                log.warning("Erasing on %s waits: %s", order.machine, error)
            return partial(
                _put_off, order, UNUSABLE_SECONDS if isinstance(error, Unusable) else RETRY_SECONDS
            )
        return None

    async def _erase_on(self, order: FarErasure) -> None:
        far = self.engine.workspaces.on(order.machine)
        if order.account:
            await far.empty_homes(order.account)
        kept = [each for each in await far.kept_for_conversations() if _NUMBERED.fullmatch(each)]
        if gone := await self.engine.store.run(partial(unowned, kept)):
            await far.everywhere().call(housekeeping.erase, gone)
        await far.tidy()
        if order.account:
            await self._swept(order.machine)

    async def _swept(self, machine: str) -> None:
        """Waits until the sweeper has erased the checkpoints there, for as long as the machine answers."""
        store, clock = self.engine.store, self.engine.clock
        due, end = await store.read(partial(sweeps_due, machine)), clock.now() + _SWEEP_SECONDS
        while not await store.until("*", partial(are_swept, due), clock.now() + 5):
            await self.engine.workspaces.on(machine).reach()
            if clock.now() > end:
                raise ToolError("Its checkpoints are still being swept.")

    def _order(self, tx: Tx, account: str = "") -> None:
        pods = (each.record.address for each in self.engine.workspaces.pods.all)
        for name in {*self.engine.workspaces.names(), *pods, *(known_machines(tx) if account else ())}:
            ERASE.schedule(tx, f"{name} {account}", FarErasure(name, account))


def identity_of(tx: Tx) -> str:
    """Returns the gateway's lasting identity.

    It is kept in the database, so that a restored backup finds its tasks on the other machines.
    """
    if not (known := tx.adapter_state.get("machines", "identity")):
        tx.adapter_state.set("machines", "identity", known := secrets.token_hex(6))
    return known


def known_machines(tx: Tx) -> dict[str, str]:
    """Returns where each machine's state is. That is empty once the owners know that its entry has gone."""
    known: dict[str, str] = json.loads(tx.adapter_state.get("machines", "known") or "{}")
    return known


def remember_machines(tx: Tx, known: dict[str, str]) -> None:
    tx.adapter_state.set("machines", "known", json.dumps(known))


def stop_erasing(tx: Tx, machine: str) -> None:
    for each in ERASE.pending(tx):
        if each.machine == machine:
            ERASE.cancel(tx, f"{machine} {each.account}")


def still_to_erase(tx: Tx, account: str) -> list[FarErasure]:
    return [each for each in ERASE.pending(tx) if account and each.account == account]


def _put_off(order: FarErasure, seconds: float, tx: Tx) -> None:
    ERASE.schedule(tx, f"{order.machine} {order.account}", replace(order, put_off=True), delay=seconds)
