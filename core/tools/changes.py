"""The `changes` tool, with which a side chat can tell how far the main agent has come."""

from pathlib import Path

from pydantic import BaseModel, Field

from core.engine.checkpoints import Checkpoints
from core.store.checkpoints import Checkpoint, last_turn
from core.store.transaction import Tx
from core.tools.tool import Context, Tool, tool


class _Changes(BaseModel):
    all: bool | None = Field(None, description="Of every turn")


def changes_tool(checkpoints: Checkpoints) -> Tool:
    async def show(arguments: _Changes, context: Context) -> str:
        def select(tx: Tx) -> list[Checkpoint]:
            main = tx.conversations.lineage(context.current(tx)[0])[-1]
            return [
                each for each in tx.checkpoints.of(main.id) if Path(each.workspace) == context.workspace.path
            ]

        found = await checkpoints.settled(select)
        folder = checkpoints.folder(context.workspace.path)
        if not (found := found if arguments.all else last_turn(found)):
            return "This workspace has no checkpoints. Try git diff." if folder.problem else "No changes."
        patch = await folder.snapshots.patch(found)
        totals, rest = patch.totals, "\n[The rest is too long to show.]" * patch.cut
        return f"Files: {totals.files}, +{totals.added} -{totals.removed}\n{patch.text}{rest}"

    description = "Diff of the main conversation's latest turn that changed files, even while it runs."
    return tool("changes", description, _Changes, show, read_only=True)
