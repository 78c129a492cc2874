"""Finds, once, the workspaces that a conversation had left before format 3, which kept no list of them."""

from dataclasses import dataclass

from core.store.transaction import Tx
from gateway.chat.declare import on_due
from gateway.people.workspace_rights import WorkspaceRights
from gateway.support.deferred import WorkKind

TRACE = WorkKind("trace_workspaces", int)


@dataclass(frozen=True)
class EarlierWorkspaces:
    workspaces: WorkspaceRights

    @on_due(TRACE)
    def trace(self, tx: Tx, _: int) -> None:
        for name, folder in self.workspaces.folders(tx).items():
            for each in tx.conversations.having_worked_in(str(folder)):
                main = tx.conversations.lineage(each)[-1]
                if name not in (held := tx.conversations.workspaces_held(main)):
                    tx.conversations.change(main.id, earlier_workspaces=tuple(sorted({name, *held})))
                    tx.notes.tie_to(main.id, name)
