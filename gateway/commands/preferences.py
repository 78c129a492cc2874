"""How a person likes to be written to: `/language` and `/notify`."""

import re
from dataclasses import replace
from functools import cache
from zoneinfo import available_timezones

from core.store.people import Notify
from gateway.commands.parse import pick, word
from gateway.visit import Refusal, Visit, language_for

_LANGUAGES = {"auto": "", "en": "en", "english": "en", "zh": "zh", "chinese": "zh", "中文": "zh"}
_TIME = r"([01]?\d|2[0-3])(?:[:：]([0-5]\d))?"
_QUIET = re.compile(rf"quiet\s+{_TIME}\s*(?:[-–—~]|to)\s*{_TIME}(?:\s+(\S+))?", re.ASCII)
_timezones = cache(available_timezones)  # it walks a folder


def language(visit: Visit, argument: str) -> None:
    if visit.app.settings.language != "auto":
        raise Refusal("language.fixed")
    without_region = re.split("[-_]", word(argument))[0]
    if (chosen := _LANGUAGES.get(without_region)) is None:
        raise Refusal("usage.language")
    account = replace(visit.account, language=chosen)
    if visit.account.language:  # what was "heard" was only the earlier choice
        account = replace(account, heard_language="en")
    visit.language = language_for(visit.app, account, visit.act)
    visit.tx.accounts.change(account.id, language=chosen, heard_language=visit.language)
    visit.tell("language.set" if chosen else "language.auto")


def notify(visit: Visit, argument: str) -> None:
    accounts = visit.tx.accounts.of_person(visit.account.person)
    platforms = list(dict.fromkeys(each.id.partition(":")[0] for each in accounts))
    chosen = _notify(visit.account.notify, " ".join(word(argument).split()), platforms)
    for each in accounts:
        visit.tx.accounts.change(each.id, notify=chosen)
    where = (
        visit.text(f"notify.{chosen.to}")
        if chosen.to in ("auto", "off")
        else visit.text("notify.to", platform=chosen.to)
    )
    quiet = visit.text("notify.no_quiet")
    if chosen.quiet:
        start, end = (f"{minutes // 60:02}:{minutes % 60:02}" for minutes in chosen.quiet)
        zone = chosen.timezone or visit.app.settings.timezone or visit.plain("notify.server_time")
        quiet = visit.text("notify.quiet", start=start, end=end, zone=zone)
    usage = [] if argument else [visit.text("usage.notify", platforms=" | ".join(platforms))]
    visit.post("\n\n".join([f"{where} {quiet}", *usage]), personal=True)


def _notify(old: Notify, words: str, platforms: list[str]) -> Notify:
    if not words:
        return old
    if words in ("auto", "on", "off", "none", *platforms):
        return replace(old, to={"on": "auto", "none": "off"}.get(words, words))
    if words == "quiet off":
        return replace(old, quiet=None)
    if not (found := _QUIET.fullmatch(words)):
        raise Refusal("usage.notify", platforms=" | ".join(platforms))
    start, end = (int(found[hour]) * 60 + int(found[hour + 1] or 0) for hour in (1, 3))
    if start == end:
        raise Refusal("notify.no_span")
    if not found[5]:
        return replace(old, quiet=(start, end))
    if not (zone := pick(found[5], _timezones())):
        raise Refusal("notify.bad_zone", zone=found[5])
    return replace(old, quiet=(start, end), timezone=zone)
