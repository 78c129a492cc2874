"""What a conversation keeps about its outside agent. It is stored as JSON, so a field is never renamed."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class AgentOption:
    """The models or the modes that an agent offers."""

    id: str
    current: str
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentSession:
    id: str = ""
    """The agent knows the conversation by this id, in this `workspace` and in turns of this rank."""
    workspace: str = ""
    owner: bool = True
    heard: int = 0
    """The agent has been sent the log up to this position."""
    steers: bool = False
    """It takes messages in mid-turn."""
    options: Mapping[str, AgentOption] = field(default_factory=dict)
    """This and `chosen` have the keys `model` and `mode`."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    commands: tuple[str, ...] = ()
    context: tuple[int, int] = (0, 0)
    """It last reported that this many tokens were in its context, and that this many fit."""
