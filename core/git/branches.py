"""A task's branch, seen against its base."""

from dataclasses import dataclass
from pathlib import Path

from core.git.remotes import Remotes
from core.host import landing
from core.host.snapshots.diffs import Patch
from core.store.conversations import Conversation
from core.store.task_cards import TaskCard
from core.store.tasks import Task
from core.store.transaction import Tx


@dataclass(frozen=True, slots=True)
class TaskBranch:
    task: Task
    card: TaskCard

    @classmethod
    def of(cls, tx: Tx, main: Conversation) -> "TaskBranch | None":
        """Returns a task's branch, or None outside a task and until its branch has been measured."""
        card = tx.task_cards.find(main.task) if main.task else None
        return cls(tx.tasks[card.task], card) if card and card.work.against else None

    async def patch(self, remotes: Remotes) -> Patch:
        """Returns what a merge would bring."""
        repository = remotes.repository(Path(self.task.repository))
        return await repository.call(landing.patch, self.task.branch, self.card.work.against)
