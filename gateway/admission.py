"""What a stranger gets: let in for a valid code, else turned away."""

from dataclasses import replace

from adapters.contract import Act, Invoked, Pressed, Said
from core.store.transaction import Tx
from gateway import access, texts
from gateway.commands.parse import Typed, parse
from gateway.delivery.parcel import Parcel
from gateway.services import Services
from gateway.visit import language_for

_WELCOMES = {"owner": "people.welcome_owner", "user": "people.welcome_user"}


def stranger(app: Services, tx: Tx, act: Act) -> str:
    """A stranger can redeem a code in private, and nothing else. Returns the toast for a press."""
    gate = app.access
    account = gate.account(tx, access.account_of(act))
    language = language_for(app, account, act)
    if isinstance(act, Pressed):
        return texts.plain(language, "people.closed")
    interaction = act.interaction if isinstance(act, Invoked) else ""
    key = ""
    if code := _code_in(act):
        if gate.guesses.allows(account.id, tx.now, act.key):
            key = _admit(app, tx, act, code)
        elif interaction or gate.slow_downs.allows(account.id, tx.now, act.key):
            key = "refusal.guessing"
    elif interaction or (act.place.private and gate.strangers.allows(account.id, tx.now, act.key)):
        key = "people.stranger"  # a platform shows an interaction as under way until it is answered
    if key in _WELCOMES.values() or (key and gate.all_strangers.allows("", tx.now, act.key)):
        text = texts.text(language, key, account=texts.Markdown(account.id))
        envelope = Parcel(place=act.place, language=language)
        app.outbox.post(tx, envelope, text, interaction=interaction, personal=True)
    return ""


def _code_in(act: Said | Invoked) -> str:
    """Given with `/start`, or pasted alone."""
    if not act.place.private:
        return ""
    if isinstance(act, Said) and not parse(act.text):
        return act.text if access.is_code(act.text) else ""
    typed = parse(act.text) if isinstance(act, Said) else Typed(act.command, act.argument)
    return typed.argument if typed and typed.name == "start" else ""


def _admit(app: Services, tx: Tx, act: Act, typed: str) -> str:
    code = access.redeem(tx, typed, "claim", "invite")
    if not code or (
        code.purpose == "invite" and app.access.role(app.access.account(tx, code.issuer)) != "owner"
    ):
        return "refusal.bad_code"
    account = replace(app.access.account(tx, access.account_of(act)), name=texts.shorten(act.sender.name, 64))
    account = replace(account, granted="owner" if code.purpose == "claim" else "user")
    tx.accounts.add(account, replace=True)
    return _WELCOMES[account.granted]
