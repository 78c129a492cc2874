"""What the outbox holds. It is stored as JSON, so a field may be added but never renamed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from adapters.contract import Outgoing, Part, Place


@dataclass(frozen=True, slots=True, kw_only=True)
class Parcel:
    place: Place
    action: Literal["put", "remove", "close_thread"] = "put"
    """`put` sends the message, or edits the one that its slot already has."""
    message: Outgoing | None = None
    document: tuple[str, str] | None = None
    """A file's name and text."""
    posted_at: float = 0
    language: str = "en"
    recipient: str = ""
    """Who must get this some other way if the place refuses it."""
    ping: tuple[str, ...] | None = None
    """For a ping: the accounts to try next."""
    scrub: bool = False
    """Ends an erasure: once this is sent, nothing erased is still in transit."""

    @property
    def file(self) -> Path | None:
        """Relative to the spool."""
        return self.message.file if self.message else None


PARCEL = TypeAdapter(Parcel)


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    """Never stored. It is rendered only when its moment comes, so the newest text always wins."""

    place: Place
    slot: str
    about: str = ""
    draft: int = 0
    """Set if this is a draft or a sign of typing, which vanish by themselves; else it is a message."""
    render: Callable[[], Part | None]
    label: str = ""
    reply_to: str = ""
    quiet: bool = False
