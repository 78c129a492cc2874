"""Letting people in and out: `/start` with the claim code, `/invite` and `/users`."""

from dataclasses import dataclass, replace

from pydantic import TypeAdapter, ValidationError

from adapters.accounts import rules_of
from adapters.contract import Button, Sender
from core.store.people import Account
from gateway import texts
from gateway.chat.declare import TAG, Command, OnButton, tag_of
from gateway.chat.naming import AccountNames
from gateway.chat.parse import pick, word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation.direct import DirectMessages
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.features.people import linking
from gateway.features.people.departures import Departures
from gateway.people import codes
from gateway.people.access import DESK, Access, named, split_account
from gateway.settings.values import AccountName
from gateway.support import places

CLAIM_SECONDS = 24 * 3600
_INVITE_SECONDS = 7 * 24 * 3600
_MOST_BUTTONS = 20
_LONGEST_ID = 255
_ACCOUNT_NAME: TypeAdapter[str] = TypeAdapter(AccountName)


@dataclass(frozen=True)
class People:
    access: Access
    platforms: Platforms
    direct: DirectMessages
    departures: Departures

    @Command("invite", group="people", position=5, owners_only=True, private_only=True)
    def invite(self, request: ChatRequest, _: str) -> None:
        codes.issue(request.tx, code := codes.new_code(), "invite", request.account.id, _INVITE_SECONDS)
        request.tx.audit.note(request.actor, "invited")
        links = [f"<{each.start_link}{code}>" for each in self.platforms.values() if each.start_link]
        request.post("\n".join([request.text("people.invite", code=code), *links]), personal=True)

    @Command("users", "action", group="people", position=6, owners_only=True, private_only=True)
    def users(self, request: ChatRequest, argument: str) -> None:
        verb, name = word(argument).partition(" ")[0], "".join(argument.split(maxsplit=1)[1:])
        actions = {"add": self._add, "owner": self._make_owner, "revoke": self.revoke}
        if verb in actions and name:
            return actions[verb](request, name)
        if verb:
            raise Refusal("usage.users", example=request.account.id)
        gate = self.access
        everyone = gate.everyone(request.tx)
        lines = [request.text(f"people.{gate.role(each)}", name=named(each)) for each in everyone]
        lines += [request.text("people.role", role=role) for role in gate.allowed_roles()]
        buttons = [
            (Button(f"revoke:{tag_of(each.id)}", request.plain("button.revoke", name=_label(each))),)
            for each in everyone
            if gate.role(each) == "user"
        ]
        text = "\n".join([*lines, "", request.text("usage.users", example=request.account.id)])
        request.post(text, personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))

    def _add(self, request: ChatRequest, typed: str) -> None:
        self._let_in(request, self.access.account(request.tx, self._account_id(request, typed)))

    def _account_id(self, request: ChatRequest, typed: str) -> str:
        """Returns the account's id that was typed, or refuses.

        Its platform checks it, as in the settings. One that begins with `@` is of this platform.
        """
        refusal = Refusal(
            "people.not_an_id",
            typed=texts.shorten(typed, 64),
            platforms=", ".join(each for each in self.platforms if each != DESK),
            example=texts.Markdown(request.account.id),
        )
        bare = typed.strip("\"'`“”‘’ ")
        if bare.startswith("@") and rules_of(request.place.platform):
            bare = f"{request.place.platform}:{bare}"
        try:
            account = _ACCOUNT_NAME.validate_python(bare)
        except ValidationError:
            raise refusal from None
        platform, user = split_account(account)
        if platform not in self.platforms or len(user) > _LONGEST_ID or user.startswith("role:"):
            raise refusal
        if (rules := rules_of(platform)) and rules.objection(user, as_owner=False):
            raise refusal
        return account

    @OnButton("admit", TAG)
    def admit(self, request: ChatRequest, tag: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        asking = (each for each in request.tx.accounts.everyone() if each.asked_in)
        if not (account := next((each for each in asking if tag_of(each.id) == tag), None)):
            raise Refusal("people.settled")
        self._let_in(request, account)

    def _let_in(self, request: ChatRequest, account: Account) -> None:
        tx = request.tx
        if self.access.role(account):
            raise Refusal("people.already", name=named(account))
        tx.accounts.add(replace(account, granted="user", asked_in=""), replace=True)
        tx.audit.note(request.actor, "admitted", account.id)
        request.say("people.added", name=named(account))
        if asked_in := tx.places.find(account.asked_in):
            language = self.direct.language(account)
            self.direct.outbox.post(
                tx,
                Payload(place=places.place_of(asked_in), language=language),
                texts.text(language, "people.write_again"),
                mention=Sender(split_account(account.id)[1], account.name),
            )

    def _make_owner(self, request: ChatRequest, typed: str) -> None:
        account = self._meant(request, typed)
        if self.access.role(account) != "owner":
            request.tx.accounts.add(replace(account, granted="owner"), replace=True)
            request.tx.audit.note(request.actor, "made_owner", account.id)
            self.direct.send(request.tx, account, "people.welcome_owner")
        request.tell("people.made_owner", name=named(account))

    @OnButton("revoke", f"{TAG}|[a-z]+:[a-z0-9_-]+")  # Buttons sent with format 1 hold the account itself.
    def revoke(self, request: ChatRequest, typed: str) -> None:
        tx = request.tx
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        account = self._meant(request, typed)
        if self.access.is_fixed(account.id) or account.id == request.account.id:
            raise Refusal("people.fixed")
        linked = [each.id for each in linking.separate(tx, account)]
        # An owner who revokes an account of their own means that one alone.
        kept = linked if request.account.id in linked else list(filter(self.access.is_fixed, linked))
        revoked = [account.id, *(each for each in linked if each not in kept)]
        for each in revoked:
            known = self.access.account(tx, each)
            tx.accounts.add(replace(known, granted="revoked", asked_in=""), replace=True)
            tx.audit.note(request.actor, "revoked", each)
        for each in revoked:
            self.departures.rights_reduced(tx, each)
        if kept:
            return request.say("people.revoked_partly", revoked=", ".join(revoked), kept=", ".join(kept))
        if linked:
            return request.say("people.revoked_linked", name=account.name, accounts=", ".join(revoked))
        return request.tell("people.revoked", name=account.name)

    def _meant(self, request: ChatRequest, typed: str) -> Account:
        """Finds an allowed account by its whole id, or else by a part or name that no other has."""
        gate, name = self.access, word(typed).removeprefix("@")
        if role := pick(name, gate.allowed_roles()):
            raise Refusal("people.role_fixed", role=role)
        everyone = gate.everyone(request.tx)
        tagged = [each for each in everyone if tag_of(each.id) == typed.strip()]
        found = tagged or AccountNames(everyone).matching(typed)
        if not found:
            raise Refusal("people.unknown", account=texts.shorten(name, 64))
        if len(found) > 1:
            raise Refusal("people.ambiguous", accounts=", ".join(each.id for each in found))
        return found[0]

    @Command("start", "code", group="start")
    def start(self, request: ChatRequest, code: str) -> None:
        request.tell("people.welcome_owner" if self._claim(request, code) else "help.start")

    def _claim(self, request: ChatRequest, typed: str) -> bool:
        """Redeems the code for a first owner, and returns whether it worked.

        Someone who is a user already may still be the one to claim the bot.
        """
        unowned = typed and request.place.private and not self.access.has_owner(request.tx)
        if not (unowned and self.access.guesses.allows(request.account.id, request.tx.now, request.act.key)):
            return False
        if claimed := codes.redeem(request.tx, typed, "claim"):
            request.tx.accounts.change(request.account.id, granted="owner")
            request.tx.audit.note(request.actor, "made_owner", request.account.id)
        return bool(claimed)


def _label(account: Account) -> str:
    """Labels an account's button.

    Names repeat, and a phone cuts a long label, so a short name leaves room for the id.
    """
    return account.id if account.name == account.id else f"{texts.shorten(account.name, 10)} {account.id}"
