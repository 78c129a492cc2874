"""The gateway's connection, which remembers what it has read, since nothing else writes to its database.

Nobody has to say when a memory is out of date. A write through `write` drops what is known of its table.
Any other change, such as a cascade, a trigger or plain `execute`, shows in SQLite's count of changed rows,
and drops everything.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

_REMEMBERED = 512


@dataclass(slots=True)
class Known:
    """What has been read of one table."""

    records: dict[object, Any] = field(default_factory=dict)
    """These are by their keys."""
    answers: dict[tuple[object, ...], Sequence[Any]] = field(default_factory=dict)
    """These are by a query and its values."""


class Connection(sqlite3.Connection):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._known: defaultdict[str, Known] = defaultdict(Known)
        self._changes = 0
        self._unsaved = 0
        """So many of the innermost attempts have written nothing yet, and so have no savepoint."""

    def execute(self, statement: str, values: Any = (), /) -> sqlite3.Cursor:
        if self._unsaved and not statement.startswith("SELECT"):
            self._save()
        return super().execute(statement, values)

    def executemany(self, statement: str, rows: Iterable[Any], /) -> sqlite3.Cursor:
        self._save()
        return super().executemany(statement, rows)

    def known(self, table: str) -> Known:
        if self.total_changes != self._changes:
            self.forget()
        known = self._known[table]
        if len(known.records) > _REMEMBERED:
            del known.records[next(iter(known.records))]
        if len(known.answers) > _REMEMBERED:
            known.answers.clear()
        return known

    def write(self, table: str, statement: str, values: Sequence[object]) -> sqlite3.Cursor:
        """Runs a statement that changes this table, and keeps what is known of the others."""
        cursor = self.execute(statement, values)
        if cursor.rowcount > 0:
            self._changes += cursor.rowcount
            self._known.pop(table, None)
        return cursor

    def forget(self) -> None:
        self._known.clear()
        self._changes = self.total_changes

    def rollback(self) -> None:
        self.forget()
        super().rollback()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Takes back what was written within, if an exception is raised.

        It takes a savepoint only if it writes, and after earlier writes.
        """
        nested = self.in_transaction
        self._unsaved += nested
        try:
            yield
        except Exception:
            if not nested:
                self.rollback()
            elif not self._unsaved:
                self.forget()
                self.execute("ROLLBACK TO attempt")
            raise
        finally:
            if self._unsaved:
                self._unsaved -= 1
            elif nested and self.in_transaction:  # A fault may have ended the transaction.
                self.execute("RELEASE attempt")

    def _save(self) -> None:
        while self._unsaved:
            super().execute("SAVEPOINT attempt")
            self._unsaved -= 1
