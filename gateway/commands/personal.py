"""Commands about oneself: language, linked accounts, pings, spending and erasure."""

import re
from dataclasses import replace
from zoneinfo import available_timezones

from adapters.contract import Button
from core.store.people import Account, Notify
from gateway import access, places, texts
from gateway.commands.parse import pick, word
from gateway.delivery.parcel import Parcel
from gateway.features import side
from gateway.visit import Refusal, Visit

_LINK_SECONDS = 600
_LANGUAGES = {"auto": "", "en": "en", "english": "en", "zh": "zh", "chinese": "zh", "中文": "zh"}
_TIME = r"([01]?\d|2[0-3])(?:[:：]([0-5]\d))?"
_QUIET = re.compile(rf"quiet\s+{_TIME}\s*(?:[-–—~]|to)\s*{_TIME}(?:\s+(\S+))?", re.ASCII)


def language(visit: Visit, argument: str) -> None:
    if visit.app.settings.language != "auto":
        raise Refusal("language.fixed")
    if (chosen := _LANGUAGES.get(word(argument))) is None:
        raise Refusal("usage.language")
    visit.tx.accounts.change(visit.account.id, language=chosen)
    visit.language = chosen or visit.account.heard_language
    visit.tell("language.set" if chosen else "language.auto")


def link(visit: Visit, typed: str) -> None:
    app, tx, me = visit.app, visit.tx, visit.account
    if not typed:
        tx.codes.void("link", me.id)
        access.issue(tx, code := access.new_code(), "link", me.id, _LINK_SECONDS)
        return visit.tell("link.code", code=code)
    if not app.access.guesses.allows(me.id, tx.now):
        raise Refusal("refusal.guessing")
    redeemed = access.redeem(tx, typed, "link")
    if not redeemed or not app.access.role(other := tx.accounts[redeemed.issuer]):
        raise Refusal("refusal.bad_code")
    if other.person == me.person:
        raise Refusal("link.same")
    for each in tx.accounts.of_person(me.person):
        tx.accounts.change(each.id, person=other.person, notify=other.notify)
    visit.tell("link.done", name=other.name, account=other.id)
    _write_to(visit, other, "link.done", name=me.name, account=me.id)


def unlink(visit: Visit, _: str) -> None:
    accounts = visit.tx.accounts.of_person(visit.account.person)
    if len(accounts) < 2:
        raise Refusal("link.none")
    for each in accounts:
        visit.tx.accounts.change(each.id, person=each.id)
        if each.id != visit.account.id:
            _write_to(visit, each, "link.undone")
    visit.tell("link.undone")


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
    if not (zone := pick(found[5], available_timezones())):
        raise Refusal("notify.bad_zone", zone=found[5])
    return replace(old, quiet=(start, end), timezone=zone)


def usage(visit: Visit, _: str) -> None:
    policy, tx = visit.app.policy, visit.tx
    own = policy.spent(tx, visit.account.id)
    lines = [visit.text("spending.own", tokens=f"{own.tokens:,}", cost=f"{own.cost:,.2f}")]
    lines += [
        visit.text(f"spending.{cap.whose}_cap", **cap.details()) for cap in policy.caps(tx, visit.account.id)
    ]
    if visit.actor.owner and (visit.place.private or visit.interaction):
        for account, spent in tx.spending.by_account(policy.day(tx)).items():
            name = visit.app.access.account(tx, account).name
            lines.append(
                visit.text("spending.line", name=name, tokens=f"{spent.tokens:,}", cost=f"{spent.cost:,.2f}")
            )
    visit.post("\n".join(lines), personal=True)


def forget(visit: Visit, _: str) -> None:
    button = Button(f"forget:{int(visit.tx.now)}", visit.plain("button.forget"))
    visit.post(visit.text("forget.sure"), personal=True, buttons=((button,),))


def forget_pressed(visit: Visit, offered_at: int) -> None:
    app, tx, me = visit.app, visit.tx, visit.account.id
    if not (visit.place.private and 0 <= tx.now - offered_at <= 600):
        raise Refusal("refusal.stale")
    erased = [each for each in tx.conversations.created_by(me, "main") if tx.places[each.place].private]
    for each in erased:
        app.engine.erase(tx, each)
    for each in tx.conversations.created_by(me, "side"):
        side.close(app, tx, each, visit.language, "side.closed")
    for each in tx.conversations.created_by(me, "research"):
        app.engine.stop(tx, each.id)
    tx.asides.forget(me)
    tx.scrub()
    app.outbox.post(tx, Parcel(place=visit.place, scrub=True), visit.text("forget.done", count=len(erased)))


def _write_to(visit: Visit, recipient: Account, key: str, /, **values: object) -> None:
    if known := visit.tx.places.find(recipient.dm):
        language = recipient.language or recipient.heard_language
        envelope = Parcel(place=places.place_of(known), language=language)
        visit.app.outbox.post(visit.tx, envelope, texts.text(language, key, **values))
