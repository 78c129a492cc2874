"""Finds the conversations in which something is going on, through indexes alone."""

import sqlite3
from collections.abc import Collection

from core.store.table import slots

_UNDER_WAY = """
    SELECT id FROM conversations INDEXED BY conversations_at_work WHERE turn IS NOT NULL
    UNION ALL SELECT id FROM conversations INDEXED BY conversations_with_goals
        WHERE json_extract(goal, '$.state') = 'active'
    UNION ALL SELECT conversation FROM jobs INDEXED BY jobs_running WHERE state = 'running'
    UNION ALL SELECT conversation FROM questions INDEXED BY questions_open WHERE state = 'open'
"""
_LATELY = """
    SELECT id FROM conversations INDEXED BY conversations_by_activity
    WHERE active_at > ? AND kind = 'main' AND turns
        AND NOT EXISTS (SELECT 1 FROM schedule_runs WHERE conversation = conversations.id AND NOT joined)
        AND (creator IN ({accounts}) OR NOT (SELECT private FROM places WHERE key = place))
    ORDER BY active_at DESC, id DESC LIMIT ?
"""
_SPEAKERS = "SELECT account FROM events WHERE conversation = ? ORDER BY position DESC LIMIT ?"


class RecentWork:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def under_way(self) -> set[int]:
        """Returns those with a turn, an active goal, a running job or an open question."""
        return {number for (number,) in self._db.execute(_UNDER_WAY)}

    def since(self, moment: float, accounts: Collection[str], limit: int) -> list[int]:
        """Returns the main conversations, theirs or shared, that were active since then, latest first."""
        query = _LATELY.format(accounts=slots(tuple(accounts)))
        return [number for (number,) in self._db.execute(query, (moment, *accounts, limit))]

    def accounts_in(self, conversation: int, events: int) -> set[str]:
        """Returns whose turns that many of its last events belong to."""
        return {account for (account,) in self._db.execute(_SPEAKERS, (conversation, events))}
