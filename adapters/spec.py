"""How a platform declares itself, in the `spec.py` of its folder. That file imports no platform library."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel

from adapters.contract import Adapter
from adapters.diagnosis import Finding

S = TypeVar("S", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Surroundings:
    proxy: str | None
    state: Path
    """The platform may keep files here, such as keys. The folder may not exist yet, and backups carry it."""


class SetupDialogue(Protocol):
    """The operator, during `sidegate setup`. An empty answer means that they give up."""

    def setting(self, name: str, question: str, *, secret: bool = False) -> Any:
        """Ask until the answer is a valid value for the setting, or is empty."""

    def text(self, question: str, *, secret: bool = False) -> str: ...


@dataclass(frozen=True, kw_only=True)
class PlatformSpec(Generic[S]):
    title: str
    """In lower case, this is the adapter's name, and begins the name of each of its settings."""
    settings: type[S]
    token: str
    """This setting turns the platform on."""
    guide: str
    """Setup prints these steps for getting a token."""
    build: Callable[[S, Surroundings], Adapter]
    check: Callable[[S, Surroundings], Awaitable[list[Finding]]]
    conflicts: Callable[[S], Iterable[tuple[str, str]]] = lambda _: ()
    """This gives each setting that doesn't fit the others, with what is wrong."""
    ask: Callable[[SetupDialogue, Surroundings], Mapping[str, Any] | None] | None = None
    """A platform that needs more than a token asks for its settings here."""
    libraries: tuple[str, ...] = ()
    """The warnings of these loggers reach the log, without their values."""
