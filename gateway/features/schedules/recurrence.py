"""A cron expression in words."""

from datetime import datetime
from itertools import pairwise

from cronsim import CronSim

from gateway import texts
from gateway.texts import Markdown

_MOST_LISTED = 4
_MINUTES_A_DAY = 24 * 60


def in_words(language: str, cron: str) -> Markdown:
    rule = CronSim(cron, datetime.min)
    minutes = sorted(60 * hour + minute for hour in rule.hours for minute in rule.minutes)
    days = _days(language, cron, rule)
    if days and len(minutes) <= _MOST_LISTED:
        times = texts.plain(language, "schedule.comma").join(map(_time, minutes))
        return texts.text(language, "schedule.days_at", days=days, times=times)
    if days and (interval := _interval(language, minutes)):
        daily = days == texts.plain(language, "schedule.daily")
        return texts.text(
            language, "schedule.repeats" if daily else "schedule.days_every", days=days, rule=interval
        )
    # cronsim explains only in English, and wrongly if both kinds of day are given and one of them is full.
    _, _, day, _, weekday = cron.split()
    full = len(rule.days) == 31 or len({each % 7 for each in rule.weekdays if isinstance(each, int)}) == 7
    misread = full and not (day.startswith("*") or weekday.startswith("*"))
    explained = rule.explain() if language == "en" and not misread else Markdown(f"`{cron}`")
    return texts.text(language, "schedule.repeats", rule=explained)


def _days(language: str, cron: str, rule: CronSim) -> str | None:
    """Puts a rule's days into words.

    Returns None for a rare shape, such as some months only, or a month's second Monday.
    """
    _, _, day, month, weekday = cron.split()
    comma = texts.plain(language, "schedule.comma")
    if month != "*":
        return None
    if day == "*" and all(isinstance(each, int) for each in rule.weekdays):
        names = texts.plain(language, "schedule.weekdays").split()
        days = [name for number, name in enumerate(names, 1) if rule.weekdays & {number, number % 7}]
        if days in (names, names[:5]):
            return texts.plain(language, "schedule.daily" if days == names else "schedule.workdays")
        return texts.plain(language, "schedule.weekly", days=comma.join(days))
    if weekday == "*" and rule.days == {CronSim.LAST}:
        return texts.plain(language, "schedule.month_end")
    if weekday == "*" and min(rule.days) > 0 and len(rule.days) <= _MOST_LISTED:
        return texts.plain(language, "schedule.monthly", days=comma.join(map(str, sorted(rule.days))))
    return None


def _interval(language: str, minutes: list[int]) -> str | None:
    """Puts evenly spaced minutes of the day into words, and returns None for any others."""
    gap, *other_gaps = {later - earlier for earlier, later in pairwise(minutes)}
    if other_gaps:
        return None
    if gap % 60:
        every = texts.plain(language, "schedule.every_minutes", count=gap)
    else:
        every = texts.plain(
            language, "schedule.hourly" if gap == 60 else "schedule.every_hours", count=gap // 60
        )
    if minutes[0] == 0 and gap * len(minutes) == _MINUTES_A_DAY:
        return every
    return texts.plain(
        language, "schedule.between", rule=every, first=_time(minutes[0]), last=_time(minutes[-1])
    )


def _time(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"
