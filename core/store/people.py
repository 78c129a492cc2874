"""Accounts, the one-time codes that admit and link them, and what they spend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from core.store.connection import Connection
from core.store.table import RememberingTable, Table, slots

Purpose = Literal["claim", "invite", "link"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Notify:
    to: str = "auto"
    """This is `auto`, `off`, or a platform's name."""
    quiet: tuple[int, int] | None = None
    """Quiet hours start and end at these minutes after midnight."""
    timezone: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Account:
    id: str
    person: str
    """Linked accounts share this."""
    name: str
    granted: Literal["", "owner", "user", "revoked"] = ""
    """This is what a code or `/users` has added to the settings, or taken from them."""
    roles: tuple[str, ...] = ()
    """It was last seen with these of the allowed platform roles."""
    language: str = ""
    heard_language: str = "en"
    dm: str = ""
    wrote_at: float = 0
    notify: Notify = Notify()
    asked_in: str = ""
    """It addressed the bot in this place without being allowed, and the owners have been asked about it."""
    rooms: tuple[str, ...] = ()
    """It was last known to be a member of these shared chats, whose members have been granted a workspace."""
    cap: int | None = None
    """An owner has set this many tokens a day, in place of the settings' cap. With 0, it has none."""
    git_name: str = ""
    git_email: str = ""
    """The person has chosen these for their commits."""


class AccountTable(RememberingTable[Account]):
    name = "accounts"
    record = Account

    def of_person(self, person: str) -> list[Account]:
        """Returns a person's accounts. The one that last wrote in private comes first."""
        return self._all("person = ? ORDER BY wrote_at DESC", person)

    def timezone(self, account: str) -> str:
        """Returns the zone that its person has chosen, if any."""
        known = self.find(account)
        return known.notify.timezone if known else ""

    def everyone(self) -> list[Account]:
        return self._all("true ORDER BY id")


@dataclass(frozen=True, slots=True)
class WrittenLanguage:
    account: str
    place: str
    language: str
    at: float


class WrittenLanguageTable(Table[WrittenLanguage]):
    name = "written_languages"
    record = WrittenLanguage

    def latest(self, account: str, place: str) -> str:
        """Returns the language in which the account last wrote in this place, or else anywhere."""
        known = self._one("account = ? ORDER BY place = ? DESC, at DESC", account, place)
        return known.language if known else ""


@dataclass(frozen=True, slots=True)
class ServerRole:
    id: str
    server: str


class ServerRoleTable(Table[ServerRole]):
    name = "server_roles"
    record = ServerRole


@dataclass(frozen=True, slots=True, kw_only=True)
class Code:
    digest: str
    purpose: Purpose
    issuer: str
    expires_at: float


class CodeTable(Table[Code]):
    name = "codes"
    key = "digest"
    record = Code

    def void(self, purpose: Purpose, issuer: str) -> None:
        self._delete("purpose = ? AND issuer = ?", purpose, issuer)

    def any_open(self, now: float) -> bool:
        return bool(self._count("expires_at > ? AND purpose != 'link'", now))

    def forget_expired(self, now: float) -> None:
        self._delete("expires_at <= ?", now)


@dataclass(frozen=True, slots=True)
class Spent:
    tokens: int = 0
    cost: float = 0


class Spending:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, day: str, account: str, spent: Spent) -> None:
        self._db.write(
            "spending",
            "INSERT INTO spending (day, account, tokens, cost) VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET tokens = tokens + excluded.tokens, cost = cost + excluded.cost",
            (day, account, spent.tokens, spent.cost),
        )

    def total(self, day: str) -> Spent:
        query = "SELECT coalesce(sum(tokens), 0), total(cost) FROM spending WHERE day = ?"
        return Spent(*self._db.execute(query, (day,)).fetchone())

    def raise_cap(self, day: str, account: str) -> None:
        """Adds what the account has spent so far to its cap, so that it has a whole allowance again."""
        query = "UPDATE spending SET raised_tokens = tokens, raised_cost = cost WHERE day = ? AND account = ?"
        self._db.execute(query, (day, account))

    def with_raises(self, day: str, accounts: Sequence[str]) -> tuple[Spent, Spent]:
        """Returns what they have spent, and what has been added to their cap."""
        query = (
            "SELECT coalesce(sum(tokens), 0), total(cost), coalesce(sum(raised_tokens), 0), "
            f"total(raised_cost) FROM spending WHERE day = ? AND account IN ({slots(accounts)})"
        )
        row = self._db.execute(query, (day, *accounts)).fetchone()
        return Spent(*row[:2]), Spent(*row[2:])

    def since(self, day: str) -> dict[str, Spent]:
        """Returns what each account has spent from that day on, the most first."""
        query = (
            "SELECT account, sum(tokens), total(cost) FROM spending WHERE day >= ? GROUP BY 1 ORDER BY 2 DESC"
        )
        return {account: Spent(tokens, cost) for account, tokens, cost in self._db.execute(query, (day,))}

    def drop_raise(self, day: str, account: str) -> None:
        query = "UPDATE spending SET raised_tokens = 0, raised_cost = 0 WHERE day = ? AND account = ?"
        self._db.execute(query, (day, account))
