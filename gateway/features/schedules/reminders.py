"""A schedule's text, sent as it is, with Done and Snooze."""

from dataclasses import dataclass, replace

from adapters.contract import Button, Sender
from core.store.conversations import Actor
from core.store.places import About
from core.store.schedules import Reminder, Schedule
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.features.schedules import reports, scope, wording
from gateway.features.schedules.runs import CHANGED
from gateway.people.access import split_account

_BUTTONS = {"done": "button.done", "10": "button.snooze_minutes", "60": "button.snooze_hour"}
_QUOTABLE = About("main")
"""A reply to a reminder takes its text along to the place's current conversation."""


@dataclass(frozen=True)
class Reminders:
    outbox: Outbox

    def send(self, tx: Tx, schedule: Schedule, actor: Actor, late: str) -> None:
        number = tx.reminders.add(Reminder(schedule=schedule.id, sent_at=tx.now))
        language, envelope = schedule.language, wording.envelope(tx, schedule)
        buttons = (
            Button(f"reminder:{number}:{each}", texts.plain(language, key)) for each, key in _BUTTONS.items()
        )
        self.outbox.post(
            tx,
            envelope,
            texts.text(language, "schedule.reminder", words=schedule.text),
            footer=late and texts.text(language, "schedule.late", when=late),
            slot=f"reminder:{number}",
            about=_QUOTABLE,
            buttons=(tuple(buttons),),
            mention=None if envelope.place.private else Sender(split_account(actor.account)[1], actor.name),
        )
        tx.schedules.change(schedule.id, outcome="sent")
        reports.pass_on(tx, schedule, actor, schedule.text)

    @OnButton("reminder", int, "|".join(_BUTTONS))
    def pressed(self, request: ChatRequest, number: int, choice: str) -> None:
        tx = request.tx
        reminder = tx.reminders.find(number)
        if not reminder or (schedule := tx.schedules[reminder.schedule]).place != request.place.key:
            raise Refusal("refusal.stale")
        if schedule.account not in request.person():
            raise Refusal("schedule.not_yours")
        tx.reminders.remove(number)
        outcome = request.text("schedule.done")
        if choice != "done":
            outcome = request.text("schedule.snoozed", when=_snooze(request, schedule, int(choice)))
        self.outbox.post(
            tx,
            Payload(place=request.place, language=request.language),
            request.text("schedule.reminder", words=schedule.text),
            footer=outcome,
            slot=f"reminder:{number}",
            about=_QUOTABLE,
        )


def _snooze(request: ChatRequest, schedule: Schedule, minutes: int) -> str:
    """Puts a reminder off, and returns the new time in words.

    A schedule that repeats keeps its times, and a copy of it fires once.
    """
    tx, due = request.tx, request.tx.now + minutes * 60
    if scope.is_full(tx, request.person()):
        raise Refusal("schedule.too_many", limit=scope.MAX_PER_PERSON)
    if schedule.state == "finished":
        tx.schedules.change(schedule.id, state="active", due=due)
    else:
        tx.schedules.add(replace(schedule, id=0, cron="", state="active", due=due, outcome="none"))
    tx.signal(CHANGED)
    return wording.when(request.language, due, schedule.zone, tx.now)
