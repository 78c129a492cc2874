"""The hosts that commands were refused or allowed, and the ports of jobs that owners have published."""

from dataclasses import dataclass
from typing import Literal

from core.store.conversations import Actor
from core.store.table import Table


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkspaceHost:
    id: int = 0
    workspace: str
    """This is its folder. One in the data folder is given from there, so that it survives a move."""
    label: str
    """People know the workspace by this name."""
    host: str
    private: bool
    """The owner was told that it is private. Without this, it is reached only at a public address."""
    state: Literal["asked", "allowed", "declined"]
    card: int | None = None
    since: float


class WorkspaceHostTable(Table[WorkspaceHost]):
    name = "workspace_hosts"
    record = WorkspaceHost

    def allowed(self) -> list[WorkspaceHost]:
        return self._all("state = 'allowed' ORDER BY id")

    def of(self, workspace: str) -> list[WorkspaceHost]:
        return self._all("workspace = ? ORDER BY id", workspace)

    def on(self, card: int) -> list[WorkspaceHost]:
        return self._all("card = ? ORDER BY id", card)

    def named(self, workspace: str, host: str) -> WorkspaceHost | None:
        return self._one("workspace = ? AND host = ?", workspace, host)


@dataclass(frozen=True, slots=True, kw_only=True)
class HostCard:
    id: int = 0
    place: str
    """An owner at work is asked in this place. If it is empty, each owner is asked in private."""
    asker: str
    copies: tuple[tuple[str, str], ...] = ()
    """These are the place and the language of each message that shows it."""


class HostCardTable(Table[HostCard]):
    name = "host_cards"
    record = HostCard


@dataclass(frozen=True, slots=True, kw_only=True)
class HostWaiter:
    """This conversation's agent was refused the host, and is told what an owner decides."""

    host: int
    conversation: int
    actor: Actor
    language: str


class HostWaiterTable(Table[HostWaiter]):
    name = "host_waiters"
    key = "host"
    record = HostWaiter

    def of(self, host: int) -> list[HostWaiter]:
        return self._all("host = ?", host)


@dataclass(frozen=True, slots=True, kw_only=True)
class PublishedPort:
    id: int = 0
    job: int
    port: int
    local: int
    """This port on the gateway's loopback leads to the job's."""


class PublishedPortTable(Table[PublishedPort]):
    name = "published_ports"
    record = PublishedPort

    def every(self) -> list[PublishedPort]:
        return self._all("1 ORDER BY id")

    def of(self, job: int) -> list[PublishedPort]:
        return self._all("job = ? ORDER BY id", job)
