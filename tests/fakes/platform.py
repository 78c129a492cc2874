"""What every fake platform offers a test: people who act, and the screen that they see."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from adapters.contract import Place

PEOPLE = {"owner": 101, "user": 102, "other": 103, "stranger": 104}
"""Those in every group. Any other number is a further person."""


@dataclass(eq=False)
class Seen:
    """One of the bot's messages, as it stands now."""

    id: str
    place: Place
    text: str
    buttons: dict[str, str] = field(default_factory=dict)
    """Label to id, in order."""
    options: list[str] = field(default_factory=list)
    """The labels of its menu."""
    reply_to: str | None = None
    only_for: int | None = None
    pings: set = field(default_factory=set)
    file: tuple[str, bytes] | None = None
    deleted: bool = False
    earlier_texts: list[str] = field(default_factory=list)


class FakePlatform(ABC):
    """An async context manager. People are numbers; places are as the adapter reports them."""

    name: str

    def __init__(self):
        self.seen: list[Seen] = []
        self.threads: list[Place] = []
        """Those that the bot opened."""
        self.closed_threads: list[Place] = []
        self.toasts: list[tuple[int, str]] = []
        self.violations: list[str] = []
        """Requests that the real platform would refuse as malformed, or broken rules. Must stay empty."""
        self.down = False
        """While true, every request is answered 502."""
        self.closed_dms: set[int] = set()
        self.absent: set[tuple[int, str]] = set()
        """Each is a person, and a chat that they have left."""
        self._changed = asyncio.Event()

    def leave(self, person, place):
        self.absent.add((person, place.chat))

    def join(self, person, place):
        self.absent.discard((person, place.chat))

    def changed(self):
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, check, timeout=60):
        """The first true result of `check`, which is tried again whenever the platform changes."""
        try:
            async with asyncio.timeout(timeout):
                while not (result := check()):
                    await self._changed.wait()
                return result
        except TimeoutError:
            screen = "\n".join(f"{each.place.key}: {each.text!r}" for each in self.seen[-20:])
            raise AssertionError(f"never happened; the screen ends with:\n{screen}") from None

    def messages(self, place):
        return [each for each in self.seen if each.place == place and not each.deleted]

    async def shown(self, place, text):
        """The newest message in the place that holds `text`, once there is one."""
        return (await self.until(lambda: [each for each in self.messages(place) if text in each.text]))[-1]

    def account(self, person):
        return f"{self.name}:{person}"

    @abstractmethod
    def env(self) -> dict[str, str]:
        """The settings that point a Sidegate process here."""

    @abstractmethod
    def adapter(self):
        """A real adapter that is pointed here."""

    @abstractmethod
    def dm(self, person) -> Place: ...

    @abstractmethod
    def group(self, number=1) -> Place:
        """A shared place in which the bot may open threads."""

    @abstractmethod
    async def say(self, person, place, text, *, mention=False, reply_to=None, files=()) -> str:
        """Send a message, also while the bot is away. `files` are (name, bytes). Returns its id."""

    @abstractmethod
    async def command(self, person, place, name, argument=""):
        """Give a command the platform's own way."""

    @abstractmethod
    async def press(self, person, message: Seen, label, *, forged_id=None):
        """Press the first button whose label holds `label`."""

    @abstractmethod
    async def delete_thread(self, place): ...
