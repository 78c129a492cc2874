"""When a schedule is due. A zone is a name such as `Asia/Shanghai`, or empty for the machine's."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from core.store.schedules import Schedule
from core.support.clock import local_time
from core.support.errors import ToolError

DAY = 24 * 3600
MIN_MINUTES_APART = 5
_MAX_YEARS_AHEAD = 10
_DATE_CHARACTERS = len("2027-01-31")


def next_due(cron: str, zone: str, after: float) -> float:
    return next(_due_times(cron, zone, after))


def replanned(schedule: Schedule, now: float) -> float:
    """Returns its next time from now. One that has fired doesn't again, unless the clock was far off."""
    if not schedule.cron:
        return schedule.due
    fired = schedule.last_due if schedule.last_due < now + DAY else now
    return next_due(schedule.cron, schedule.zone, max(now, fired))


def check_cron(cron: str, now: float) -> None:
    if len(cron.split()) != 5:
        raise ToolError("cron needs five fields: minute, hour, day of month, month and weekday.")
    try:
        first = next_due(cron, "UTC", now)
    except CronSimError as error:
        raise ToolError(f"that cron expression is invalid, or never fires: {error}.") from None
    except StopIteration:
        raise ToolError("that cron expression never fires.") from None
    # A week and a day hold every gap within a day, and those across midnight.
    week = takewhile(lambda due: due < first + 8 * DAY, _due_times(cron, "UTC", now))
    if any(later - earlier < MIN_MINUTES_APART * 60 for earlier, later in pairwise(week)):
        raise ToolError(f"that fires too often. Its times must be {MIN_MINUTES_APART} minutes apart or more.")


def parse_time(at: str, zone: str, *, named: bool = False) -> float:
    """Parses an ISO time into a timestamp.

    A time without an offset is in the zone. An offset must agree with a zone that was `named` beside it.
    """
    try:
        time = datetime.fromisoformat(at.upper())
        moment = time.replace(tzinfo=time.tzinfo or _tzinfo(zone)).timestamp()
    except (ValueError, OverflowError):
        raise ToolError(f"at must be an ISO time such as 2030-01-31T09:00, and not {at!r}.") from None
    if len(at) <= _DATE_CHARACTERS:
        raise ToolError(f"at needs a time of day too, as in {time:%Y-%m-%d}T09:00.")
    if named and time.replace(tzinfo=_tzinfo(zone)).utcoffset() != time.utcoffset() and time.tzinfo:
        raise ToolError(f"at has an offset that is not {zone}'s. Give the time there, with no offset.")
    return moment


def check_ahead(moment: float, zone: str, now: float) -> None:
    if moment <= now:
        raise ToolError(f"that time is in the past. For the user it is now {for_model(now, zone)}.")
    if moment > now + _MAX_YEARS_AHEAD * 366 * DAY:
        raise ToolError(f"that time is more than {_MAX_YEARS_AHEAD} years ahead.")


def for_model(moment: float, zone: str) -> str:
    time = local_time(moment, zone)
    return f"{time:%A %Y-%m-%d %H:%M} ({zone or time.tzname()})"


def _due_times(cron: str, zone: str, after: float) -> Iterator[float]:
    """Yields a rule's times after a moment.

    In the hour that daylight saving repeats, cronsim may begin with times that have passed.
    """
    moments = (each.timestamp() for each in CronSim(cron, datetime.fromtimestamp(after, _tzinfo(zone))))
    return (moment for moment in moments if moment > after)


def _tzinfo(zone: str) -> ZoneInfo | None:
    """Returns the zone, or None for the machine's.

    A time with no zone follows the machine's daylight saving, which a fixed offset would not.
    """
    return ZoneInfo(zone) if zone else None
