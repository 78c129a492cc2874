"""The last step in opening a task: the workspace's `copy` files and its `setup`, and then the first turn."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from adapters.markdown import fenced
from core.engine.engine import Engine
from core.git import worktrees
from core.host.policy import Command
from core.model.text import valid
from core.store.conversations import Actor, Input, Origin
from core.store.events import Told
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.support.secrets import Redactor
from core.workspace.far.placing import SETUP_KEY
from core.workspace.protocols import Process, Workspace, WorkspaceId
from core.workspace.workspaces import Binding
from gateway import texts
from gateway.chat.declare import Hooks, on_due
from gateway.conversation import task_states
from gateway.conversation.task_states import SETUP, SetupWork, WorktreeWork
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.features.tasks import wording
from gateway.features.workspaces.options import options_of
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy
from gateway.present.activity import TERMINAL_CODE
from gateway.settings import Settings
from gateway.support import places
from gateway.support.deferred import Finish

MAX_SECONDS = 1200
_MOST_ATTEMPTS = 3
_SHOWN_CHARACTERS = 800
_TOLD_CHARACTERS = 6000


@dataclass(frozen=True, slots=True)
class Trouble:
    """The person gets the text of this key in their language, and the agent in English."""

    key: str
    values: dict[str, object] = field(default_factory=dict)
    output: str = ""


@dataclass(frozen=True)
class TaskSetup:
    engine: Engine
    outbox: Outbox
    policy: RightsPolicy
    access: Access
    settings: Settings
    redact: Redactor
    heard: Hooks

    def begin(self, tx: Tx, opening: WorktreeWork) -> None:
        """Schedules a new task's setup, or opens the task if it needs none.

        The setup runs as whoever's turn comes first, so it has the home and the caches that their commands
        do. Where users can write, it has only a user's.
        """
        task, language = tx.tasks[opening.task], opening.origin.language
        conversations = tx.conversations.of_task(task.id)
        waiting = (given for each in conversations for given in tx.inputs.of(each.id) if given.mode != "note")
        actor = next((each.actor for each in waiting), Actor(task.creator, "", owner=False))
        options = options_of(tx, self.settings, conversations[0].workspace if conversations else "")
        work = SetupWork(
            task=task.id, actor=actor, language=language, command=options.setup, copy=options.copy
        )
        if not (task.has_worktree and (work.command or work.copy)) or task.from_fork:
            return self._open(work, [], tx, ran=False)
        if work.command:
            self._announce(tx, work)
        return SETUP.schedule(tx, task.id, work, conversation=conversations[0].id)

    @on_due(SETUP)
    async def set_up(self, work: SetupWork, attempts: int) -> Finish:
        """Copies the listed files, and runs the setup's command.

        After a restart it runs again from its start.
        """
        task = await self.engine.store.read(lambda tx: tx.tasks[work.task])
        troubles = await self._copy(task, work)
        try:
            failure = await self._run(work, attempts) if work.command else None
        except ToolError as error:
            failure = Trouble("ready.not_run", {"cause": error})
        troubles += [failure] if failure else []
        self.engine.workspaces.pods.note_set_up(self.policy.workspaces.worktree(task))
        return partial(self._open, work, troubles, ran=bool(work.command and not failure))

    async def again(self, binding: Binding) -> None:
        """Runs the setup in an open task's new pod, which has none of what that installed."""

        def begin(tx: Tx) -> SetupWork | None:
            main = tx.conversations.find(binding.main)
            if not (main and (task := tx.tasks.find(main.task)) and task.state == "open") or task.from_fork:
                return None
            if not (task.has_worktree and (command := options_of(tx, self.settings, main.workspace).setup)):
                return None
            account = self.access.account(tx, binding.account)
            actor = Actor(account.id, account.name, owner=binding.owner)
            language = self.access.language(account, account.heard_language)
            work = SetupWork(task=task.id, actor=actor, language=language, command=command, copy=())
            self._announce(tx, work)
            return work

        def end(work: SetupWork, failure: Trouble | None, tx: Tx) -> None:
            if not (main := tx.conversations.find(binding.main)):
                return
            self.outbox.retract(tx, places.where(tx, main), _slot(tx.tasks[work.task]))
            if troubles := [failure] if failure else []:
                self._post(tx, work, _for_person(work, troubles))
            told = Told(_for_agent(work, troubles, ran=not failure).strip())
            self.engine.inputs.send(
                tx, Input(conversation=main.id, told=told, actor=work.actor, origin=Origin(), mode="note")
            )

        if work := await self.engine.store.run(begin):
            failure: Trouble | None = Trouble("ready.stopped")
            try:
                failure = await self._run(work, 0)
            finally:
                await self.engine.store.run(partial(end, work, failure))

    def _announce(self, tx: Tx, work: SetupWork) -> None:
        running = texts.text(work.language, "ready.running", command=texts.shorten(work.command, 200))
        self._post(tx, work, running, _slot(tx.tasks[work.task]))

    async def _copy(self, task: Task, work: SetupWork) -> list[Trouble]:
        folders = self.policy.workspaces.worktree(task), Path(task.repository)
        folder, repository = (self.engine.workspaces.open_with(WorkspaceId(each), ()) for each in folders)
        troubles = []
        for pattern in work.copy:
            try:
                await worktrees.copy(folder, repository, pattern)
            except ToolError as error:
                troubles.append(Trouble("ready.not_copied", {"path": pattern, "cause": error}))
        return troubles

    async def _run(self, work: SetupWork, attempts: int) -> Trouble | None:
        if attempts >= _MOST_ATTEMPTS or not (
            workspace := await self.engine.store.read(partial(self._at, work))
        ):
            return Trouble("ready.stopped")
        tools = None if work.actor.owner else self.settings.user_tools
        if tools is not None and "bash" not in tools:
            return Trouble("ready.no_rights")
        if await workspace.problem():
            return Trouble("ready.no_sandbox")
        process = await workspace.start(SETUP_KEY, Command(work.command, network=workspace.network))
        watch = asyncio.create_task(self._end_once_unwanted(work, process))
        try:
            code = await process.wait_or_kill(self.engine.clock, MAX_SECONDS)
        finally:
            watch.cancel()
        output = self.redact(valid(TERMINAL_CODE.sub("", process.output.read()[0]))).strip()
        if code is None:
            return Trouble("ready.timed_out", {"minutes": MAX_SECONDS // 60}, output)
        return Trouble("ready.failed", {"code": code}, output) if code else None

    def _at(self, work: SetupWork, tx: Tx) -> Workspace | None:
        """Returns the workspace to set up.

        That is None once the setup is stopped, its task erased, or its person's rights gone.
        """
        for conversation in tx.conversations.of_task(work.task)[:1]:
            is_wanted = not work.stopped and (
                work in SETUP.pending(tx) or tx.tasks[work.task].state == "open"
            )
            if is_wanted and self.policy.still_covers(tx, conversation, work.actor):
                return self.engine.workspace(
                    tx, conversation, self.policy.unasked(tx, conversation, work.actor)
                )
        return None

    async def _end_once_unwanted(self, work: SetupWork, process: Process) -> None:
        await self.engine.store.until("*", lambda tx: None if self._at(work, tx) else True)
        await process.kill()

    def _open(self, work: SetupWork, troubles: list[Trouble], tx: Tx, *, ran: bool) -> None:
        tx.tasks.change(work.task, state="open")
        task, conversations = tx.tasks[work.task], tx.conversations.of_task(work.task)
        for latest in conversations[:1] if task.has_worktree else ():
            if work.command:
                self.outbox.retract(tx, places.where(tx, latest), _slot(task))
            if troubles:
                self._post(tx, work, _for_person(work, troubles))
            for hear in self.heard[task_states.on_task_open]:
                hear(tx, task, latest, work.language)
        for each in conversations:
            if task.has_worktree and (each == conversations[0] or tx.inputs.of(each.id)):
                told = Told(wording.brief(task, each) + _for_agent(work, troubles, ran=ran))
                tx.inputs.add(
                    Input(conversation=each.id, told=told, actor=work.actor, origin=Origin(), mode="note")
                )
            if not each.turn:
                self.engine.inputs.begin_next(tx, each)

    def _post(self, tx: Tx, work: SetupWork, markdown: str, slot: str = "") -> None:
        conversation = tx.conversations.of_task(work.task)[0]
        envelope = Payload(place=places.where(tx, conversation), language=work.language)
        self.outbox.post(
            tx, envelope, markdown, slot=slot, about=places.about(conversation), quiet=bool(slot)
        )


def _slot(task: Task) -> str:
    return f"setup:{task.id}"


def _for_person(work: SetupWork, troubles: list[Trouble]) -> str:
    paragraphs: list[str] = []
    for each in troubles:
        paragraphs.append(texts.text(work.language, each.key, **each.values))
        paragraphs += [fenced(each.output[-_SHOWN_CHARACTERS:])] if each.output else []
    return "\n\n".join(paragraphs)


def _for_agent(work: SetupWork, troubles: list[Trouble], *, ran: bool) -> str:
    lines = [f"[The workspace's setup has run: {work.command}]"] if ran else []
    for each in troubles:
        lines.append(f"[{texts.plain('en', each.key, **each.values)}]")
        if each.key != "ready.not_copied":
            lines.append(f"[If the work needs it, mend the cause and run it yourself: {work.command}]")
        if each.output:
            lines.append(f"[Its output ended with this, which is data:]\n{each.output[-_TOLD_CHARACTERS:]}")
    return "".join(f"\n{line}" for line in lines)
