"""Letting people in and out: the claim code, `/invite` and `/users`."""

from dataclasses import replace

from adapters.contract import Button
from core.store.people import Account
from core.store.transaction import Tx
from gateway import access, texts
from gateway.commands import linking
from gateway.commands.parse import pick, word
from gateway.services import Services
from gateway.visit import Refusal, Visit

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
        return revoke(visit, name)
    if verb:
        raise Refusal("usage.users")
    gate = visit.app.access
    everyone = gate.everyone(visit.tx)
    lines = [visit.text(f"people.{gate.role(each)}", name=_named(each)) for each in everyone]
    lines += [visit.text("people.role", role=role) for role in gate.allowed_roles()]
    buttons = [
        (Button(f"revoke:{each.id}", visit.plain("button.revoke", name=each.name)),)
        for each in everyone
        if gate.role(each) == "user" and len(each.id) <= 40
    ]
    visit.post("\n".join(lines), personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))


def _named(account: Account) -> str:
    """One that has never written has only its id."""
    return account.id if account.name == account.id else f"{account.name} ({account.id})"


def revoke(visit: Visit, typed: str) -> None:
    app, tx = visit.app, visit.tx
    if not visit.actor.owner:
        raise Refusal("refusal.owners_only")
    account = _meant(visit, typed)
    if app.access.is_fixed(account.id) or account.id == visit.account.id:
        raise Refusal("people.fixed")
    linking.separate(tx, account)
    tx.accounts.add(replace(app.access.account(tx, account.id), granted="revoked"), replace=True)
    tx.codes.void("invite", account.id)
    tx.after(lambda: app.access.admitted.discard(account.id))
    _end_work(app, tx, account.id)
    visit.tell("people.revoked", name=account.name)


def _meant(visit: Visit, typed: str) -> Account:
    """An allowed account by its whole id, or else by its number or name if only one has that."""
    gate, name = visit.app.access, word(typed).removeprefix("@")
    if role := pick(name, gate.allowed_roles()):
        raise Refusal("people.role_fixed", role=role)
    everyone = gate.everyone(visit.tx)
    found = [each for each in everyone if each.id == name] or [
        each for each in everyone if ":" not in name and name in (each.id.partition(":")[2], word(each.name))
    ]
    if not found:
        raise Refusal("people.unknown", account=texts.shorten(name, 64))
    if len(found) > 1:
        raise Refusal("people.ambiguous", accounts=", ".join(each.id for each in found))
    return found[0]


def _end_work(app: Services, tx: Tx, account: str) -> None:
    """What it has running stops, what it has waiting is dropped, and its questions are withdrawn."""
    for busy in tx.conversations.at_work():
        for waiting in tx.inputs.of(busy.id):
            if waiting.told.by_person and waiting.actor.account == account:
                tx.inputs.remove(waiting.id)
        now = tx.conversations.find(busy.id)  # stopping one conversation stops its subagents too
        if now and now.turn and now.turn.actor.account == account:
            app.engine.stop(tx, now.id, dropping=account)
    for job in tx.jobs.running():
        if job.actor.account == account:
            app.engine.jobs.kill(tx, job)
    for question in tx.questions.open_for([account]):
        app.engine.questions.close(tx, question, "withdrawn")


def claim(visit: Visit, typed: str) -> bool:
    """Someone who is a user already may still be the one to claim the bot."""
    unowned = typed and visit.place.private and not visit.app.access.has_owner(visit.tx)
    if not (unowned and visit.app.access.guesses.allows(visit.account.id, visit.tx.now, visit.act.key)):
        return False
    if claimed := access.redeem(visit.tx, typed, "claim"):
        visit.tx.accounts.change(visit.account.id, granted="owner")
    return bool(claimed)
