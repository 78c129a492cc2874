"""The `pr_reply` tool, with which any agent answers a reviewer."""

from pathlib import Path

from pydantic import BaseModel, Field

from core.forges.errors import ForgeError
from core.git.remotes import Remotes
from core.store.database import Store
from core.store.task_cards import PullState
from core.store.transaction import Tx
from core.support.secrets import Redactor
from core.tools.tool import Context, Tool, ToolError, tool
from gateway.features.pulls.writing import without_mentions
from gateway.people.policy import task_of


class _Reply(BaseModel):
    text: str = Field(min_length=1, max_length=10_000)
    comment_id: str | None = Field(
        None, description="The comment that this answers", coerce_numbers_to_str=True
    )


def reply_tool(store: Store, remotes: Remotes, redact: Redactor) -> Tool:
    async def reply(arguments: _Reply, context: Context) -> str:
        def find(tx: Tx) -> tuple[Path, PullState]:
            task = task_of(tx, context.current(tx)[0])
            card = tx.task_cards.find(task.id) if task else None
            if not (task and card and card.pull and card.pull.state == "open"):
                raise ToolError("this task has no open pull request. Answer in the chat.")
            return Path(task.repository), card.pull

        path, pull = await store.run(find)
        if not ((remote := await remotes.of(path)) and remote.forge and remote.repo == pull.repo):
            raise ToolError("the pull request's forge is not set up. Answer in the chat.")
        try:
            comments = await remote.forge.comments(pull.repo, pull.number) if arguments.comment_id else []
            to = next((each for each in comments if each.id == arguments.comment_id), None)
            if arguments.comment_id and not to:
                raise ToolError("the pull request has no comment of that id. Leave comment_id out.")
            text = without_mentions(redact(arguments.text))
            key = f"{context.conversation}:{context.turn}:{context.call}"
            await remote.forge.reply(pull.repo, pull.number, text, key=key, to=to)
        except ForgeError as error:
            raise ToolError(f"the forge did not take the reply: {error}.") from None
        return "Posted."

    return tool(
        "pr_reply",
        "Answer a reviewer on this task's open pull request. All who can see the repository can read it.",
        _Reply,
        reply,
        repeatable=True,
        changes_files=False,
        main_only=True,
        for_outside_agents=True,
        tasks_only=True,
    )
