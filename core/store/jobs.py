"""Commands that run, or ran, in the background."""

from dataclasses import dataclass
from typing import Literal

from core.store.conversations import Actor, Origin
from core.store.table import Table


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    id: int = 0
    conversation: int
    actor: Actor
    origin: Origin
    description: str
    state: Literal["running", "finished", "killed", "lost"] = "running"
    exit_code: int | None = None
    output: str = ""
    """The output is stored once the job has ended."""
    command_key: str = ""
    """Its machine knows the command by this. A job from before format 3 has none."""
    began: bool = True
    """Its machine has said that it runs."""
    workspace: str = ""
    """Its conversation was in the workspace of this name when it began."""


class JobTable(Table[Job]):
    name = "jobs"
    record = Job

    def running(self) -> list[Job]:
        return self._all("state = 'running' ORDER BY id")

    def of(self, conversation: int) -> list[Job]:
        return self._all("conversation = ? ORDER BY id", conversation)

    def with_key(self, conversation: int, key: str) -> Job | None:
        return self._one("conversation = ? AND command_key = ?", conversation, key)

    def keep_latest(self, conversation: int, count: int) -> None:
        ended = "conversation = ? AND state != 'running'"
        older = f"SELECT id FROM jobs WHERE {ended} ORDER BY id DESC LIMIT -1 OFFSET ?"
        self._delete(f"id IN ({older})", conversation, count)
