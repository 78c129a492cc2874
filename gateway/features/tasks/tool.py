"""The `tasks` tool, with which an agent starts, lists and reads the tasks of the person whose turn it is."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from core.engine import transcript
from core.engine.engine import Engine
from core.store.conversations import Conversation, Input, Origin, Turn
from core.store.events import Told
from core.store.transaction import Tx
from core.support.secrets import Redactor
from core.tools.tool import Context, Tool, ToolError, tool
from gateway import texts
from gateway.chat.request import Refusal
from gateway.features.tasks.opening import TaskOpening, TaskOrder, wanted_by
from gateway.people.access import Access
from gateway.people.members import Memberships
from gateway.people.readers import Readers, Viewer
from gateway.support import places

_DESCRIPTION = "Start a task in a thread and branch of its own, list the user's, or read one's latest steps."
_READ_ENTRIES = 30
_READ_CHARACTERS = 1500


class _Arguments(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    action: Literal["start", "list", "read"]
    prompt: str | None = Field(None, max_length=20_000, description="A title line, then all it must know")
    workspace: str | None = Field(None, max_length=100)
    start_from: str | None = Field(None, max_length=500, description="A branch or #PR")
    go_on_with: str | None = Field(None, max_length=500)
    id: int | None = None


@dataclass(frozen=True)
class TasksTool:
    engine: Engine
    access: Access
    readers: Readers
    opening: TaskOpening
    redact: Redactor

    def declared(self) -> Tool:
        async def run(arguments: _Arguments, context: Context) -> str:
            act = {"start": self._start, "list": self._list, "read": self._read}[arguments.action]
            try:
                return await self.engine.store.run(lambda tx: act(tx, arguments, context))
            except Refusal as refusal:
                raise ToolError(texts.plain("en", refusal.key, **refusal.values)) from None

        return tool(
            "tasks",
            _DESCRIPTION,
            _Arguments,
            run,
            repeatable=True,
            changes_files=False,
            main_only=True,
            for_outside_agents=True,
        )

    def _start(self, tx: Tx, arguments: _Arguments, context: Context) -> str:
        source, turn = context.current(tx)
        if source.task:  # Tasks could otherwise multiply with nobody asking.
            raise ToolError("a task can't start tasks. Do the work here, or tell the user.")
        if not (prompt := self.redact(arguments.prompt or "")):
            raise ToolError("start needs a prompt.")
        key, origin = f"{source.id}:{context.call}", Origin(language=turn.origin.language)
        earlier = tx.conversations.created_by(turn.actor.account, "main")
        if not (started := next((each for each in earlier if each.started_by == key), None)):
            order = TaskOrder(
                source=source,
                place=places.where(tx, source),
                actor=turn.actor,
                title=prompt.splitlines()[0],
                origin=Origin(language=origin.language, question=prompt),
                key=key,
                workspace=arguments.workspace or "",
                wanted=wanted_by(arguments.start_from or "", arguments.go_on_with or ""),
            )
            started = self.opening.add(tx, order)
            tx.conversations.change(started.id, started_by=key)
            tx.conversations.take_in(started.id, source)
            tx.inputs.add(Input(conversation=started.id, told=Told(prompt), actor=turn.actor, origin=origin))
        return f"Task {started.id} is starting. It reports to the user, so don't wait for it."

    def _list(self, tx: Tx, _: _Arguments, context: Context) -> str:
        here, turn = context.current(tx)
        own = self._own(tx, turn)
        lines = [self._headline(tx, each) for each in own if self._may_read(tx, here, turn, each)]
        if elsewhere := len(own) - len(lines):
            lines.append(f"Open tasks that can't be shown here: {elsewhere}. The user sees them with /tasks.")
        return "\n".join(lines) or "The user has no open task."

    def _read(self, tx: Tx, arguments: _Arguments, context: Context) -> str:
        here, turn = context.current(tx)
        found = next((each for each in self._own(tx, turn) if each.id == arguments.id), None)
        if not (found and self._may_read(tx, here, turn, found)):
            raise ToolError("the user has no open task with that id here. Use list.")
        steps = transcript.of_entries(tx.log.latest(found.id, 0, _READ_ENTRIES), _READ_CHARACTERS)
        return f"{self._headline(tx, found)}\n{steps}"

    def _own(self, tx: Tx, turn: Turn) -> list[Conversation]:
        person = {turn.actor.account, *(each.id for each in self.access.person(tx, turn.actor.account))}
        return [
            each for task in tx.tasks.unclosed_of(person) for each in tx.conversations.of_task(task.id)[:1]
        ]

    def _may_read(self, tx: Tx, here: Conversation, turn: Turn, task: Conversation) -> bool:
        """Whether this turn may read the task's conversation.

        A tool can't ask who is in a chat, so it stays in its own. What it shows joins this history.
        """
        place, theirs = places.where(tx, here), places.where(tx, task)
        if places.chat_of(place) != places.chat_of(theirs):
            return False
        if self.readers.refusal(tx, Viewer(turn.actor, place, Memberships()), task):
            return False
        if place.private:
            tx.conversations.take_in(here.id, task)
        # In a shared place, taking a further workspace in would bar the others from this conversation.
        return place.private or tx.conversations.workspaces_held(task) <= tx.conversations.workspaces_held(
            here
        )

    def _headline(self, tx: Tx, conversation: Conversation) -> str:
        task = tx.tasks[conversation.task]
        state = "at work" if self.engine.at_work(tx, conversation) else "idle"
        if questions := tx.questions.open_in(conversation.id):
            state = f"waits for an answer to #{questions[0].id}"
        branch = f", branch {task.branch}" if task.has_worktree else ""
        shown = state if task.state == "open" else task.state
        return f"Task {conversation.id} ({conversation.title}): {shown}{branch}"
