"""What a stranger gets: let in for a valid code, else turned away, and perhaps put to the owners."""

from dataclasses import dataclass, replace

from adapters.contract import Act, Button, Invoked, Pressed, Said
from core.store.conversations import Actor
from core.store.people import Account
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import tag_of
from gateway.chat.parse import TypedCommand, parse
from gateway.chat.request import language_for
from gateway.conversation.direct import DirectMessages
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.people import codes
from gateway.people.access import Access, account_of, named, one_each
from gateway.support import places

_WELCOMES = {"owner": "people.welcome_owner", "user": "people.welcome_user"}


@dataclass(frozen=True)
class Admission:
    access: Access
    outbox: Outbox
    direct: DirectMessages

    def stranger(self, tx: Tx, act: Act) -> str:
        """Handles a stranger, who can only redeem a code in private. Returns the toast for a press."""
        gate = self.access
        account = gate.account(tx, account_of(act))
        language = language_for(tx, gate, account, act)
        in_doubt = gate.in_doubt(account, act.place)
        doubt = "grants.unconfirmed" if account.rooms else "people.unconfirmed"
        if isinstance(act, Pressed):
            return texts.plain(language, doubt if in_doubt else "people.closed")
        interaction = act.interaction if isinstance(act, Invoked) else ""
        key = ""
        if not (act.place.private or in_doubt) and (isinstance(act, Invoked) or act.addressed):
            self._ask_owners(tx, replace(account, heard_language=language), act)
        if in_doubt:
            key = doubt
        elif code := _code_in(act):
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

    def _ask_owners(self, tx: Tx, account: Account, act: Act) -> None:
        """Asks the owners whether to let a stranger in.

        They hear once of each person, and never of one whom they have revoked.
        """
        owners = self.access.owners(tx)
        if account.asked_in or account.granted or not owners:
            return
        if not self.access.entry_requests.allows("", tx.now, act.key):
            return
        where = places.remember(tx, act.place).key
        account = replace(account, name=texts.shorten(act.sender.name, 64), asked_in=where)
        tx.accounts.add(account, replace=True)
        platform = self.direct.platforms[act.place.platform]
        for owner in one_each(owners):
            language = self.direct.language(owner)
            allow = Button(f"admit:{tag_of(account.id)}", texts.plain(language, "people.let_in"))
            place = texts.link(texts.plain(language, "people.shared_chat"), platform.adapter.link(act.place))
            self.direct.send(tx, owner, "people.asks", ((allow,),), name=named(account), place=place)

    def _admit(self, tx: Tx, act: Act, typed: str) -> str:
        code = codes.redeem(tx, typed, "claim", "invite")
        if not code or (
            code.purpose == "invite" and self.access.role(self.access.account(tx, code.issuer)) != "owner"
        ):
            return "refusal.bad_code"
        account = replace(self.access.account(tx, account_of(act)), name=texts.shorten(act.sender.name, 64))
        account = replace(account, granted="owner" if code.purpose == "claim" else "user", asked_in="")
        tx.accounts.add(account, replace=True)
        actor = Actor(account.id, account.name, account.granted == "owner")
        if code.purpose == "claim":
            tx.audit.note(actor, "made_owner", account.id)
        else:
            tx.audit.note(actor, "joined", code.issuer)
            self.direct.send(tx, self.access.account(tx, code.issuer), "people.joined", name=named(account))
        return _WELCOMES[account.granted]


def _code_in(act: Said | Invoked) -> str:
    """Returns the code that was given in private, with `/start` or pasted alone."""
    if not act.place.private:
        return ""
    if isinstance(act, Said) and not parse(act.text):
        return act.text if codes.is_code(act.text) else ""
    typed = parse(act.text) if isinstance(act, Said) else TypedCommand(act.command, act.argument)
    return typed.argument if typed and typed.name == "start" else ""
