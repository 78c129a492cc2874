"""Reminders, and prompts that run by themselves."""

from gateway.features.schedules.command import SchedulesCommand
from gateway.features.schedules.handover import Handover
from gateway.features.schedules.refreshing import CloneRefresher
from gateway.features.schedules.reminders import Reminders
from gateway.features.schedules.runs import Runs
from gateway.features.schedules.scheduler import Scheduler
from gateway.features.schedules.timezone import TimezoneCommand
from gateway.features.schedules.tool import ScheduleTool
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    refresher = CloneRefresher(parts.engine, base.policy, base.remotes, parts.checkpoints)
    runs, reminders = Runs(parts.engine, parts.outbox, refresher), Reminders(parts.outbox)
    scheduler = Scheduler(parts.engine, base.access, base.platforms, parts.direct, runs, reminders)
    handover = Handover(base.store, base.access, parts.direct)
    command = SchedulesCommand(scheduler, handover)
    schedule = ScheduleTool(
        base.store, parts.outbox, base.access, base.policy, base.settings, base.redact, scheduler
    )
    return Wiring(
        features=[command, scheduler, runs, refresher, handover, reminders, TimezoneCommand(base.settings)],
        tools=[schedule.declared()],
    )
