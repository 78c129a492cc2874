"""Small named values. One that belongs to a conversation is erased with it."""

import sqlite3


class Facts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, name: str) -> str | None:
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set(self, name: str, value: str, conversation: int | None = None) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?, ?)", (name, value, conversation))

    def pop(self, name: str) -> str | None:
        if (value := self.get(name)) is not None:
            self._db.execute("DELETE FROM facts WHERE name = ?", (name,))
        return value
