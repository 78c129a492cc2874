"""Questions and approvals, and the cards that show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from core.store.conversations import Actor, Origin
from core.store.table import Table, slots

ANY_OWNER = "owners"
"""This stands for the person who is asked to approve a command in a user's turn."""

ALLOW_HOST = "allow_host"

Need = Literal["network", "unsandboxed", "outside", "command"]
"""`command` is an outside agent's command in the sandbox, which gains nothing by its approval."""


@dataclass(frozen=True, slots=True)
class Option:
    label: str
    description: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    id: str
    text: str
    header: str = ""
    options: tuple[Option, ...] = ()
    many: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """With nothing selected and nothing typed, the item was skipped."""

    by: Actor
    selected: tuple[str, ...] = ()
    custom: str = ""


@dataclass(frozen=True, slots=True)
class Approval:
    need: Literal[Need, "tool", "host"]
    """With `tool`, an agent asks for something such as an edit. With `host`, it would fetch an address."""
    command: str
    """This is exactly what would be done: the command, or the tool's input."""
    folder: str
    tool: str = ""
    host: str = ""
    schedule: int = 0
    """The host would be allowed for this schedule, and not for the conversation."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    id: int = 0
    conversation: int
    call: str
    asked: str
    """This is an account, or `ANY_OWNER`."""
    addressee: str = ""
    """This is that account's name, if the agent chose to ask someone other than the turn's own person."""
    actor: Actor
    origin: Origin
    asked_at: float
    items: tuple[Item, ...]
    approval: Approval | None = None
    state: Literal["open", "answered", "withdrawn", "expired"] = "open"
    blocking: bool = True
    """Its call is still waiting, and will return the answers."""
    answers: tuple[Answer, ...] = ()
    """Each item that has been answered so far has one."""
    toggled: tuple[int, ...] = ()
    remarks: tuple[Answer, ...] = ()
    """Each owner's last reply to an approval's card is kept, since a press can make it a denial."""

    @property
    def step(self) -> int:
        return len(self.answers)

    def may_be_decided_by(self, account: str, *, owner: bool) -> bool:
        """Whether this person may settle the question.

        Approvals are for owners, but a host is also for the turn's own person to allow, who could as well
        have given the address.
        """
        return owner or not self.approval or (self.approval.need == "host" and account == self.actor.account)


class QuestionTable(Table[Question]):
    name = "questions"
    record = Question

    def of_call(self, call: str) -> Question | None:
        return self._one("call = ?", call)

    def about_host(self, conversation: int, host: str) -> list[Question]:
        return self._all("conversation = ? AND json_extract(approval, '$.host') = ?", conversation, host)

    def open_in(self, conversation: int) -> list[Question]:
        return self._all("conversation = ? AND state = 'open' ORDER BY id", conversation)

    def awaited_in(self, conversation: int) -> list[Question]:
        """Returns those whose calls have no result yet, open or not."""
        return self._all("conversation = ? AND blocking ORDER BY id", conversation)

    def open_for(self, asked: Sequence[str]) -> list[Question]:
        return self._all(f"state = 'open' AND asked IN ({slots(asked)}) ORDER BY id", *asked)

    def opened_by(self, account: str) -> list[Question]:
        """Returns the open ones from this account's turns, whoever was asked."""
        return self._all("state = 'open' AND json_extract(actor, '$.account') = ?", account)

    def count_in(self, conversation: int) -> int:
        return self._count("conversation = ?", conversation)

    def count_open(self) -> int:
        return self._count("state = 'open'")


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    id: int = 0
    question: int
    place: str
    language: str
    interaction: str = ""
    """This is set for a copy that only one person sees."""
    drawn: str = ""
    """This is a digest of what it shows."""
    titled: bool = False
    """This copy of an approval, in another chat, is for an owner who may read its conversation."""


class CardTable(Table[Card]):
    name = "cards"
    record = Card

    def of(self, question: int) -> list[Card]:
        return self._all("question = ? ORDER BY id", question)


@dataclass(frozen=True, slots=True, kw_only=True)
class QuestionList:
    """One message that lists what waits for an account. It has at most one in each place."""

    id: int = 0
    account: str
    place: str
    language: str
    interaction: str = ""
    start: int = 0
    """Earlier pages have this many questions."""
    pinged_at: float = 0
    """This is 0 if the person asked for the list."""
    drawn: str = ""
    """This is a digest of what it shows."""


class QuestionListTable(Table[QuestionList]):
    name = "question_lists"
    record = QuestionList

    def of(self, account: str, place: str) -> QuestionList | None:
        return self._one("account = ? AND place = ?", account, place)

    def every(self) -> list[QuestionList]:
        return self._all("true ORDER BY id")


@dataclass(frozen=True, slots=True, kw_only=True)
class StandingApproval:
    """An owner's "Allow for this conversation", which covers that owner's own later turns."""

    id: int = 0
    conversation: int
    account: str
    need: Need


class StandingApprovalTable(Table[StandingApproval]):
    name = "standing_approvals"
    record = StandingApproval

    def of(self, conversation: int) -> list[StandingApproval]:
        return self._all("conversation = ? ORDER BY id", conversation)
