"""Finds the conversations in which something is going on, through indexes alone."""

import sqlite3
from collections.abc import Collection
from typing import NamedTuple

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
_OPEN_TASKS = """
    SELECT conversations.id FROM tasks CROSS JOIN conversations ON task = tasks.id
        CROSS JOIN places ON places.key = place
    WHERE tasks.state != 'closed' AND kind = 'main'
        AND (tasks.creator IN ({accounts}) OR (platform = ? AND chat = ?))
    ORDER BY conversations.active_at DESC, conversations.id DESC
"""
_OPEN_CARDS = """
    SELECT question, place FROM questions INDEXED BY questions_open
        CROSS JOIN cards ON question = questions.id
    WHERE state = 'open' AND ? IN ('', place)
"""
_SPEAKERS = "SELECT account FROM events WHERE conversation = ? ORDER BY position DESC LIMIT ?"


class OpenCard(NamedTuple):
    question: int
    place: str


class RecentWork:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def under_way(self) -> set[int]:
        """Returns the conversations with a turn, an active goal, a running job or an open question."""
        return {number for (number,) in self._db.execute(_UNDER_WAY)}

    def since(self, moment: float, accounts: Collection[str], limit: int) -> list[int]:
        """Returns the main conversations, theirs or shared, that were active since then, latest first."""
        query = _LATELY.format(accounts=slots(tuple(accounts)))
        return [number for (number,) in self._db.execute(query, (moment, *accounts, limit))]

    def in_open_tasks(self, platform: str, chat: str, accounts: Collection[str] = ()) -> list[int]:
        """Returns the conversations of the open tasks of this chat or of these accounts, latest first."""
        query = _OPEN_TASKS.format(accounts=slots(tuple(accounts)))
        return [number for (number,) in self._db.execute(query, (*accounts, platform, chat))]

    def open_cards(self, place: str = "") -> list[OpenCard]:
        """Returns the copies of open questions in this place, or in all."""
        return [OpenCard(*row) for row in self._db.execute(_OPEN_CARDS, (place,))]

    def accounts_in(self, conversation: int, events: int) -> set[str]:
        """Returns whose turns that many of its last events belong to."""
        return {account for (account,) in self._db.execute(_SPEAKERS, (conversation, events))}
