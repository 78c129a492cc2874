"""Asks a platform whether people still hold their roles, and are in the rooms that have a workspace.

It asks only when something is done for someone, so an idle gateway asks nothing.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from adapters.contract import Place, PlatformError, RetryAfter, Unavailable
from core.engine.engine import Engine
from core.store.transaction import Tx
from core.support.clock import LONG_AGO, Moment
from core.support.tasks import Tasks
from gateway.conversation import hooks
from gateway.delivery.platforms import Platforms
from gateway.people.access import ROLES_FRESH_SECONDS, ROLES_IN_USE, Access, room_place, split_account

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 2
"""Other people's messages wait behind a check, so a slower one goes on with nobody waiting for it."""
_REQUEST_SECONDS = 15
_RETRY_SECONDS = 10


@dataclass(frozen=True)
class RoleChecks:
    access: Access
    engine: Engine
    platforms: Platforms
    tasks: Tasks
    _asking: dict[tuple[str, str], asyncio.Task[None]] = field(default_factory=dict)
    _retry_at: dict[tuple[str, str], Moment] = field(default_factory=dict)
    """The last request for each of these accounts and servers has failed, or is under way."""

    async def confirm(self, account: str, shown_in: str) -> bool:
        """Asks the platform for the account's stale roles, as `Access.confirm` promises."""
        clock = self.engine.clock
        self.engine.store.wake(ROLES_IN_USE)
        stale = await self.engine.store.read(lambda tx: self.access.stale_servers(tx, account))
        keys = [(account, server) for server in stale if not (shown_in and server == shown_in)]
        due = [key for key in keys if self._retry_at.get(key, LONG_AGO) <= clock.now()]
        for key in due:
            self._retry_at[key] = clock.now() + _RETRY_SECONDS
            if key not in self._asking:
                self._asking[key] = self.tasks.start(self._ask(*key))
        awaited = due if account in self.access.unconfirmed else keys
        if asking := [self._asking[key] for key in awaited if key in self._asking]:
            with suppress(TimeoutError):
                async with clock.deadline(clock.now() + _PATIENCE_SECONDS):
                    await asyncio.wait(asking)
        if doubts := [server for _, server in self._retry_at.keys() & keys]:
            # Doubt about a room that it was not in leaves it outside, and takes nothing from it.
            rooms = await self.engine.store.read(lambda tx: self.access.account(tx, account).rooms)
            doubts = [each for each in doubts if each in rooms or not room_place(each)]
        if confirmed := not doubts:
            self.access.unconfirmed.discard(account)
        else:
            self.access.unconfirmed.add(account)
        return confirmed

    @hooks.in_background
    async def watch(self) -> None:
        """Checks the roles of those who have work under way. Work can begin only with a write."""
        store, written = self.engine.store, -1
        while True:
            await store.until(ROLES_IN_USE, self._in_use)
            written = await store.changed_since(written)
            while working := await store.read(self._working):
                await asyncio.gather(*map(self.access.confirm, working))
                await self.engine.clock.sleep(ROLES_FRESH_SECONDS)
            await self.engine.clock.sleep(1)  # A busy gateway writes far more often than this.

    def _in_use(self, tx: Tx) -> bool | None:
        return bool(self.access.rooms(tx)) or self.access.goes_by_roles or None

    def _working(self, tx: Tx) -> list[str]:
        """Returns the accounts whose work under way rests on roles.

        A turn that waits for a person is left out, since it does nothing and may wait for days.
        """
        busy = (each for each in tx.conversations.at_work() if not self.engine.questions.blocked(tx, each))
        turns = (each.turn for each in busy)
        accounts = {work.actor.account for work in (*turns, *tx.jobs.running()) if work}
        return [each for each in accounts if self.access.rests_on_roles(self.access.account(tx, each))]

    async def _ask(self, account: str, server: str) -> None:
        """Asks the platform for one server's roles or a room's membership, and stores the answer.

        A failure takes no role away, so it ends nobody's work.
        """
        (platform, user), clock = split_account(account), self.engine.clock
        try:
            if platform in self.platforms and not self.platforms[platform].reached.is_set():
                self._retry_at[account, server] = LONG_AGO  # A pause would refuse the messages that wait.
                return
            async with clock.deadline(clock.now() + _REQUEST_SECONDS):
                if place := room_place(server):
                    member = await self._is_member(place, user)
                    note = partial(self.access.set_membership, account=account, room=server, member=member)
                else:
                    held = await self.platforms.connected(platform).roles(server, user)
                    note = partial(self.access.set_roles, account=account, server=server, held=held)
            await self.engine.store.run(note)
            del self._retry_at[account, server]
        except (PlatformError, TimeoutError) as error:
            log.warning("The roles of %s can't be checked: %s", account, str(error) or "no answer came")
        finally:
            del self._asking[account, server]

    async def _is_member(self, room: Place, user: str) -> bool:
        """Whether the user is in the room.

        A room that is gone, or that the bot was put out of, has no members.
        """
        try:
            return await self.platforms.connected(room.platform).is_member(room, user)
        except (RetryAfter, Unavailable):
            raise
        except PlatformError:
            return False
