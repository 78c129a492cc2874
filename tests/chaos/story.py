"""What has happened in a round. Each thing has a tag that shows wherever its text goes.

`m1x` is a message to a main conversation, `s1x` to a side chat, `r1x` a research question and `d1x` a
subagent's task. `q1x` is a question, `e1x` a side effect, and `a1w0 a1w1 a1end` the words of an answer.
`k1x` is a reminder, `c1x` one that repeats, and `p1x` a scheduled prompt.
"""

import itertools
import time
from dataclasses import dataclass, field

from adapters.contract import Place
from tests.chaos.clock import GatewayClock


@dataclass(eq=False)
class Message:
    tag: str
    place: Place
    person: int
    deed: str
    """What it makes the model do."""
    screen: int
    """How many messages the bot had sent on that platform by then."""
    key: str = ""
    """Set for a Discord command, which is owed nothing unless a gateway was there to accept it."""
    queued: bool = False


@dataclass(eq=False)
class Answer:
    tag: str
    kind: str
    to: list[Message]
    words: list[str]
    stored: bool = False
    """A later request had it in its history."""


@dataclass(eq=False)
class Question:
    tag: str
    about: Message
    stored: bool = False
    given: list[tuple[str, str]] = field(default_factory=list)
    """Each answer that a person gave, with its key as for `Message.key`."""
    heard: set[str] = field(default_factory=set)
    """The answers that reached the model."""

    @property
    def huge(self):
        return self.about.deed == "ask at length"


class Story:
    def __init__(self, folder):
        self.messages: dict[str, Message] = {}
        self.answers: dict[str, Answer] = {}
        self.questions: dict[str, Question] = {}
        self.commands: dict[str, Message] = {}
        """The message that led to each job or command, by its tag."""
        self.files: set[str] = set()
        """Those that `send_file` has taken on."""
        self.schedules: set[str] = set()
        """Those that the model was told are set."""
        self.outside: list[Message] = []
        """Those to the outside agent."""
        self.exports: list[tuple[str, str]] = []
        """The platform of each `/export`, with its key as for `Message.key`."""
        self.clock = GatewayClock(time.time(), folder / "clock")
        self.life = folder / "lives" / "life"
        """This file changes between one life of the gateway and the next."""
        self.life.parent.mkdir(parents=True, exist_ok=True)
        self.work: dict[str, str] = {}
        """The command that each message of a bench asks for."""
        self.sandboxed = False
        self.disk_fills = False
        self.calm = False
        """No more faults."""
        self._numbers = itertools.count(1)

    def tag(self, letter):
        return f"{letter}{next(self._numbers)}x"
