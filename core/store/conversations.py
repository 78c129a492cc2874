"""Conversations, and the inputs that wait for their turns."""

from dataclasses import dataclass
from typing import Literal

from core.model.types import Usage
from core.store import erasure
from core.store.agents import AgentSession
from core.store.events import Told
from core.store.table import RememberingTable, Table

Kind = Literal["main", "side", "research", "subagent"]


class TurnOver(Exception):
    """The turn was stopped, or its conversation erased, so its work may no longer be stored."""


@dataclass(frozen=True, slots=True)
class Actor:
    """The person with whose rights something is done."""

    account: str
    name: str
    owner: bool
    for_forge: bool = False
    """A check or a reviewer set it to work. It has the account's workspace and agent, and few tools."""
    lowered: bool = False
    """Sidegate began an owner's work where users can write. It has the workspace, and a user's rights."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """What the gateway needs in order to answer an input. The engine only carries it."""

    language: str = "en"
    message: str = ""
    interaction: str = ""
    question: str = ""
    """This is the question as the person put it, in a side chat or research."""
    topic: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    number: int
    actor: Actor
    origin: Origin
    by_person: bool = True
    only_compacts: bool = False
    steps: int = 0
    resumes: int = 0
    """This counts the crashes since the turn last finished a step."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Goal:
    objective: str
    actor: Actor
    origin: Origin
    state: Literal["active", "paused", "complete", "blocked", "spent"] = "active"
    rounds: int = 0
    idle_rounds: int = 0
    """This counts the latest rounds in a row in which no tool call worked."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Conversation:
    id: int = 0
    kind: Kind
    place: str
    creator: str
    home: str
    """This names its default workspace."""
    active_at: float
    title: str = ""
    parent: int | None = None
    forked_at: int = 0
    """A side chat inherits its parent's log up to this position."""
    refreshed_at: int = 0
    keeps_prefix: bool = False
    """A long side chat sends its parent's system prompt and tools, so that the provider's cache hits."""
    reply_chain: bool = False
    """This side chat has no thread, and runs as replies in its parent's place."""
    workspace: str = ""
    earlier_workspaces: tuple[str, ...] = ()
    """Its history may hold contents of these named workspaces too."""
    model: str = ""
    pure: bool = False
    toolless: str = ""
    """This names a model that has refused tools here."""
    briefing: str = ""
    """These are the workspace's instructions as the system prompt has them."""
    briefed: str = ""
    """These are the instructions as the agent last heard them, perhaps in a later message."""
    turn: Turn | None = None
    turns: int = 0
    messages: int = 0
    goal: Goal | None = None
    usage: Usage = Usage()
    context: int = 0
    """This counts the tokens in the last request and its reply."""
    started_by: str = ""
    """This is the parent's call that started a subagent."""
    awaited_by: str = ""
    """This is that call, while it waits for the subagent's `report`."""
    report: str = ""
    task: int | None = None
    """Only a main conversation has this. Its side chats, research and subagents work where it does."""
    agent: str = ""
    """This names the outside agent of a main conversation."""
    session: AgentSession | None = None


class ConversationTable(RememberingTable[Conversation]):
    name = "conversations"
    record = Conversation
    findable = "kind != 'erased'"

    def remove(self, key: int | str) -> None:
        """Makes a conversation unreachable at once. The store then erases its log in steps."""
        erasure.begin(self._db, int(key))

    def in_turn(self, conversation_id: int, number: int) -> tuple[Conversation, Turn]:
        """Returns the conversation and its turn, or raises `TurnOver` unless it is in that turn."""
        conversation = self.find(conversation_id)
        if not (conversation and conversation.turn and conversation.turn.number == number):
            raise TurnOver
        return conversation, conversation.turn

    def at_work(self) -> list[Conversation]:
        return self._all("turn IS NOT NULL ORDER BY id")

    def children(self, parent: int, kind: Kind) -> list[Conversation]:
        return self._all("parent = ? AND kind = ? ORDER BY id", parent, kind)

    def descendants(self, ancestor: int) -> list[Conversation]:
        children = self._all("parent = ?", ancestor)
        return children + [each for child in children for each in self.descendants(child.id)]

    def lineage(self, conversation: Conversation) -> list[Conversation]:
        """Returns it, its parent, and so on up to a main conversation."""
        parent = conversation.parent
        return [conversation, *(self.lineage(self[parent]) if parent else ())]

    def workspaces_held(self, conversation: Conversation) -> frozenset[str]:
        """Returns the named workspaces whose contents it, or an ancestor that it draws on, may hold."""
        held = ((each.workspace, *each.earlier_workspaces) for each in self.lineage(conversation))
        return frozenset(name for names in held for name in names if name)

    def having_worked_in(self, folder: str) -> list[Conversation]:
        """Returns those that have changed files or run a command there, or had an outside agent's session."""
        used = "id IN (SELECT conversation FROM checkpoint_users WHERE workspace = ?)"
        return self._all(
            f"kind != 'erased' AND ({used} OR json_extract(session, '$.workspace') = ?)", folder, folder
        )

    def is_used(self, number: int) -> bool:
        """Whether anything is stored for a conversation.

        Side chats, research and `/run` leave things even in a conversation that has had no turn.
        """
        tables = ("events", "inputs", "asides", "deferred_work")
        rows = [f"SELECT 1 FROM {table} WHERE conversation = :id" for table in tables]
        query = " UNION ALL ".join([*rows, "SELECT 1 FROM conversations WHERE parent = :id"])
        return bool(self._db.execute(f"{query} LIMIT 1", {"id": number}).fetchone())

    def take_in(self, number: int, source: Conversation) -> None:
        """Notes that its history now holds whatever the source's does."""
        held = self.workspaces_held(source).union(self[number].earlier_workspaces)
        self.change(number, earlier_workspaces=tuple(sorted(held)))

    def in_place(self, place: str, kind: Kind, limit: int = -1) -> list[Conversation]:
        """Returns a place's conversations of one kind, the most recently active first."""
        return self._all(
            "place = ? AND kind = ? ORDER BY active_at DESC, id DESC LIMIT ?", place, kind, limit
        )

    def of_task(self, task: int) -> list[Conversation]:
        """Returns a task's main conversations, the most recently active first."""
        return self._all("task = ? AND kind = 'main' ORDER BY active_at DESC, id DESC", task)

    def agent_sessions(self, agent: str) -> set[str]:
        query = "SELECT json_extract(session, '$.id') FROM conversations WHERE agent = ?"
        return {session for (session,) in self._db.execute(query, (agent,))}

    def created_by(self, account: str, kind: Kind) -> list[Conversation]:
        return self._all("creator = ? AND kind = ?", account, kind)

    def idle_since(self, moment: float) -> list[Conversation]:
        return self._all("kind = 'main' AND turn IS NULL AND active_at < ?", moment)


@dataclass(frozen=True, slots=True, kw_only=True)
class Input:
    id: int = 0
    conversation: int
    told: Told
    actor: Actor
    origin: Origin
    for_next_turn: bool = False
    """This note has nothing to do with a running turn, and so doesn't join one."""
    mode: Literal["steer", "queue", "note", "compact"] = "steer"
    """An input joins a running turn, waits for its own, goes with the next one, or asks for a summary."""


class InputTable(Table[Input]):
    name = "inputs"
    record = Input

    def of(self, conversation: int) -> list[Input]:
        return self._all("conversation = ? ORDER BY id", conversation)

    def waiting(self, conversation: int) -> int:
        return self._count("conversation = ? AND mode != 'note'", conversation)
