"""Answers from side chats and research, kept apart from every log."""

from dataclasses import dataclass

from core.store.table import Table


@dataclass(frozen=True, slots=True, kw_only=True)
class Aside:
    id: int = 0
    conversation: int
    """The side chat; or, for research, the conversation that it was asked beside."""
    account: str
    topic: int
    """0 for a side chat's answer."""
    question: str
    answer: str
    passed_on: bool = False


class Asides(Table[Aside]):
    name = "asides"
    record = Aside

    def in_topic(self, conversation: int, account: str, topic: int, limit: int) -> list[Aside]:
        """The newest first."""
        where = "conversation = ? AND account = ? AND topic = ? ORDER BY id DESC LIMIT ?"
        return self._all(where, conversation, account, topic, limit)

    def forget(self, account: str) -> None:
        self._delete("account = ?", account)
