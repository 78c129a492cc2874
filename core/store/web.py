"""The addresses that a conversation was given or has found, and the hosts that were allowed in it."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from core.store.events import Told
from core.store.table import Table, slots

_TOLD = TypeAdapter(Told)


class Addresses:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def note_found(self, conversation: int, by_key: Mapping[str, str]) -> None:
        rows = [(conversation, key, address) for key, address in by_key.items()]
        self._db.executemany("INSERT OR IGNORE INTO found_addresses VALUES (?, ?, ?)", rows)

    def found(self, conversations: Sequence[int], key: str) -> str:
        where = f"conversation IN ({slots(conversations)}) AND key = ?"
        row = self._db.execute(f"SELECT address FROM found_addresses WHERE {where}", (*conversations, key))
        return str((row.fetchone() or ("",))[0])

    def given(self, conversations: Sequence[int], word: str) -> list[str]:
        """Returns people's own messages and answers that hold the word, also from before a compaction."""
        among, values = f"conversation IN ({slots(conversations)})", (*conversations, word)
        messages = self._db.execute(
            f"SELECT body FROM events WHERE {among} AND kind = 'told' AND instr(lower(body), ?)", values
        )
        told = [_TOLD.validate_json(body) for (body,) in messages]
        answers = self._db.execute(
            "SELECT json_extract(value, '$.custom') FROM questions, json_each(answers) "
            f"WHERE {among} AND approval IS NULL AND instr(lower(answers), ?)",
            values,
        )
        return [each.persons_words for each in told] + [custom for (custom,) in answers if custom]


@dataclass(frozen=True, slots=True, kw_only=True)
class AllowedHost:
    """It covers one account's turns, in a main conversation and all below it, or else in a schedule."""

    id: int = 0
    conversation: int | None = None
    schedule: int | None = None
    account: str
    host: str

    @staticmethod
    def of(conversation: int, schedule: int, account: str, host: str) -> "AllowedHost":
        if schedule:
            return AllowedHost(schedule=schedule, account=account, host=host)
        return AllowedHost(conversation=conversation, account=account, host=host)


class AllowedHostTable(Table[AllowedHost]):
    name = "allowed_hosts"
    record = AllowedHost

    def has(self, like: AllowedHost) -> bool:
        where = "conversation IS ? AND schedule IS ? AND account = ? AND host = ?"
        return bool(self._one(where, like.conversation, like.schedule, like.account, like.host))

    def seen_from(self, conversation: int, place: str) -> list[AllowedHost]:
        """Returns the conversation's, and those of its place's schedules, the newest first."""
        where = "conversation = ? OR schedule IN (SELECT id FROM schedules WHERE place = ?) ORDER BY id DESC"
        return self._all(where, conversation, place)
