"""What the engine asks of whoever runs it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from core.model.types import Call, Model, OnText, Reply, Usage
from core.store.conversations import Actor, Conversation, Turn
from core.store.plans import Todo
from core.store.questions import Question
from core.store.transaction import Tx
from core.workspace.protocols import WorkspaceId
from core.workspace.workspaces import Binding


class Config(Protocol):
    """These are the settings of the same names. They can change at any time, so nobody keeps a copy."""

    persona: str | None
    temp_persona: str | None
    temp_tools: list[str]
    temp_timeout: float
    skills_dir: Path | None
    max_steps: int
    goal_rounds: int
    side_hide_tools_under: int
    subagent_depth: int
    max_subagents: int
    question_wait: float
    max_open_questions: int
    max_tool_output_chars: int
    timezone: str | None


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that a person should hear, in no language yet."""

    kind: str
    details: Mapping[str, object] = field(default_factory=dict)
    retryable: bool = False
    """The turn failed in a way that running it again may mend."""
    answered: bool = False
    """The turn did give an answer, and this is a remark on it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Rights:
    """What one person may use in one conversation."""

    tools: frozenset[str] | None
    """None means every tool."""
    servers: frozenset[str] | None = None
    """Only these MCP servers' tools are shown or called, even in a shared place. None means every server."""
    shared: bool
    """Others may speak in the conversation too, so its requests must not depend on who does."""
    models: Sequence[Model]
    """The models are tried in this order."""
    workspace: Path
    origin: Path | None = None
    """In a task, this is the workspace that it was made from."""
    agent: str = ""
    """This outside agent carries the conversation's turns out just now. If empty, the built-in one does."""
    sharers: str = ""
    open_to_users: bool = False
    """`Binding` says what these two mean."""

    def has_any(self, *tools: str) -> bool:
        return self.tools is None or not self.tools.isdisjoint(tools)

    def binding(self, actor: Actor, lineage: Sequence[Conversation]) -> Binding:
        return Binding(
            WorkspaceId(self.workspace),
            self.origin,
            actor.account,
            actor.owner,
            lineage[0].id,
            lineage[-1].id,
            name=actor.name,
            sharers=self.sharers,
            shelves=shelves_of(lineage),
            open_to_users=self.open_to_users,
            for_owner=actor.lowered,
        )


def shelves_of(lineage: Sequence[Conversation]) -> tuple[str, ...]:
    """Names where a conversation's uploads lie, and then its ancestors'.

    A subagent has its parent's. Research has its topic's, so that a follow-up can still read them.
    """
    return tuple(
        topic_shelf(each.parent, each.creator, each.turn.origin.topic)
        if each.kind == "research" and each.parent and each.turn
        else str(each.id)
        for each in lineage
        if each.kind != "subagent"
    )


def topic_shelf(conversation: int, account: str, topic: int) -> str:
    return f"{conversation}-{topic}-{hashlib.sha256(account.encode()).hexdigest()[:24]}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Abilities:
    """What a conversation's agent can do. Features ask this, and never which agent it is."""

    shares_history: bool
    """The log is all that it remembers, so turns can be undone, rerun, compacted or added for a goal."""
    steers: bool
    """It takes a message in mid-turn."""
    drops_tools: bool
    """Its tools can be taken away in mid-turn."""
    own_models: bool
    """It brings its own models and modes, keeps its own context, and judges which images it can see."""


class Policy(Protocol):
    def rights(self, tx: Tx, conversation: Conversation, actor: Actor) -> Rights: ...

    def abilities(self, conversation: Conversation) -> Abilities: ...

    def outranks(self, tx: Tx, conversation: Conversation, one: Actor, other: Actor) -> bool:
        """Whether `one` has more rights there, so that `other` may not steer or stop their work."""

    def refusal(self, tx: Tx, actor: Actor, conversation: Conversation | None = None) -> Notice | None:
        """Says why no model may be asked on this person's behalf just now."""

    def charge(self, tx: Tx, actor: Actor, model: Model, usage: Usage) -> list[Notice]:
        """Counts the spending, and returns a warning for each cap that it brings near."""


class TurnProgress(Protocol):
    """Shows one turn's progress, none of which is stored."""

    def requesting(self, step: int) -> OnText | None:
        """Notes that a model request begins, and returns what takes its text as that comes."""

    def delayed(self, notice: Notice | None) -> None:
        """Notes why the turn waits for a model. None ends that."""

    def calling(self, calls: Sequence[Call]) -> None:
        """Notes that these calls begin, beside any that still run.

        One with a known id takes that call's place.
        """

    def called(self, call: str) -> None:
        """Notes that the call of this id has ended."""

    def printing(self, output: Callable[[], str]) -> None:
        """Notes that a command has started. Until the calls end, the function gives what it has printed."""


class TurnListener(Protocol):
    """Each method runs in the transaction that made the change, so a crash can't come between the two."""

    def progress(self, tx: Tx, conversation: Conversation, turn: Turn) -> TurnProgress: ...

    def replied(self, tx: Tx, conversation: Conversation, turn: Turn, reply: Reply) -> None: ...

    def planned(self, tx: Tx, conversation: Conversation, turn: Turn, todos: Sequence[Todo]) -> None:
        """Hears the turn's whole plan, in place of any earlier one."""

    def noticed(self, tx: Tx, conversation: Conversation, language: str, notice: Notice) -> None: ...

    def ended(self, tx: Tx, conversation: Conversation, turn: Turn, notice: Notice | None) -> None:
        """Hears that a turn has ended. With no notice, the last reply was the answer."""

    def erasing(self, tx: Tx, conversation: Conversation) -> None: ...


class QuestionListener(Protocol):
    """These methods also run in the transaction that made the change."""

    def asked(self, tx: Tx, question: Question) -> None: ...

    def changed(self, tx: Tx, question: Question) -> None: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class CallRef:
    """Names one tool call of one turn."""

    conversation: int
    turn: int
    call: str
    """This is unique among all calls, and the same when recovery repeats the call."""

    def current(self, tx: Tx) -> tuple[Conversation, Turn]:
        """Returns the call's conversation and turn, or raises `TurnOver` if the turn has ended."""
        return tx.conversations.in_turn(self.conversation, self.turn)
