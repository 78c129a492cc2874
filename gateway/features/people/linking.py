"""Joining one person's accounts. They share an inbox and ping settings, but not roles or workspaces."""

from dataclasses import dataclass, replace

from core.store.people import Account, Notify
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import Command
from gateway.chat.request import ChatRequest, Refusal
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.people import codes
from gateway.people.access import Access
from gateway.support import places

_CODE_SECONDS = 600


@dataclass(frozen=True)
class Linking:
    access: Access
    outbox: Outbox

    @Command("link", "code", group="people", position=2, private_only=True)
    def link(self, request: ChatRequest, typed: str) -> None:
        tx, me = request.tx, request.account
        if not typed:
            tx.codes.void("link", me.id)
            codes.issue(tx, code := codes.new_code(), "link", me.id, _CODE_SECONDS)
            return request.tell("link.code", code=code)
        if not self.access.guesses.allows(me.id, tx.now, request.act.key):
            raise Refusal("refusal.guessing")
        redeemed = codes.redeem(tx, typed, "link")
        if not redeemed or not self.access.role(other := tx.accounts[redeemed.issuer]):
            raise Refusal("refusal.bad_code")
        if other.person == me.person:
            raise Refusal("link.same" if other.id == me.id else "link.already")
        notify = me.notify if other.notify == Notify() else other.notify
        for each in tx.accounts.of_person(me.person) + tx.accounts.of_person(other.person):
            tx.accounts.change(each.id, person=other.person, notify=notify)
        tx.audit.note(request.actor, "linked", other.id)
        request.tell("link.done", name=other.name, account=other.id)
        self._write_to(request, other, "link.done", name=me.name, account=me.id)

    @Command("unlink", group="people", position=3, private_only=True)
    def unlink(self, request: ChatRequest, _: str) -> None:
        if not (others := separate(request.tx, request.account)):
            raise Refusal("link.none")
        for each in others:
            request.tx.audit.note(request.actor, "unlinked", each.id)
            self._write_to(request, each, "link.undone")
        request.tell("link.undone")

    def _write_to(self, request: ChatRequest, recipient: Account, key: str, /, **values: object) -> None:
        if known := request.tx.places.find(recipient.dm):
            language = self.access.language(recipient, recipient.heard_language)
            envelope = Payload(place=places.place_of(known), language=language)
            self.outbox.post(request.tx, envelope, texts.text(language, key, **values))


def separate(tx: Tx, account: Account) -> list[Account]:
    """Unlinks all of the person's accounts, and returns the others."""
    accounts = tx.accounts.of_person(account.person)
    for each in accounts:
        notify = each.notify if each.notify.to == "off" else replace(each.notify, to="auto")
        tx.accounts.change(each.id, person=each.id, notify=notify)
    return [each for each in accounts if each.id != account.id]
