"""How a schedule is shown to people."""

import re
from datetime import datetime

from cronsim import CronSim

from adapters.contract import Button
from core.store.schedules import Outcome, Schedule
from core.store.transaction import Tx
from core.support.clock import local_time
from gateway import texts
from gateway.delivery.payload import Payload
from gateway.support import places
from gateway.texts import Markdown

_AT_ONE_TIME = re.compile(r"(\d+) (\d+) \* \* (\*|[-,\dA-KM-Z]+)", re.IGNORECASE)
"""This matches the same time on some weekdays. An `L` would mean the last of a month."""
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
    """If the schedule's place refuses the message, it goes to the person's private chat."""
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
        "weekday": _names(language, "schedule.weekdays")[time.weekday()],
        "month": _names(language, "schedule.months")[time.month - 1],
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
    lines = [_repeats(language, schedule.cron)] if schedule.cron else []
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


def _repeats(language: str, cron: str) -> Markdown:
    rule = CronSim(cron, datetime.min)
    if not (found := _AT_ONE_TIME.fullmatch(cron)):
        # cronsim explains only in English.
        explained = rule.explain() if language == "en" else Markdown(f"`{cron}`")
        return texts.text(language, "schedule.repeats", rule=explained)
    time = f"{int(found[2]):02}:{int(found[1]):02}"
    names = _names(language, "schedule.weekdays")
    days = [name for number, name in enumerate(names, 1) if rule.weekdays & {number, number % 7}]
    if days == names:
        return texts.text(language, "schedule.daily", time=time)
    if days == names[:5]:
        return texts.text(language, "schedule.workdays", time=time)
    return texts.text(
        language, "schedule.weekly", days=texts.plain(language, "schedule.comma").join(days), time=time
    )


def _names(language: str, key: str) -> list[str]:
    return texts.plain(language, key).split()
