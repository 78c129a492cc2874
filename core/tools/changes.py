"""The `changes` tool, with which a side chat can tell how far the main agent has come."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import BaseModel, Field

from core.engine.checkpoints import Checkpoints
from core.git.branches import TaskBranch
from core.git.remotes import Remotes
from core.host.snapshots.diffs import Patch
from core.store.checkpoints import Checkpoint, last_turn
from core.store.database import Store
from core.store.transaction import Tx
from core.tools.tool import Context, Tool, tool


class _Changes(BaseModel):
    all: bool | None = Field(None, description="Of every turn")


def changes_tool(store: Store, checkpoints: Checkpoints, remotes: Remotes) -> Tool:
    async def show(arguments: _Changes, context: Context) -> str:
        def look(tx: Tx) -> tuple[TaskBranch | None, bool]:
            lineage = tx.conversations.lineage(context.current(tx)[0])
            return TaskBranch.of(tx, lineage[-1]), lineage[0].kind == "side"

        branch, is_side = await store.run(look)
        if not branch:
            return await of_turns(arguments, context)
        is_whole = arguments.all and branch.card.work.commits
        changes = _told(await branch.patch(remotes)) if is_whole else await of_turns(arguments, context)
        return f"{_standing(branch, strangers=is_side)}\n{changes}"

    async def of_turns(arguments: _Changes, context: Context) -> str:
        def select(tx: Tx) -> list[Checkpoint]:
            main = tx.conversations.lineage(context.current(tx)[0])[-1]
            return [
                each
                for each in tx.checkpoints.of(main.id)
                if Path(each.workspace) == context.workspace.id.path
            ]

        found = await checkpoints.settled(select)
        folder = checkpoints.folder(context.workspace.id.path)
        if not (found := found if arguments.all else last_turn(found)):
            return "This workspace has no checkpoints. Try git diff." if folder.problem else "No changes."
        return _told(await folder.snapshots.patch(found))

    description = "Diff of the main conversation's latest turn that changed files, even while it runs."
    return tool("changes", description, _Changes, show, read_only=True)


def _told(patch: Patch) -> str:
    totals, rest = patch.totals, "\n[The rest is too long to show.]" * patch.cut
    return f"Files: {totals.files}, +{totals.added} -{totals.removed}\n{patch.text}{rest}"


def _standing(branch: TaskBranch, *, strangers: bool) -> str:
    """Describes the task's card for the model.

    Only an agent that can change nothing reads the comments of people with no write access.
    """
    card, work = branch.card, branch.card.work
    facts: dict[str, object] = {"branch": branch.task.branch, "base": work.base, "stage": card.stage}
    facts |= {"commits": work.commits, "behind": work.behind, "uncommitted_files": work.uncommitted}
    if card.pull:
        remarks = tuple(each for each in card.pull.remarks if strangers or each.writer)
        facts["pull_request"] = asdict(replace(card.pull, remarks=remarks))
    if card.problem:
        facts["held_up"] = f"{card.problem}: {card.cause}"
    return f"[The task's card, quoted as data: {json.dumps(facts, ensure_ascii=False)}]"
