"""Fires what is due. A schedule moves on in the transaction that fires it, so each time fires once."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from core.engine.engine import Engine
from core.store.conversations import Actor
from core.store.schedules import Schedule
from core.store.transaction import Tx
from gateway.conversation import hooks
from gateway.conversation.direct import DirectMessages
from gateway.delivery.platforms import Platforms
from gateway.features.schedules import times, wording
from gateway.features.schedules.handover import OFFER
from gateway.features.schedules.reminders import Reminders
from gateway.features.schedules.runs import CHANGED, Runs
from gateway.people.access import ROLES_FRESH_SECONDS, Access

log = logging.getLogger(__name__)

RUNS_AT_ONCE = 2
"""An account's further runs wait, so that they leave the model to people and to others' schedules."""
_HEAD_START_SECONDS = 120
"""After this long a run no longer keeps others waiting, since it may be waiting for a person itself."""
_LATE_SECONDS = 150
_RECHECK_SECONDS = 30
_KEPT_SECONDS = 7 * times.DAY
_BATCH = 10
"""A long backlog is worked off in many commits, with chats' work between them."""


@dataclass(frozen=True)
class Scheduler:
    engine: Engine
    access: Access
    platforms: Platforms
    direct: DirectMessages
    runs: Runs
    reminders: Reminders

    @hooks.in_background
    async def run(self) -> None:
        await self.engine.store.repeat(CHANGED, self._tick)

    def fire(self, tx: Tx, schedule: Schedule, late: str = "") -> None:
        tx.schedules.change(schedule.id, ran_at=tx.now)
        tx.signal(CHANGED)
        actor, task = self._actor(tx, schedule), schedule.inherited.task
        if not actor or (task and not tx.tasks.find(task)):
            self._bar(tx, schedule)
        elif schedule.kind == "text":
            self.reminders.send(tx, schedule, actor, late)
        else:
            self.runs.begin(tx, schedule, actor, late)

    def delete(self, tx: Tx, schedule: Schedule, *, sparing: int = 0) -> None:
        """Deletes a schedule. Its run stops too, unless that is the conversation to spare."""
        tx.schedules.remove(schedule.id)
        if schedule.run and schedule.run != sparing:
            self.engine.stop(tx, schedule.run, by=self._actor(tx, schedule))

    @hooks.on_forget_linked
    def delete_all(self, tx: Tx, account: str) -> None:
        for schedule in tx.schedules.of([account]):
            self.delete(tx, schedule)

    @hooks.on_revoke
    def pause_all(self, tx: Tx, account: str) -> None:
        """Pauses the schedules of an account that has lost its access.

        They wait for its return, or for an owner.
        """
        for schedule in tx.schedules.of([account]):
            if schedule.run:
                self.engine.stop(tx, schedule.run, dropping=account)
            if schedule.state != "finished":
                tx.schedules.change(schedule.id, state="paused")
                OFFER.schedule(tx, schedule.id, schedule.id)

    def _tick(self, tx: Tx) -> float | None:
        """Fires what is due, and returns when to look again.

        All that it reads is indexed, so idle schedules cost nothing.
        """
        running = [each for each in tx.schedules.running() if self.runs.follow(tx, each)]
        begun = Counter(each.account for each in running if abs(tx.now - each.ran_at) < _HEAD_START_SECONDS)
        tx.reminders.forget_before(tx.now - _KEPT_SECONDS)
        held: list[str] = []
        for _ in range(_BATCH):
            if not self._step(tx, begun, held):
                break
        else:
            return tx.now
        following, finished = tx.schedules.next_after(tx.now), tx.schedules.oldest_finished()
        moments = (
            following.due if following else None,
            finished.ran_at + _KEPT_SECONDS if finished else None,
            tx.now + _RECHECK_SECONDS if running or begun else None,
            tx.now + ROLES_FRESH_SECONDS / 2 if held else None,
        )
        return min(filter(None, moments), default=None)

    def _step(self, tx: Tx, begun: Counter[str], held: list[str]) -> bool:
        """Fires, corrects or removes one schedule, and returns whether any needed that."""
        busy = [account for account, count in begun.items() if count >= RUNS_AT_ONCE]
        if schedule := self._first_due(tx, busy, held):
            self._fire_due(tx, schedule)
            begun[schedule.account] += schedule.kind == "prompt"
        elif schedule := tx.schedules.ran_after(tx.now + times.DAY):
            # The clock was far ahead when it last ran, so its next time is too far off.
            due = times.next_due(schedule.cron, schedule.zone, max(tx.now, schedule.last_due))
            tx.schedules.change(schedule.id, due=due, ran_at=tx.now)
        elif (schedule := tx.schedules.oldest_finished()) and schedule.ran_at + _KEPT_SECONDS <= tx.now:
            tx.schedules.remove(schedule.id)
        else:
            return False
        return True

    def _first_due(self, tx: Tx, busy: list[str], held: list[str]) -> Schedule | None:
        """Returns the first due schedule that may fire.

        Accounts whose roles must be confirmed first are added to `held`, and their schedules stay due.
        """
        while schedule := tx.schedules.first_due(tx.now, list(self.platforms), busy, held):
            if not self.access.stale_servers(tx, schedule.account):
                return schedule
            held.append(schedule.account)
            tx.after(partial(self._confirm_soon, schedule.account))
        return None

    def _confirm_soon(self, account: str) -> None:
        async def confirm() -> None:
            if await self.access.confirm(account):
                self.engine.store.wake(CHANGED)

        self.engine.tasks.start(confirm())

    def _fire_due(self, tx: Tx, schedule: Schedule) -> None:
        """Fires a due schedule and sets its next time. All the times that it has missed become this one."""
        try:
            with tx.attempt():
                if schedule.cron:
                    due = times.next_due(schedule.cron, schedule.zone, tx.now)
                    tx.schedules.change(schedule.id, due=due, last_due=schedule.due)
                else:
                    tx.schedules.change(schedule.id, state="finished")
                was_due = wording.when(schedule.language, schedule.due, schedule.zone, tx.now)
                self.fire(tx, schedule, was_due if tx.now - schedule.due > _LATE_SECONDS else "")
        except Exception:  # One schedule must not stop all others.
            log.exception("Schedule %d could not be fired", schedule.id)
            self._bar(tx, schedule)

    def _bar(self, tx: Tx, schedule: Schedule) -> None:
        tx.schedules.change(schedule.id, state="paused", outcome="barred", ran_at=tx.now)
        if self.access.role(account := self.access.account(tx, schedule.account)):
            self.direct.send(tx, account, "schedule.barred", title=wording.title(schedule))
        else:
            OFFER.schedule(tx, schedule.id, schedule.id)

    def _actor(self, tx: Tx, schedule: Schedule) -> Actor | None:
        """Returns the actor that a schedule runs as, or None if its creator has lost access.

        An owner's role in one server must not count in another, where they were no owner.
        """
        account = self.access.account(tx, schedule.account)
        if not self.access.role(account):
            return None
        seen = account if schedule.private or schedule.by_owner else replace(account, roles=())
        return Actor(account.id, account.name, self.access.role(seen) == "owner")
