"""The search index: an FTS5 file beside the database, made from the log alone. All of this blocks.

As a file of its own it costs a turn no commit, and it can be thrown away when it is damaged.
"""

import json
import sqlite3
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

_SCHEMA = """
    BEGIN;
    CREATE TABLE progress (position INTEGER NOT NULL, erasure INTEGER NOT NULL, unscrubbed INTEGER NOT NULL);
    INSERT INTO progress VALUES (0, 0, 0);
    CREATE TABLE audiences (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, pieces INTEGER NOT NULL);
    CREATE TABLE pieces (
        id INTEGER PRIMARY KEY, audience INTEGER NOT NULL, position INTEGER NOT NULL, at REAL NOT NULL,
        by_person INTEGER NOT NULL, speaker TEXT NOT NULL, text TEXT NOT NULL
    );
    CREATE VIRTUAL TABLE terms USING fts5(
        document, content = '', detail = none, columnsize = 0, tokenize = "porter ascii tokenchars '_+#'"
    );
    PRAGMA user_version = {format};
    COMMIT;
"""
_SPAN = 2**28
"""A piece's id is its conversation's times this, plus its number there. So neighbours' ids differ by one."""


@dataclass(frozen=True, slots=True)
class Piece:
    """A message, or a few sentences of a long one."""

    position: int
    at: float
    by_person: bool
    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class IndexProgress:
    """The index has taken in the log up to `position`, and the erasures up to `erasure`."""

    position: int = 0
    erasure: int = 0


def conversation_of(piece: int) -> int:
    return piece // _SPAN


class SearchIndex:
    """Each term is stored under its audience's number, so a search never touches another's words."""

    def __init__(self, path: Path, terms: Callable[[str], list[str]]) -> None:
        path.touch(0o600)
        self.path, self._terms = path, terms
        self.db = db = sqlite3.connect(path)
        try:
            db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
                "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 4194304"
            )
            if not (found := db.execute("PRAGMA user_version").fetchone()[0]):
                db.executescript(_SCHEMA.format(format=_format()))
            elif found != _format():
                raise sqlite3.DatabaseError("it is of another version")
        except BaseException:
            db.close()
            raise

    def progress(self) -> IndexProgress:
        return IndexProgress(*self.db.execute("SELECT position, erasure FROM progress").fetchone())

    def advance(self, progress: IndexProgress) -> None:
        self.db.execute(
            "UPDATE progress SET position = ?, erasure = ?", (progress.position, progress.erasure)
        )

    def add(self, conversation: int, audience: str, pieces: Sequence[Piece]) -> None:
        ((number,),) = self.db.execute(
            "INSERT INTO audiences VALUES (NULL, ?, ?) "
            "ON CONFLICT DO UPDATE SET pieces = pieces + excluded.pieces RETURNING id",
            (audience, len(pieces)),
        )
        query = "SELECT id FROM pieces WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1"
        (last,) = self.db.execute(query, _ids(conversation)).fetchone() or (conversation * _SPAN,)
        for key, each in enumerate(pieces, last + 1):
            row = key, number, each.position, each.at, each.by_person, each.speaker, each.text
            self.db.execute("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self.db.execute(
                "INSERT INTO terms (rowid, document) VALUES (?, ?)", (key, self._document(number, each.text))
            )

    def remove(self, conversation: int, start: int = 0) -> None:
        """Removes what it holds from that position on. The terms stay in the file until `scrub`."""
        where, values = "WHERE id BETWEEN ? AND ? AND position >= ?", (*_ids(conversation), start)
        for key, audience, text in self.db.execute(f"SELECT id, audience, text FROM pieces {where}", values):
            document = self._document(audience, text)
            self.db.execute(
                "INSERT INTO terms (terms, rowid, document) VALUES ('delete', ?, ?)", (key, document)
            )
            self.db.execute("UPDATE audiences SET pieces = pieces - 1 WHERE id = ?", (audience,))
        self.db.execute(f"DELETE FROM pieces {where}", values)

    def erase(self, conversation: int) -> None:
        self.remove(conversation)
        self.db.execute("UPDATE progress SET unscrubbed = 1")

    def scrub(self) -> None:
        """Takes removed terms out of the file.

        FTS5 only marks terms as deleted, until all its segments are merged into one.
        """
        if self.db.execute("SELECT unscrubbed FROM progress").fetchone()[0]:
            with self.db:
                self.db.execute("INSERT INTO terms (terms) VALUES ('optimize')")
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            with self.db:
                self.db.execute("UPDATE progress SET unscrubbed = 0")

    def audiences(self, names: Collection[str]) -> dict[int, int]:
        """Returns their numbers, each with its count of pieces."""
        query = "SELECT id, pieces FROM audiences WHERE name IN (SELECT value FROM json_each(?))"
        return dict(self.db.execute(query, (json.dumps([*names]),)))

    def matching(self, audience: int, groups: Iterable[Iterable[str]], limit: int) -> list[int]:
        """Returns the pieces that hold a term of each group, from the newest conversation back."""
        match = " AND ".join(
            "(" + " OR ".join(f'"{audience}_{term}"' for term in any_) + ")" for any_ in groups
        )
        query = "SELECT rowid AS id FROM terms WHERE terms MATCH ? ORDER BY rowid DESC LIMIT ?"
        (found,) = self.db.execute(f"SELECT json_group_array(id) FROM ({query})", (match, limit)).fetchone()
        return list(json.loads(found))

    def between(self, conversation: int, after: int, until: int) -> range:
        """Returns the ids of the conversation's pieces between those positions of the log."""
        query = (
            "SELECT min(id), max(id) FROM pieces WHERE id BETWEEN ? AND ? AND position > ? AND position <= ?"
        )
        first, last = self.db.execute(query, (*_ids(conversation), after, until)).fetchone()
        return range(first, last + 1) if first else range(0)

    def pieces(self, keys: Iterable[int], audiences: Collection[int]) -> dict[int, Piece]:
        rows = self.db.execute(
            "SELECT id, audience, position, at, by_person, speaker, text FROM pieces "
            "WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps([*keys]),),
        )
        return {key: Piece(*rest) for key, audience, *rest in rows if audience in audiences}

    def _document(self, audience: int, text: str) -> str:
        return " ".join([f"{audience}_{term}" for term in self._terms(text)])


def _format() -> int:
    """Returns the number of the index's format.

    Removing a piece takes the very terms that it was added with, and these versions bear on those.
    """
    from importlib.metadata import version

    return zlib.crc32(f"2 {unicodedata.unidata_version} {version('pystemmer')}".encode()) >> 1


def _ids(conversation: int) -> tuple[int, int]:
    return conversation * _SPAN, (conversation + 1) * _SPAN - 1
