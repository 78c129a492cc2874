"""What the engine asks of whoever runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from core.model.types import Call, Model, OnText, Reply, Usage
from core.store.conversations import Actor, Conversation, Turn
from core.store.questions import Question
from core.store.transaction import Tx


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    """The settings of the same names."""

    persona: str | None
    temp_persona: str | None
    temp_tools: Sequence[str]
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
    sandbox_network: bool


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that a person should hear, in no language yet."""

    kind: str
    details: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Rights:
    """What one person may use in one conversation."""

    rank: int
    """A turn can be steered only by someone of at least its rank."""
    tools: frozenset[str] | None
    """None for all."""
    shared: bool
    """Others may speak in the conversation too, so its requests must not depend on who does."""
    models: Sequence[Model]
    """In the order to try them."""
    workspace: Path


class Policy(Protocol):
    def rights(self, tx: Tx, conversation: Conversation, actor: Actor) -> Rights: ...

    def refusal(self, tx: Tx, actor: Actor) -> Notice | None:
        """Why no model may be asked on this person's behalf just now."""

    def charge(self, tx: Tx, conversation: Conversation, turn: Turn, model: Model, usage: Usage) -> None:
        """The turn may be over by now, and its conversation erased."""


class Watcher(Protocol):
    """Follows one turn's progress, none of which is stored."""

    def requesting(self, step: int) -> OnText | None:
        """A model request begins. Returns what to do with its text as it comes."""

    def calling(self, calls: Sequence[Call]) -> None: ...


class Listener(Protocol):
    """Each method runs in the transaction that made the change, so a crash can't come between the two."""

    def watcher(self, tx: Tx, conversation: Conversation, turn: Turn) -> Watcher: ...

    def replied(self, tx: Tx, conversation: Conversation, turn: Turn, reply: Reply) -> None: ...

    def noticed(self, tx: Tx, conversation: Conversation, language: str, notice: Notice) -> None: ...

    def ended(self, tx: Tx, conversation: Conversation, turn: Turn, notice: Notice | None) -> None:
        """With no notice, the last reply was the answer."""

    def erasing(self, tx: Tx, conversation: Conversation) -> None: ...

    def asked(self, tx: Tx, question: Question) -> None: ...

    def question_changed(self, tx: Tx, question: Question) -> None: ...
