"""What a stranger gets: let in for a valid code, else turned away."""

from dataclasses import dataclass, replace

from adapters.contract import Act, Invoked, Pressed, Said
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.parse import TypedCommand, parse
from gateway.chat.request import language_for
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.people import codes
from gateway.people.access import Access, account_of

_WELCOMES = {"owner": "people.welcome_owner", "user": "people.welcome_user"}


@dataclass(frozen=True)
class Admission:
    access: Access
    outbox: Outbox

    def stranger(self, tx: Tx, act: Act) -> str:
        """A stranger can redeem a code in private, and nothing else. Returns the toast for a press."""
        gate = self.access
        account = gate.account(tx, account_of(act))
        language = language_for(gate, account, act)
        if isinstance(act, Pressed):
            return texts.plain(language, "people.closed")
        interaction = act.interaction if isinstance(act, Invoked) else ""
        key = ""
        if code := _code_in(act):
            if gate.guesses.allows(account.id, tx.now, act.key):
                key = self._admit(tx, act, code)
            elif interaction or gate.slow_downs.allows(account.id, tx.now, act.key):
                key = "refusal.guessing"
        elif interaction or (act.place.private and gate.strangers.allows(account.id, tx.now, act.key)):
            key = "people.stranger"  # An interaction shows as under way until it is answered.
        if key in _WELCOMES.values() or (key and gate.all_strangers.allows("", tx.now, act.key)):
            text = texts.text(language, key, account=texts.Markdown(account.id))
            envelope = Payload(place=act.place, language=language)
            self.outbox.post(tx, envelope, text, interaction=interaction, personal=True)
        return ""

    def _admit(self, tx: Tx, act: Act, typed: str) -> str:
        code = codes.redeem(tx, typed, "claim", "invite")
        if not code or (
            code.purpose == "invite" and self.access.role(self.access.account(tx, code.issuer)) != "owner"
        ):
            return "refusal.bad_code"
        account = replace(self.access.account(tx, account_of(act)), name=texts.shorten(act.sender.name, 64))
        account = replace(account, granted="owner" if code.purpose == "claim" else "user")
        tx.accounts.add(account, replace=True)
        return _WELCOMES[account.granted]


def _code_in(act: Said | Invoked) -> str:
    """A code is given with `/start`, or pasted alone."""
    if not act.place.private:
        return ""
    if isinstance(act, Said) and not parse(act.text):
        return act.text if codes.is_code(act.text) else ""
    typed = parse(act.text) if isinstance(act, Said) else TypedCommand(act.command, act.argument)
    return typed.argument if typed and typed.name == "start" else ""
