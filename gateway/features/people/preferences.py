"""How a person likes to be written to: `/language` and `/notify`."""

import re
from dataclasses import dataclass, replace

from core.store.people import Notify
from gateway import texts
from gateway.chat.declare import Command
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal, language_for
from gateway.features.schedules import timezone
from gateway.people.access import Access, split_account
from gateway.settings import Settings

_LANGUAGES = {"auto": "", "en": "en", "english": "en", "zh": "zh", "chinese": "zh", "中文": "zh"}
_TIME = r"([01]?\d|2[0-3])(?:[:：]([0-5]\d))?"
_QUIET = re.compile(rf"quiet\s+{_TIME}\s*(?:[-–—~]|to)\s*{_TIME}(?:\s+(\S+))?", re.ASCII)


@dataclass(frozen=True)
class Preferences:
    access: Access
    settings: Settings

    @Command(
        "language",
        "language",
        group="settings",
        position=5,
        required=True,
        choices=("auto", *texts.LANGUAGES),
    )
    def language(self, request: ChatRequest, argument: str) -> None:
        if self.settings.language != "auto":
            raise Refusal("language.fixed")
        without_region = re.split("[-_]", word(argument))[0]
        if (chosen := _LANGUAGES.get(without_region)) is None:
            raise Refusal("usage.language")
        account = replace(request.account, language=chosen)
        if request.account.language:  # The language that was "heard" was only the earlier choice.
            account = replace(account, heard_language="en")
        request.language = language_for(request.tx, self.access, account, request.act)
        request.tx.accounts.change(account.id, language=chosen, heard_language=request.language)
        request.tell("language.set" if chosen else "language.auto")

    @Command("notify", "setting", group="settings", position=7)
    def notify(self, request: ChatRequest, argument: str) -> None:
        accounts = request.tx.accounts.of_person(request.account.person)
        platforms = list(dict.fromkeys(split_account(each.id)[0] for each in accounts))
        chosen = _notify(request.account.notify, " ".join(word(argument).split()), platforms)
        for each in accounts:
            request.tx.accounts.change(each.id, notify=chosen)
        usage = [] if argument else [request.text("usage.notify", platforms=" | ".join(platforms))]
        request.post("\n\n".join([pings_of(request, chosen), *usage]), personal=True)
        if chosen.timezone != request.account.notify.timezone:
            timezone.move_schedules(request, chosen.timezone)


def pings_of(request: ChatRequest, chosen: Notify) -> texts.Markdown:
    where = (
        request.text(f"notify.{chosen.to}")
        if chosen.to in ("auto", "off")
        else request.text("notify.to", platform=chosen.to)
    )
    quiet = request.text("notify.no_quiet")
    if chosen.quiet:
        start, end = (f"{minutes // 60:02}:{minutes % 60:02}" for minutes in chosen.quiet)
        zone = chosen.timezone or request.settings.timezone or request.plain("notify.server_time")
        quiet = request.text("notify.quiet", start=start, end=end, zone=zone)
    return texts.Markdown(f"{where} {quiet}")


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
    if not (zone := timezone.zone_named(found[5])):
        raise Refusal("notify.bad_zone", zone=found[5])
    return replace(old, quiet=(start, end), timezone=zone)
