"""Which conversation changed a workspace between which two snapshots. The snapshots are git trees."""

from dataclasses import dataclass
from typing import Literal

from core.store.table import Table

Source = Literal["own", "shared", "background"]
"""The conversation worked alone, or beside another, or only a job of its was running between turns."""


@dataclass(frozen=True, slots=True)
class Claim:
    """The files that calls plainly write."""

    paths: tuple[str, ...] = ()
    complete: bool = False
    """They write no others, and take next to no time."""

    def __or__(self, other: "Claim") -> "Claim":
        return Claim(tuple(sorted({*self.paths, *other.paths})), self.complete and other.complete)


NO_CLAIM = Claim()


@dataclass(frozen=True, slots=True, kw_only=True)
class Checkpoint:
    id: int = 0
    conversation: int
    """This is a main conversation, also when one of its subagents made the change."""
    turn: int
    """Changes between turns count for the next one. Restoring files counts for none, which is 0."""
    position: int
    """The conversation's log ended here when this began."""
    workspace: str
    source: Source
    old_tree: str
    new_tree: str = ""
    """This is empty while the checkpoint is open."""
    opened_at: float
    undone: bool = False
    claim: Claim = NO_CLAIM


class CheckpointTable(Table[Checkpoint]):
    name = "checkpoints"
    record = Checkpoint

    def of(self, conversation: int) -> list[Checkpoint]:
        return self._all("conversation = ? ORDER BY id", conversation)

    def of_turn(self, conversation: int, turn: int) -> list[Checkpoint]:
        """Returns the turn's own, and those that are open and so may yet be."""
        return self._all("conversation = ? AND (turn = ? OR new_tree = '') ORDER BY id", conversation, turn)

    def in_workspace(self, workspace: str) -> list[Checkpoint]:
        return self._all("workspace = ? ORDER BY id", workspace)

    def latest_in(self, workspace: str) -> Checkpoint | None:
        return self._one("workspace = ? ORDER BY id DESC", workspace)

    def open_in(self, workspace: str) -> list[Checkpoint]:
        return self._all("workspace = ? AND new_tree = '' ORDER BY id", workspace)

    def all_open(self) -> list[Checkpoint]:
        return self._all("new_tree = ''")

    def undo_since(self, conversation: int, position: int) -> list[Checkpoint]:
        """Marks and returns those that began at or after this position, and were not undone before."""
        found = self._all(
            "conversation = ? AND position >= ? AND turn AND NOT undone ORDER BY id", conversation, position
        )
        for each in found:
            self.change(each.id, undone=True)
        return found

    def keep_latest(self, workspace: str, count: int) -> None:
        closed = "SELECT id FROM checkpoints WHERE workspace = ? AND new_tree != '' ORDER BY id DESC"
        self._delete(f"id IN ({closed} LIMIT -1 OFFSET ?)", workspace, count)

    def drop_all(self, workspace: str) -> None:
        self._delete("workspace = ?", workspace)

    def note_user(self, conversation: int, workspace: str) -> None:
        insert = "INSERT OR IGNORE INTO checkpoint_users (conversation, workspace) VALUES (?, ?)"
        self._db.execute(insert, (conversation, workspace))

    def note_unlooked(self, conversation: int, workspace: str, turn: int) -> None:
        """Notes that this turn may have changed bulky folders, so that a restart still looks at its end."""
        update = "UPDATE checkpoint_users SET unlooked = ? WHERE conversation = ? AND workspace = ?"
        self._db.execute(update, (turn, conversation, workspace))

    def unlooked(self) -> list[tuple[int, str, int]]:
        query = "SELECT conversation, workspace, unlooked FROM checkpoint_users WHERE unlooked"
        return list(self._db.execute(query))

    def first_warning(self, conversation: int, workspace: str) -> bool:
        """Notes a warning about this workspace, and returns True only for the conversation's first."""
        update = (
            "UPDATE checkpoint_users SET warned = 1 WHERE conversation = ? AND workspace = ? AND NOT warned"
        )
        return bool(self._db.execute(update, (conversation, workspace)).rowcount)

    def used_workspaces(self) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT workspace FROM checkpoint_users")}

    def users_of(self, workspace: str) -> list[int]:
        query = "SELECT conversation FROM checkpoint_users WHERE workspace = ?"
        return [number for (number,) in self._db.execute(query, (workspace,))]

    def request_sweep(self, workspace: str) -> None:
        self._db.execute("INSERT INTO checkpoint_sweeps (workspace) VALUES (?)", (workspace,))

    def due_sweeps(self) -> dict[str, int]:
        """Returns the number of the latest request for each workspace."""
        return dict(self._db.execute("SELECT workspace, max(id) FROM checkpoint_sweeps GROUP BY workspace"))

    def swept(self, workspace: str, request: int) -> None:
        self._db.execute(
            "DELETE FROM checkpoint_sweeps WHERE workspace = ? AND id <= ?", (workspace, request)
        )


def last_turn(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    latest = max((each.turn for each in checkpoints), default=0)
    return [each for each in checkpoints if each.turn == latest != 0]
