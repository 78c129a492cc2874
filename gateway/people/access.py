"""Who may use the gateway. It is closed by default."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from adapters.contract import Act, Place
from core.store.people import Account, ServerRole
from core.store.transaction import Tx
from gateway.people.throttle import Throttle
from gateway.settings import Settings

Role = Literal["owner", "user"]

ROLES_IN_USE = "roles in use"
"""This topic is signalled when someone comes whose rights may rest on a platform's roles."""
ROLES_FRESH_SECONDS = 20
ALL_USERS = "users"
_ROOM = "room/"
DESK = "desk"
"""This platform has no accounts of its own: whoever sits there acts as an owner's account on another."""


def account_of(act: Act) -> str:
    return act.sender.id if act.place.platform == DESK else f"{act.place.platform}:{act.sender.id}"


def split_account(account: str) -> tuple[str, str]:
    """Returns the platform's name, and the id there, which means nothing outside that platform."""
    platform, _, user = account.partition(":")
    return platform, user


def named(account: Account) -> str:
    """Returns an account's name and id, or only the id of one that has never written."""
    return account.id if account.name == account.id else f"{account.name} ({account.id})"


def one_each(accounts: Iterable[Account], preferred: Collection[str] = ()) -> list[Account]:
    """Returns one account for each person: a preferred one, or else the one that they wrote from last."""
    ranked = sorted(accounts, key=lambda each: (each.id in preferred, each.wrote_at))
    return list({each.person or each.id: each for each in ranked}.values())


def room_name(place: Place) -> str:
    """Returns the name under which a grant to the members of the place's chat is stored."""
    return f"{_ROOM}{place.platform}:{place.chat}"


def room_place(name: str) -> Place | None:
    """Returns the chat that a `room_name` stands for, and None for any other name."""
    return Place(*split_account(name.removeprefix(_ROOM))) if name.startswith(_ROOM) else None


def _granted_rooms(tx: Tx) -> frozenset[str]:
    return frozenset(each.account for each in tx.workspace_grants.every() if room_place(each.account))


def _server_of(tx: Tx, role: str) -> str:
    known = tx.server_roles.find(role)
    return known.server if known else ""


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
        self.unconfirmed: set[str] = set()
        """The platform failed to say whether these accounts still have their roles."""
        self.ask_roles: Callable[[str, str], Awaitable[bool]] | None = None
        """The part that can reach the platforms does the work of `confirm`."""
        self.on_roles_lost: list[Callable[[Tx, str], None]] = []
        self._roles_seen: dict[tuple[str, str], float] = {}
        self._rooms: frozenset[str] | None = None
        """These rooms' members have been granted a workspace. It is None until the store has been read."""
        self.reload()

    def reload(self) -> None:
        """Takes in the settings, which have been changed in place."""
        settings = self._settings
        self.admitted -= self._owners | self._users
        self._owners, self._users = frozenset(settings.owners), frozenset(settings.users)
        self.admitted |= self._owners | self._users
        guarded = settings.workspaces, settings.agents, settings.mcp_servers
        self._grantees = frozenset(name for kind in guarded for each in kind.values() for name in each.allow)
        self._named = self._owners | self._users | self._grantees
        self._names_roles = any(":role:" in name for name in self._named)
        self.messages.times = settings.max_messages_per_minute

    @property
    def goes_by_roles(self) -> bool:
        """Whether a right may rest on what only a platform knows: a role, or being in a room."""
        return self._names_roles or self._rooms != frozenset()

    def rooms(self, tx: Tx) -> frozenset[str]:
        if self._rooms is None:
            self._rooms = _granted_rooms(tx)
        return self._rooms

    def rooms_changed(self, tx: Tx) -> None:
        tx.after(partial(setattr, self, "_rooms", _granted_rooms(tx)))
        tx.signal(ROLES_IN_USE)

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
        """Returns the account's role in the place of this act.

        In a server only its own roles count. A private chat shows none, so there the confirmed ones do.
        """
        if self.in_doubt(account, act.place):
            return None
        if not act.place.private:
            return self.role(replace(account, roles=self._meaningful(account.id, act.sender.roles)))
        return self.role(account)

    def in_doubt(self, account: Account, place: Place) -> bool:
        """Whether its rights there rest on roles or other rooms that the platform has failed to confirm."""
        if account.id not in self.unconfirmed:
            return False
        if place.private:
            return self.rests_on_roles(account)
        return bool(self._rooms_held(account) - {room_name(place)})

    def _rooms_held(self, account: Account) -> frozenset[str]:
        """Returns the account's rooms that have a grant.

        An owner has every workspace, and so owes nothing to a room.
        """
        if not account.rooms or self.role(account) != "user":
            return frozenset()
        return frozenset(account.rooms) if self._rooms is None else self._rooms.intersection(account.rooms)

    def rests_on_roles(self, account: Account) -> bool:
        """Whether it would lose any right along with its roles, or by leaving a room."""
        return bool(self._rooms_held(account)) or self._needs_roles(account)

    def _needs_roles(self, account: Account) -> bool:
        if not account.roles:
            return False
        role = self.role(account)
        if role != self.role(replace(account, roles=())):
            return True
        return role == "user" and not self._grantees.isdisjoint(account.roles)

    async def confirm(self, account: str, shown_in: str = "") -> bool:
        """Brings its roles up to date, except in the server `shown_in`. False means that nobody can say.

        Call this before acting for someone, or writing to them, where their roles don't show.
        """
        return not (self.goes_by_roles and self.ask_roles) or await self.ask_roles(account, shown_in)

    def stale_servers(self, tx: Tx, account: str) -> set[str]:
        """Returns where to ask for its roles, and about which rooms. An empty name is an unknown server."""
        known = self.account(tx, account)
        servers = {_server_of(tx, role) for role in known.roles} if self._needs_roles(known) else set()
        if self.role(known) == "user":
            on_its_platform = room_name(Place(split_account(account)[0], ""))
            servers.update(each for each in self.rooms(tx) if each.startswith(on_its_platform))
        ages = {each: tx.now - self._roles_seen.get((account, each), 0) for each in servers}
        return {each for each, age in ages.items() if not 0 <= age < ROLES_FRESH_SECONDS}

    def sender(self, tx: Tx, act: Act) -> Account:
        """Returns the account with its roles up to date. A role is lost only in the server that it is of."""
        account = self.account(tx, account_of(act))
        if act.place.private:
            return account
        return replace(account, roles=self._roles_with(tx, account, act.sender.server, act.sender.roles))

    def note_roles(self, tx: Tx, act: Act) -> None:
        if not act.place.private:
            self.set_roles(tx, account_of(act), act.sender.server, act.sender.roles)

    def set_roles(self, tx: Tx, account: str, server: str, held: Sequence[str]) -> None:
        """Takes in all the roles that the account holds in one server just now."""
        if meaningful := self._meaningful(account, held):
            tx.after(partial(self._roles_seen.__setitem__, (account, server), tx.now))
            tx.signal(ROLES_IN_USE)
        for role in meaningful:
            tx.server_roles.add(ServerRole(role, server), replace=True)
        known = tx.accounts.find(account)
        if known and known.roles != (roles := self._roles_with(tx, known, server, held)):
            tx.accounts.change(account, roles=roles)
            if set(known.roles) - set(roles) and self._needs_roles(known):
                for listener in self.on_roles_lost:
                    listener(tx, account)

    def set_membership(self, tx: Tx, account: str, room: str, *, member: bool) -> None:
        """Takes in whether the account is in the room just now."""
        tx.after(partial(self._roles_seen.__setitem__, (account, room), tx.now))
        known = self.account(tx, account)
        if member != (room in known.rooms):
            tx.accounts.add(replace(known, rooms=tuple(sorted({room} ^ set(known.rooms)))), replace=True)
            for listener in () if member else self.on_roles_lost:
                listener(tx, account)

    def _roles_with(self, tx: Tx, account: Account, server: str, held: Sequence[str]) -> tuple[str, ...]:
        known = filter(None, map(tx.server_roles.find, account.roles))
        elsewhere = (role.id for role in known if role.server != server)
        return tuple(sorted({*elsewhere, *self._meaningful(account.id, held)}))

    def _meaningful(self, account: str, roles: Sequence[str]) -> tuple[str, ...]:
        """Returns those of a platform's roles that the settings give any meaning."""
        platform = split_account(account)[0]
        return tuple(self._named.intersection(f"{platform}:role:{role}" for role in roles))

    def allowed_roles(self) -> list[str]:
        return sorted(name for name in self._owners | self._users if ":role:" in name)

    def account(self, tx: Tx, account: str) -> Account:
        """Returns the stored account, or a blank one if it has never written."""
        return tx.accounts.find(account) or Account(id=account, person=account, name=account)

    def names(self, tx: Tx, account: str) -> set[str]:
        """Returns the names by which a list or grant lets the account in. A linked account's don't count."""
        known = self.account(tx, account)
        return {ALL_USERS, account, *known.roles, *known.rooms}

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
        """Whether the settings name it as an owner, so that only they can take its rights away."""
        return account in self._owners

    def person(self, tx: Tx, account: str) -> list[Account]:
        """Returns it and its linked accounts, if allowed. The last to write in private comes first."""
        own = self.account(tx, account)
        return [each for each in tx.accounts.of_person(own.person) or [own] if self.role(each)]

    def language(self, account: Account, otherwise: str) -> str:
        """Chooses the language for someone who has not just spoken."""
        fixed = self._settings.language
        return (account.language or otherwise) if fixed == "auto" else fixed
