"""Who may use the gateway. It is closed by default."""

import hashlib
import re
import secrets
from dataclasses import replace
from typing import Literal

from adapters.contract import Act
from core.store.people import Account, Code, Purpose
from core.store.transaction import Tx
from gateway.settings import Settings
from gateway.throttle import Throttle

Role = Literal["owner", "user"]

_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # no pair that looks alike
_CODE_LENGTH = 12


def account_of(act: Act) -> str:
    return f"{act.place.platform}:{act.sender.id}"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._owners = frozenset(settings.owners)
        self._users = frozenset(settings.users)
        grantees = (name for each in settings.workspaces.values() for name in each.allow)
        self._named = self._owners.union(self._users, grantees)
        self._language = settings.language
        self.admitted = set(self._owners | self._users)
        """Who is known to be allowed, for when the database can't be asked."""
        self.guesses = Throttle(5, 600)
        self.messages = Throttle(settings.max_messages_per_minute, 60)
        self.slow_downs = Throttle(1, 60)
        self.strangers = Throttle(1, 3600)
        self.all_strangers = Throttle(20, 60)

    def role(self, account: Account) -> Role | None:
        names = {account.id, *account.roles}
        if account.id in self._owners:
            return "owner"
        if account.granted == "revoked":
            return None
        if account.granted == "owner" or names & self._owners:
            return "owner"
        return "user" if account.granted or names & self._users else None

    def role_where_seen(self, account: Account, act: Act) -> Role | None:
        """In a server only its own roles count. A private chat shows none, so there the stored ones do."""
        return self.role(account if act.place.private else replace(account, roles=self._shown_roles(act)))

    def sender(self, tx: Tx, act: Act) -> Account:
        """The account with its roles brought up to date: a role is lost only in the server that it is of."""
        account = self.account(tx, account_of(act))
        if act.place.private:
            return account
        here = (None, act.sender.server)
        elsewhere = (role for role in account.roles if tx.facts.get(f"server:{role}") not in here)
        return replace(account, roles=tuple(sorted({*elsewhere, *self._shown_roles(act)})))

    def note_roles(self, tx: Tx, act: Act) -> None:
        for role in self._shown_roles(act):
            tx.facts.set(f"server:{role}", act.sender.server)
        known = tx.accounts.find(account_of(act))
        if known and known.roles != (roles := self.sender(tx, act).roles):
            tx.accounts.change(known.id, roles=roles)

    def _shown_roles(self, act: Act) -> tuple[str, ...]:
        """Those that the settings give any meaning."""
        return tuple(
            self._named.intersection(f"{act.place.platform}:role:{role}" for role in act.sender.roles)
        )

    def allowed_roles(self) -> list[str]:
        return sorted(name for name in self._owners | self._users if ":role:" in name)

    def account(self, tx: Tx, account: str) -> Account:
        """Also one that has never written."""
        return tx.accounts.find(account) or Account(id=account, person=account, name=account)

    def everyone(self, tx: Tx) -> list[Account]:
        listed = (self._owners | self._users).difference(self.allowed_roles())
        accounts = {each.id: each for each in tx.accounts.everyone()}
        accounts |= {name: self.account(tx, name) for name in sorted(listed - accounts.keys())}
        return [each for each in accounts.values() if self.role(each)]

    def owners(self, tx: Tx) -> list[Account]:
        return [each for each in self.everyone(tx) if self.role(each) == "owner"]

    def has_owner(self, tx: Tx) -> bool:
        return bool(self._owners or self.owners(tx))

    def is_fixed(self, account: str) -> bool:
        """Only the settings can take its rights away."""
        return account in self._owners

    def person(self, tx: Tx, account: str) -> list[Account]:
        """The allowed accounts linked with this one, itself included; the last to write in private first."""
        own = self.account(tx, account)
        return [each for each in tx.accounts.of_person(own.person) or [own] if self.role(each)]

    def language(self, account: Account, otherwise: str) -> str:
        """For writing to someone who has not just spoken."""
        return (account.language or otherwise) if self._language == "auto" else self._language


def new_code() -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(_CODE_LENGTH))


def is_code(text: str) -> bool:
    """By its looks."""
    return bool(re.fullmatch(rf"\W*[{_ALPHABET}]{{{_CODE_LENGTH}}}\W*", text, re.IGNORECASE))


def issue(tx: Tx, code: str, purpose: Purpose, issuer: str, seconds: float) -> None:
    tx.codes.add(Code(digest=_digest(code), purpose=purpose, issuer=issuer, expires_at=tx.now + seconds))


def redeem(tx: Tx, typed: str, *purposes: Purpose) -> Code | None:
    """Uses the code up."""
    code = tx.codes.find(_digest(typed))
    if not code or code.purpose not in purposes or code.expires_at <= tx.now:
        return None
    tx.codes.remove(code.digest)
    return code


def _digest(code: str) -> str:
    return hashlib.sha256(re.sub(r"[\W_]", "", code).upper().encode()).hexdigest()
