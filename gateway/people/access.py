"""Who may use the gateway. It is closed by default."""

from dataclasses import replace
from typing import Literal

from adapters.contract import Act
from core.store.people import Account, ServerRole
from core.store.transaction import Tx
from gateway.people.throttle import Throttle
from gateway.settings import Settings

Role = Literal["owner", "user"]


def account_of(act: Act) -> str:
    return f"{act.place.platform}:{act.sender.id}"


def split_account(account: str) -> tuple[str, str]:
    """Returns the platform's name, and the id there, which means nothing outside that platform."""
    platform, _, user = account.partition(":")
    return platform, user


def named(account: Account) -> str:
    """An account that has never written has only its id."""
    return account.id if account.name == account.id else f"{account.name} ({account.id})"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._owners = self._users = self._named = frozenset[str]()
        self.admitted: set[str] = set()
        """These accounts are known to be allowed, which helps when the database can't be asked."""
        self.guesses = Throttle(5, 600)
        self.messages = Throttle(settings.max_messages_per_minute, 60)
        self.slow_downs = Throttle(1, 60)
        self.strangers = Throttle(1, 3600)
        self.all_strangers = Throttle(20, 60)
        self.entry_requests = Throttle(5, 3600)
        self.reload()

    def reload(self) -> None:
        """Takes in the settings, which have been changed in place."""
        settings = self._settings
        self.admitted -= self._owners | self._users
        self._owners, self._users = frozenset(settings.owners), frozenset(settings.users)
        self.admitted |= self._owners | self._users
        grantees = (name for each in settings.workspaces.values() for name in each.allow)
        self._named = self._owners.union(self._users, grantees)
        self.messages.times = settings.max_messages_per_minute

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
        """Returns the account with its roles up to date. A role is lost only in the server that it is of."""
        account = self.account(tx, account_of(act))
        if act.place.private:
            return account
        known = filter(None, map(tx.server_roles.find, account.roles))
        elsewhere = (role.id for role in known if role.server != act.sender.server)
        return replace(account, roles=tuple(sorted({*elsewhere, *self._shown_roles(act)})))

    def note_roles(self, tx: Tx, act: Act) -> None:
        for role in self._shown_roles(act):
            tx.server_roles.add(ServerRole(role, act.sender.server), replace=True)
        known = tx.accounts.find(account_of(act))
        if known and known.roles != (roles := self.sender(tx, act).roles):
            tx.accounts.change(known.id, roles=roles)

    def _shown_roles(self, act: Act) -> tuple[str, ...]:
        """Returns the sender's roles that the settings give any meaning."""
        return tuple(
            self._named.intersection(f"{act.place.platform}:role:{role}" for role in act.sender.roles)
        )

    def allowed_roles(self) -> list[str]:
        return sorted(name for name in self._owners | self._users if ":role:" in name)

    def account(self, tx: Tx, account: str) -> Account:
        """This also knows an account that has never written."""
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
        """Returns it and its linked accounts, if allowed. The last to write in private comes first."""
        own = self.account(tx, account)
        return [each for each in tx.accounts.of_person(own.person) or [own] if self.role(each)]

    def language(self, account: Account, otherwise: str) -> str:
        """Chooses the language for someone who has not just spoken."""
        fixed = self._settings.language
        return (account.language or otherwise) if fixed == "auto" else fixed
