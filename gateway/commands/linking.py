"""Joining one person's accounts. They share an inbox and ping settings, but not roles or workspaces."""

from dataclasses import replace

from core.store.people import Account, Notify
from core.store.transaction import Tx
from gateway import access, places, texts
from gateway.delivery.parcel import Parcel
from gateway.visit import Refusal, Visit

_CODE_SECONDS = 600


def link(visit: Visit, typed: str) -> None:
    app, tx, me = visit.app, visit.tx, visit.account
    if not typed:
        tx.codes.void("link", me.id)
        access.issue(tx, code := access.new_code(), "link", me.id, _CODE_SECONDS)
        return visit.tell("link.code", code=code)
    if not app.access.guesses.allows(me.id, tx.now, visit.act.key):
        raise Refusal("refusal.guessing")
    redeemed = access.redeem(tx, typed, "link")
    if not redeemed or not app.access.role(other := tx.accounts[redeemed.issuer]):
        raise Refusal("refusal.bad_code")
    if other.person == me.person:
        raise Refusal("link.same" if other.id == me.id else "link.already")
    notify = me.notify if other.notify == Notify() else other.notify
    for each in tx.accounts.of_person(me.person) + tx.accounts.of_person(other.person):
        tx.accounts.change(each.id, person=other.person, notify=notify)
    visit.tell("link.done", name=other.name, account=other.id)
    _write_to(visit, other, "link.done", name=me.name, account=me.id)


def unlink(visit: Visit, _: str) -> None:
    if not (others := separate(visit.tx, visit.account)):
        raise Refusal("link.none")
    for each in others:
        _write_to(visit, each, "link.undone")
    visit.tell("link.undone")


def separate(tx: Tx, account: Account) -> list[Account]:
    """Returns the accounts that it was linked with."""
    accounts = tx.accounts.of_person(account.person)
    for each in accounts:
        notify = each.notify if each.notify.to == "off" else replace(each.notify, to="auto")
        tx.accounts.change(each.id, person=each.id, notify=notify)
    return [each for each in accounts if each.id != account.id]


def _write_to(visit: Visit, recipient: Account, key: str, /, **values: object) -> None:
    if known := visit.tx.places.find(recipient.dm):
        language = visit.app.access.language(recipient, recipient.heard_language)
        envelope = Parcel(place=places.place_of(known), language=language)
        visit.app.outbox.post(visit.tx, envelope, texts.text(language, key, **values))
