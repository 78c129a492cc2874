"""What side chats and research store apart from every log: their answers, topics and opening commands."""

from dataclasses import dataclass

from core.store.table import Table


@dataclass(frozen=True, slots=True, kw_only=True)
class Aside:
    id: int = 0
    conversation: int
    """This is the side chat or, for research, the conversation that it was asked beside."""
    account: str
    topic: int
    """This is 0 for a side chat's answer."""
    question: str
    answer: str
    passed_on: bool = False


class AsideTable(Table[Aside]):
    name = "asides"
    record = Aside

    def in_topic(self, conversation: int, account: str, topic: int, limit: int) -> list[Aside]:
        """Returns the research answers in an account's topic, the newest first."""
        where = "conversation = ? AND account = ? AND topic = ? ORDER BY id DESC LIMIT ?"
        return self._all(where, conversation, account, topic, limit)

    def forget(self, account: str) -> None:
        self._delete("account = ?", account)


@dataclass(frozen=True, slots=True)
class ResearchTopic:
    """The topic that one person's `/multi-turn` continues in one conversation."""

    conversation: int
    account: str
    number: int = 0
    latest: int = 0
    """This is the research conversation that gave the person's last answer."""
    private: bool = False
    """An answer on it may hold something private."""


class ResearchTopicTable(Table[ResearchTopic]):
    name = "research_topics"
    record = ResearchTopic

    def of(self, conversation: int, account: str) -> ResearchTopic:
        found = self._one("conversation = ? AND account = ?", conversation, account)
        return found or ResearchTopic(conversation, account)

    def beside(self, conversation: int) -> list[ResearchTopic]:
        return self._all("conversation = ?", conversation)


@dataclass(frozen=True, slots=True)
class SideCommand:
    """Says which side chat took a `/side` message, so that the late rest of a long paste can follow it."""

    message: str
    side: int


class SideCommandTable(Table[SideCommand]):
    name = "side_commands"
    key = "message"
    record = SideCommand
