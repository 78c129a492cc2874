"""Erases conversations in bounded steps, since overwriting a long log at once takes its size in free disk.

A conversation first becomes a tombstone: a row of the kind `erased`, which no query for conversations
finds, and from which only its log still hangs. The store then removes that log a little at a time.
"""

import sqlite3

from core.store.connection import Connection

_TOMBSTONES = "SELECT id FROM conversations WHERE creator = '' AND kind = 'erased'"
_DEPENDENTS = """
    SELECT tables.name, keys."from", keys.on_delete
    FROM sqlite_master AS tables, pragma_foreign_key_list(tables.name) AS keys
    WHERE tables.type = 'table' AND keys."table" = 'conversations'
        AND tables.name NOT IN ('events', 'conversations')
"""
_ROW_BYTES = 1024
"""Removing even an empty row changes pages of its table and its indexes."""


def begin(db: sqlite3.Connection, conversation: int) -> None:
    """Makes it and its descendants unreachable, as deleting its row would."""
    dependents, family = db.execute(_DEPENDENTS).fetchall(), [conversation]
    for each in family:
        family += [child for (child,) in db.execute("SELECT id FROM conversations WHERE parent = ?", (each,))]
        for table, column, on_delete in dependents:
            action = (
                f"UPDATE {table} SET {column} = NULL" if on_delete == "SET NULL" else f"DELETE FROM {table}"
            )
            db.execute(f"{action} WHERE {column} = ?", (each,))
        db.execute(
            "UPDATE conversations SET kind = 'erased', creator = '', place = '', parent = NULL, turn = NULL, "
            "goal = NULL WHERE id = ?",
            (each,),
        )


def unfinished(db: Connection) -> bool:
    """Whether any erasure is unfinished.

    Each commit asks this. Tombstones come and go by plain `execute`, so `db` then forgets the answer.
    """
    answers = db.known("tombstones").answers
    if () not in answers:
        answers[()] = db.execute(f"{_TOMBSTONES} LIMIT 1").fetchall()
    return bool(answers[()])


def step(db: sqlite3.Connection, budget: int) -> None:
    """Removes rows until they come to `budget` bytes, and so always at least one."""
    while budget > 0 and (tombstone := db.execute(f"{_TOMBSTONES} LIMIT 1").fetchone()):
        budget -= _ROW_BYTES + _remove_row(db, tombstone[0])


def _remove_row(db: sqlite3.Connection, conversation: int) -> int:
    """Removes an image, or else an event, or else the tombstone. Returns the size of what it held."""
    query = "SELECT position, length(CAST(body AS BLOB)) FROM events WHERE conversation = ? LIMIT 1"
    if not (event := db.execute(query, (conversation,)).fetchone()):
        db.execute("DELETE FROM conversations WHERE id = ?", (conversation,))
        return 0
    query = "SELECT id, length(base64) FROM images WHERE position = ? LIMIT 1"
    if image := db.execute(query, event[:1]).fetchone():
        db.execute("DELETE FROM images WHERE id = ?", image[:1])
    else:
        db.execute("DELETE FROM events WHERE position = ?", event[:1])
    return int((image or event)[1])
