"""Erases on other machines what was erased here. The work is stored, and waits for its machine."""

import logging
import secrets
from dataclasses import dataclass, replace
from functools import partial

from core.engine.engine import Engine
from core.host import housekeeping
from core.store.conversations import Conversation
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.errors import Unusable
from core.workspace.fleet import UNUSABLE_SECONDS
from gateway.chat.declare import on_due
from gateway.conversation import hooks
from gateway.features.files.uploads import unowned
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)

RETRY_SECONDS = 60
_DAY = 24 * 3600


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
        """Returns the gateway's lasting identity.

        It is kept in the database, so that a restored backup finds its tasks on the other machines.
        """

        def find(tx: Tx) -> str:
            if not (known := tx.adapter_state.get("machines", "identity")):
                tx.adapter_state.set("machines", "identity", known := secrets.token_hex(6))
            return known

        return await self.engine.store.run(find)

    @hooks.in_background
    async def run(self) -> None:
        while True:
            if self.engine.workspaces.names():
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
        if order.machine not in self.engine.workspaces.names():
            return partial(_put_off, order, _DAY) if order.account else None
        far = self.engine.workspaces.on(order.machine)
        try:
            if order.account:
                await far.empty_homes(order.account)
            kept = await far.kept_for_conversations()
            if gone := await self.engine.store.run(partial(unowned, kept)):
                await far.everywhere().call(housekeeping.erase, gone)
            await far.tidy()
        except ToolError as error:
            if not order.put_off:
                log.warning("Erasing on %s waits: %s", order.machine, error)
            return partial(
                _put_off, order, UNUSABLE_SECONDS if isinstance(error, Unusable) else RETRY_SECONDS
            )
        return None

    def _order(self, tx: Tx, account: str = "") -> None:
        for name in self.engine.workspaces.names():
            ERASE.schedule(tx, f"{name} {account}", FarErasure(name, account))


def still_to_erase(tx: Tx, account: str) -> list[FarErasure]:
    return [each for each in ERASE.pending(tx) if account and each.account == account]


def _put_off(order: FarErasure, seconds: float, tx: Tx) -> None:
    ERASE.schedule(tx, f"{order.machine} {order.account}", replace(order, put_off=True), delay=seconds)
