"""`/timezone`. A person has one zone, for their schedules, their quiet hours and what the model is told."""

import re
from dataclasses import dataclass, replace
from functools import cache
from zoneinfo import available_timezones

from core.support.clock import local_time
from gateway import texts
from gateway.chat.declare import Command
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.features.schedules import times
from gateway.features.schedules.runs import CHANGED
from gateway.settings import Settings

_OFFSET = re.compile(r"(?:utc|gmt)?_?([-+])_?0?(\d\d?)(?::00)?", re.ASCII)
_ALIASES = {
    "Asia/Shanghai": ("beijing", "asia/beijing", "china", "北京", "北京时间", "上海", "中国"),
    "Asia/Hong_Kong": ("香港",),
    "Asia/Taipei": ("台北",),
    # People write these all year round, and the database's own EST has no summer time.
    "America/New_York": ("et", "est", "edt"),
    "America/Los_Angeles": ("pt", "pst", "pdt"),
    "Asia/Tokyo": ("jst",),
    "UTC": ("utc", "z"),
}


@dataclass(frozen=True)
class TimezoneCommand:
    settings: Settings

    @Command("timezone", "timezone", group="settings", position=6)
    def command(self, request: ChatRequest, argument: str) -> None:
        tx, own = request.tx, request.account.notify.timezone
        if argument:
            if (chosen := "" if word(argument) == "auto" else zone_named(argument)) is None:
                raise Refusal("timezone.unknown", zone=texts.shorten(argument, 60))
            own = chosen
            for each in tx.accounts.of_person(request.account.person):
                tx.accounts.change(each.id, notify=replace(each.notify, timezone=own))
        zone = own or self.settings.timezone or ""
        now = local_time(tx.now, zone)
        key = "timezone.own" if own else "timezone.gateways"
        request.tell(key, zone=zone or now.tzname(), time=f"{now:%H:%M}")
        if argument:
            move_schedules(request, zone)


def zone_named(typed: str) -> str | None:
    """Knows a zone by its name, by its city, or as a whole number of hours from UTC."""
    name = "_".join(word(typed).split())
    if found := _OFFSET.fullmatch(name):  # The database's names have the opposite sign.
        name = f"etc/gmt{'-' if found[1] == '+' else '+'}{found[2]}"
    return _zones().get(name)


def move_schedules(request: ChatRequest, zone: str) -> None:
    """Moves the person's schedules to a new zone.

    Repeating schedules keep their time of day. Others keep their moment, which may be "in an hour".
    """
    tx = request.tx
    moved = [each for each in tx.schedules.of(request.person()) if each.zone != zone and not each.keeps_zone]
    for each in moved:
        due = each.due if each.due <= tx.now else times.replanned(replace(each, zone=zone), tx.now)
        tx.schedules.change(each.id, zone=zone, due=due)
    tx.signal(CHANGED)
    if any(each.state != "finished" for each in moved):
        request.tell("timezone.moved")


@cache
def _zones() -> dict[str, str]:
    """Maps the names of zones and cities, and their aliases, to zones.

    Listing them walks a folder, so it is done once.
    """
    zones = sorted(available_timezones() - {"localtime", "Factory"}, reverse=True)
    cities = {zone.rpartition("/")[2].casefold(): zone for zone in zones if not zone.startswith("Etc/")}
    aliases = {alias: zone for zone, names in _ALIASES.items() for alias in names}
    return cities | {zone.casefold(): zone for zone in zones} | aliases
