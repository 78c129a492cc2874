"""What a workspace and a running command are, wherever their machine is."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, ParamSpec, Protocol, TypeVar

from core.host.messages import Stamp
from core.host.operations import Operation
from core.host.policy import Command, Network
from core.host.transcript import Transcript
from core.support.clock import Clock
from core.support.errors import ToolError

P = ParamSpec("P")
R = TypeVar("R")

LOCAL = ""
"""This names the gateway's own machine."""

IN_STATE = Path("/~")
"""In the id of a workspace on another machine, this stands for the host's state folder."""

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Unreachable(ToolError):
    """The machine gave no answer. What was asked may have happened, and its commands may still run."""


class CommandLost(ToolError):
    """The machine answers, and has no outcome for the command, as after a reboot."""


@dataclass(frozen=True, slots=True)
class WorkspaceId:
    path: Path
    """This has no symlink in it. On another machine it is `//MACHINE/PATH`, which no resolved path of this
    one can be. So whatever stores or compares a workspace's path tells machines apart."""

    @classmethod
    def on(cls, machine: str, path: Path) -> "WorkspaceId":
        return cls(Path(f"//{machine}", *path.parts[1:]) if machine else path)

    @classmethod
    def of_task(cls, machine: str, name: str) -> "WorkspaceId":
        """Returns the id of a task's folder on another machine."""
        return cls.on(machine, IN_STATE / "workspaces/tasks" / name)

    @property
    def machine(self) -> str:
        return self.path.parts[1] if self.path.root == "//" else LOCAL


class Process(Protocol):
    """A command with a lease is followed again whenever its machine is back in reach."""

    @property
    def output(self) -> Transcript: ...

    @property
    def carried(self) -> bool:
        """Whether it is known to have ended with nothing in git to carry over."""

    async def wait(self) -> int:
        """Returns the exit code, or 128 plus the signal. Cancelling this leaves the command running."""

    async def wait_or_kill(self, clock: Clock, seconds: float) -> int | None:
        """Returns the exit code, or None if time ran out. Unlike `wait`, this never leaves it running."""

    async def kill(self) -> None:
        """Ends all of its processes. If its machine is out of reach, this returns, and they end later."""

    def release(self) -> None:
        """Ends it and erases its record. Call this once its outcome is stored, or no longer wanted."""

    def allow(self, network: Network) -> None:
        """Changes where it may connect from now on."""

    def on_refused(self, listener: Callable[[str, bool], None]) -> None:
        """Adds a listener for each refused `host:port`, past ones too, and whether it is private."""

    async def stdio(self, line_bytes: int) -> Streams:
        """Returns a program's standard output, which takes lines so long, and its input. Call it once."""

    async def connect(self, port: int) -> Streams:
        """Connects to a port on the command's loopback. If none listens there, the stream ends at once."""

    async def expose(self, port: int) -> int:
        """Returns a port on the command's loopback that leads to this one on the gateway's."""


class Workspace(Protocol):
    """It is bound to one actor's rights and one conversation, and costs nothing until it is used."""

    @property
    def id(self) -> WorkspaceId: ...

    @property
    def path(self) -> Path:
        """Returns the folder as its machine names it. Only `id` tells one workspace from another."""

    @property
    def network(self) -> Network:
        """Returns what its commands may reach without asking."""

    async def problem(self) -> str | None:
        """Says why no sandbox works on its machine. Commands then run bare, and so need approval."""

    async def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs an operation, in one round trip. Cancelling this ends the operation."""

    async def start(self, key: str, command: Command) -> Process:
        """Starts a command. The same key gives the same process, if the command has a lease."""

    async def attach(self, key: str) -> Process | None:
        """Rejoins a command, once the machine is in reach.

        None means that no such command has a record there.
        """

    async def watch(self, paths: Sequence[str]) -> None:
        """Has changes to these files announced, in place of those that were watched before."""

    def last_seen(self, path: str) -> Stamp | Literal["unknown"]:
        """Returns what is known of a file without a round trip."""
