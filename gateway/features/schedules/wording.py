"""How a schedule is shown to people."""

from adapters.contract import Button
from core.store.schedules import Outcome, Schedule
from core.store.transaction import Tx
from core.support.clock import local_time
from gateway import texts
from gateway.delivery.payload import Payload
from gateway.features.schedules import recurrence
from gateway.support import places
from gateway.texts import Markdown

_OUTCOMES: dict[Outcome, str] = {
    "sent": "schedule.last_sent",
    "answered": "schedule.last_answered",
    "silent": "schedule.last_silent",
    "failed": "schedule.last_failed",
    "stopped": "schedule.last_stopped",
    "barred": "schedule.last_barred",
}
_ACTIONS = {
    "pause": "button.pause_schedule",
    "resume": "button.resume_schedule",
    "run": "button.run_schedule",
    "delete": "button.delete_schedule",
}


def envelope(tx: Tx, schedule: Schedule) -> Payload:
    """Addresses a message to the schedule's place.

    If that refuses it, it goes to the person's private chat.
    """
    place = places.place_of(tx.places[schedule.place])
    return Payload(place=place, language=schedule.language, recipient=schedule.account)


def title(schedule: Schedule) -> str:
    return texts.shorten(schedule.text, 48)


def buttons(language: str, schedule: Schedule, *actions: str) -> tuple[Button, ...]:
    return tuple(
        Button(f"schedule:{schedule.id}:{each}", texts.plain(language, _ACTIONS[each])) for each in actions
    )


def when(language: str, moment: float, zone: str, now: float) -> str:
    time, today = local_time(moment, zone), local_time(now, zone)
    names = {
        "weekday": texts.plain(language, "schedule.weekdays").split()[time.weekday()],
        "month": texts.plain(language, "schedule.months").split()[time.month - 1],
    }
    date = texts.plain(language, "schedule.date", day=time.day, **names)
    if time.year != today.year:
        date = texts.plain(language, "schedule.date_in_year", day=time.day, year=time.year, **names)
    date = {
        0: texts.plain(language, "schedule.today"),
        1: texts.plain(language, "schedule.tomorrow", date=date),
    }.get((time.date() - today.date()).days, date)
    return texts.plain(language, "schedule.when", date=date, time=f"{time:%H:%M}", zone=zone or time.tzname())


def timing(language: str, schedule: Schedule, now: float) -> list[Markdown]:
    """Returns lines on how it repeats, what comes next, and how it last went."""
    lines = [recurrence.in_words(language, schedule.cron)] if schedule.cron else []
    if schedule.state == "active":
        lines.append(
            texts.text(language, "schedule.next", when=when(language, schedule.due, schedule.zone, now))
        )
    elif schedule.state == "paused":
        lines.append(texts.text(language, "schedule.is_paused"))
    if key := "schedule.running" if schedule.run else _OUTCOMES.get(schedule.outcome):
        lines.append(texts.text(language, key, when=when(language, schedule.ran_at, schedule.zone, now)))
    return lines


def heading(language: str, schedule: Schedule, words: str) -> Markdown:
    key = "schedule.reminder_heading" if schedule.kind == "text" else "schedule.prompt_heading"
    return texts.text(language, key, number=schedule.id, words=words)
