"""Maps a table's rows to frozen dataclasses of the same fields. Fields that aren't plain values are JSON."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_origin, get_type_hints

from pydantic import TypeAdapter

from core.store.connection import Connection

R = TypeVar("R")

_PLAIN = (int, float, str, bool, int | None, str | None)
_codec = cache(TypeAdapter)
_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


class Table(Generic[R]):
    """SQL is built only from the names in this package; values are always bound."""

    name: ClassVar[str]
    key: ClassVar[str] = "id"
    record: type[R]
    kept: ClassVar[int] = 0
    """The answer to a query is remembered if it has at most so many rows."""

    def __init__(self, db: Connection) -> None:
        hints = _hints(self.record)
        self._db = db
        self._columns = tuple(hints)
        self._flags = {name for name, hint in hints.items() if hint is bool}
        self._codecs: dict[str, TypeAdapter[Any]] = {
            name: _codec(hint)
            for name, hint in hints.items()
            if hint not in _PLAIN and get_origin(hint) is not Literal
        }
        self._select = f"SELECT {', '.join(hints)} FROM {self.name} WHERE "
        self._insert = f"INTO {self.name} ({', '.join(hints)}) VALUES ({', '.join('?' * len(hints))})"

    def find(self, key: int | str | None) -> R | None:
        return self._one(f"{self.key} = ?", key)

    def __getitem__(self, key: int | str | None) -> R:
        """Returns a record that must exist."""
        if (record := self.find(key)) is None:
            raise KeyError(f"{self.name} has no {key}")
        return record

    def add(self, record: R, *, replace: bool = False) -> int:
        """Stores a record. An `id` of 0 is replaced by a new one, which is returned."""
        values = [self._encode(name, getattr(record, name)) for name in self._columns]
        verb = "REPLACE" if replace else "INSERT"
        return self._write(f"{verb} {self._insert}", values).lastrowid or 0

    def change(self, key: int | str, /, **fields: object) -> None:
        self._update(key, {name: self._encode(name, value) for name, value in fields.items()})

    def remove(self, key: int | str) -> None:
        where = f"{self.key} = ?"
        if self._db.known(self.name).answers.get((f"{where} LIMIT 1", key)) != []:  # `find` found none.
            self._delete(where, key)

    def _one(self, where: str, *values: object) -> R | None:
        found = self._all(f"{where} LIMIT 1", *values)
        return found[0] if found else None

    def _all(self, where: str, *values: object) -> list[R]:
        """Returns the records that match.

        Most of a turn's queries find nothing, and such a one is not put again until the table changes.
        """
        answers, query = self._db.known(self.name).answers, (where, *values)
        if (found := answers.get(query)) is None:
            found = [self._decode(row) for row in self._db.execute(self._select + where, values)]
            if len(found) <= self.kept and "SELECT" not in where:  # A subquery may read another table.
                answers[query] = found
        return list(found)

    def _count(self, where: str, *values: object) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {self.name} WHERE {where}", values).fetchone()[0])

    def _update(self, key: int | str, encoded: dict[str, Any]) -> None:
        columns = " = ?, ".join(encoded)
        self._write(f"UPDATE {self.name} SET {columns} = ? WHERE {self.key} = ?", [*encoded.values(), key])

    def _delete(self, where: str, *values: object) -> None:
        self._write(f"DELETE FROM {self.name} WHERE {where}", values)

    def _write(self, statement: str, values: Sequence[object]) -> sqlite3.Cursor:
        return self._db.write(self.name, statement, values)

    def _encode(self, name: str, value: object) -> object:
        if value is None or (name == "id" and value == 0):
            return None
        codec = self._codecs.get(name)
        return codec.dump_json(value).decode() if codec else value

    def _decode(self, row: Sequence[Any]) -> R:
        return self.record(**self._decoded(dict(zip(self._columns, row, strict=True))))

    def _decoded(self, fields: dict[str, Any]) -> dict[str, Any]:
        for name, codec in self._codecs.items():
            if fields.get(name) is not None:
                fields[name] = codec.validate_json(fields[name])
        for name in self._flags & fields.keys():
            fields[name] = bool(fields[name])
        return fields


class RememberingTable(Table[R]):
    """Keeps the records that were found by their keys, for a table whose rows a turn looks up many times.

    No record has the key 0 or an empty one.
    """

    kept = 4
    findable: ClassVar[str] = "true"
    """`find` sees only the rows that meet this condition, which `change` must not affect."""

    def find(self, key: int | str | None) -> R | None:
        records = self._db.known(self.name).records
        record: R | None = records.get(key)
        if record is None and key and (record := self._one(f"{self.key} = ? AND {self.findable}", key)):
            records[getattr(record, self.key)] = record
        return record

    def add(self, record: R, *, replace: bool = False) -> int:
        records, changes = self._db.known(self.name).records, self._db.total_changes
        added = super().add(record, replace=replace)
        if self._changed_one_row(changes) and not replace:
            self._db.known(self.name).records = records
        return added

    def _update(self, key: int | str, encoded: dict[str, Any]) -> None:
        records, changes = self._db.known(self.name).records, self._db.total_changes
        super()._update(key, encoded)
        if self._changed_one_row(changes) and key in records and self.key not in encoded:
            # Decoding gives what reading back would, such as a tuple for a list.
            records[key] = replace(records[key], **self._decoded(encoded))
            self._db.known(self.name).records = records

    def _changed_one_row(self, changes_before: int) -> bool:
        """Whether no trigger or cascade has changed another row."""
        return self._db.total_changes == changes_before + 1


def slots(values: Sequence[object]) -> str:
    """Returns the placeholders for `IN (…)`."""
    return ", ".join("?" * len(values))
