"""Letting people in and out: the claim code, `/invite` and `/users`."""

from dataclasses import replace

from adapters.contract import Act, Button, Invoked, Pressed, Said
from core.store.transaction import Tx
from gateway import access, texts
from gateway.commands.parse import Typed, parse, word
from gateway.delivery.parcel import Parcel
from gateway.services import Services
from gateway.visit import Refusal, Visit, language_for

CLAIM_SECONDS = 24 * 3600
_INVITE_SECONDS = 7 * 24 * 3600
_MOST_BUTTONS = 20


def invite(visit: Visit, _: str) -> None:
    access.issue(visit.tx, code := access.new_code(), "invite", visit.account.id, _INVITE_SECONDS)
    links = [f"<{each.start_link}{code}>" for each in visit.app.platforms.values() if each.start_link]
    visit.post("\n".join([visit.text("people.invite", code=code), *links]), personal=True)


def users(visit: Visit, argument: str) -> None:
    verb, _, name = word(argument).partition(" ")
    if verb == "revoke" and name:
        return revoke(visit, word(name))
    if verb:
        raise Refusal("usage.users")
    gate = visit.app.access
    everyone = gate.everyone(visit.tx)
    lines = [visit.text(f"people.{gate.role(each)}", name=each.name, account=each.id) for each in everyone]
    buttons = [
        (Button(f"revoke:{each.id}", visit.plain("button.revoke", name=each.name)),)
        for each in everyone
        if gate.role(each) == "user" and len(each.id) <= 40
    ]
    visit.post("\n".join(lines), personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))


def revoke(visit: Visit, name: str) -> None:
    """At once: what they have running stops, and their questions are withdrawn."""
    app, tx = visit.app, visit.tx
    if not visit.actor.owner:
        raise Refusal("refusal.owners_only")
    account = app.access.account(tx, name)
    if not app.access.role(account):
        raise Refusal("people.unknown", account=name)
    if app.access.is_fixed(name) or name == visit.account.id:
        raise Refusal("people.fixed")
    for linked in tx.accounts.of_person(account.person):
        tx.accounts.change(linked.id, person=linked.id)
    tx.accounts.add(replace(account, person=name, granted="revoked"), replace=True)
    tx.codes.void("invite", name)
    tx.after(lambda: app.access.admitted.discard(name))
    for busy in tx.conversations.at_work():
        now = tx.conversations.find(busy.id)
        if now and now.turn and now.turn.actor.account == name:
            app.engine.stop(tx, now.id, dropping=name)
    for job in tx.jobs.running():
        if job.actor.account == name:
            app.engine.jobs.kill(tx, job)
    for question in tx.questions.open_for([name]):
        app.engine.questions.close(tx, question, "withdrawn")
    visit.tell("people.revoked", name=account.name)


def stranger(app: Services, tx: Tx, act: Act) -> str:
    """A stranger can redeem a code in private, and nothing else. Returns the toast for a press."""
    gate = app.access
    account = gate.account(tx, access.account_of(act))
    language = language_for(app, account, act)
    if isinstance(act, Pressed):
        return texts.plain(language, "people.closed")
    typed = parse(act.text) if isinstance(act, Said) else Typed(act.command, act.argument)
    key = ""
    if act.place.private and typed and typed.name == "start" and typed.argument:
        if gate.guesses.allows(account.id, tx.now):
            key = _admit(app, tx, act, typed.argument)
    elif (act.place.private or isinstance(act, Invoked)) and gate.strangers.allows(account.id, tx.now):
        key = "people.stranger"
    if key.startswith("people.welcome") or (key and gate.all_strangers.allows("", tx.now)):
        app.outbox.post(
            tx,
            Parcel(place=act.place, language=language),
            texts.text(language, key, account=texts.Markdown(account.id)),
            interaction=act.interaction if isinstance(act, Invoked) else "",
            personal=True,
        )
    return ""


def claim(visit: Visit, typed: str) -> bool:
    """Someone who is a user already may still be the one to claim the bot."""
    unowned = typed and visit.place.private and not visit.app.access.has_owner(visit.tx)
    if not (unowned and visit.app.access.guesses.allows(visit.account.id, visit.tx.now)):
        return False
    if claimed := access.redeem(visit.tx, typed, "claim"):
        visit.tx.accounts.change(visit.account.id, granted="owner")
    return bool(claimed)


def _admit(app: Services, tx: Tx, act: Act, typed: str) -> str:
    code = access.redeem(tx, typed, "claim", "invite")
    if not code or (
        code.purpose == "invite" and app.access.role(app.access.account(tx, code.issuer)) != "owner"
    ):
        return "refusal.bad_code"
    account = replace(app.access.account(tx, access.account_of(act)), name=texts.shorten(act.sender.name, 64))
    account = replace(account, granted="owner" if code.purpose == "claim" else "user")
    tx.accounts.add(account, replace=True)
    return f"people.welcome_{account.granted}"
