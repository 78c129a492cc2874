"""Schedules."""

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.direct import DirectMessages
from gateway.features.schedules.command import SchedulesCommand
from gateway.features.schedules.handover import Handover
from gateway.features.schedules.reminders import Reminders
from gateway.features.schedules.runs import Runs, is_hidden
from gateway.features.schedules.scheduler import Scheduler
from gateway.features.schedules.timezone import TimezoneCommand
from gateway.features.schedules.tool import ScheduleTool


def wire(base: Base, parts: Parts) -> Wiring:
    runs, reminders = Runs(parts.engine, parts.outbox), Reminders(parts.outbox)
    direct = DirectMessages(base.access, parts.outbox, base.platforms)
    scheduler = Scheduler(parts.engine, base.access, base.platforms, direct, runs, reminders)
    handover = Handover(base.store, base.access, direct)
    tool = ScheduleTool(
        base.store, parts.outbox, base.access, base.policy, base.settings, base.redact, scheduler
    )
    parts.presenter.hide_when(is_hidden)
    parts.presenter.on_answer(runs.on_answer)
    parts.presenter.on_end(runs.on_end)
    parts.on_revoke.append(scheduler.pause_all)
    parts.on_forget_linked.append(scheduler.delete_all)
    return Wiring(
        features=[SchedulesCommand(scheduler, handover), handover, reminders, TimezoneCommand(base.settings)],
        tools=[tool.declared()],
        background=[scheduler.run],
    )
