"""`/close` in a task, and the deletion of its thread. The branch stays."""

from dataclasses import dataclass

from adapters.contract import Act, Button, Place
from core.engine.engine import Engine
from core.host.repositories.tasks import TaskState
from core.host.snapshots.leftovers import fingerprint
from core.store.conversations import Origin
from core.store.places import About
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import WorkspaceId
from gateway.chat.declare import OnButton, on_due
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import forks, hooks, task_states, usable
from gateway.conversation.task_states import WorktreeWork
from gateway.features.changes.running import RUN
from gateway.features.side.closing import SideClosing
from gateway.features.tasks.leftovers import named
from gateway.features.tasks.worktree import TaskWorktrees
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind


@dataclass(frozen=True, slots=True)
class CloseRequest:
    task: int
    act: Act
    discarding: str = ""
    """A button has asked to discard the work, as it was when it had this fingerprint."""


CHECK_TASK = WorkKind("check_task", CloseRequest)


@dataclass(frozen=True)
class TaskClosing:
    engine: Engine
    access: Access
    policy: RightsPolicy
    requests: ChatRequests
    sides: SideClosing
    worktrees: TaskWorktrees

    @hooks.on_close
    def close_command(self, request: ChatRequest) -> bool:
        """Begins to close the task here, and returns whether there is one."""
        tx = request.tx
        current = tx.conversations.find(tx.places[request.place.key].conversation)
        conversation = forks.answer_replied_to(request) or current
        if not (conversation and conversation.task):
            return False
        self.close(request, tx.tasks[conversation.task])
        return True

    def close(self, request: ChatRequest, task: Task) -> None:
        """Begins to close a task. It first looks for work that is not committed, and asks about that."""
        self.check(request, task)
        tx, asked = request.tx, CloseRequest(task.id, request.act)
        CHECK_TASK.schedule(tx, task.id, asked, conversation=tx.conversations.of_task(task.id)[-1].id)

    @on_due(CHECK_TASK)
    async def look_for_work(self, asked: CloseRequest, _: int) -> Finish:
        if not (task := await self.engine.store.run(lambda tx: tx.tasks.find(asked.task))):
            return None
        state, seen = await self._work_in(task)

        def finish(tx: Tx) -> None:
            if not (request := self.requests.of(tx, asked.act)):
                return None
            try:
                self.check(request, tx.tasks[task.id])
            except Refusal as refusal:  # A turn has begun meanwhile.
                return request.tell(refusal.key)
            if (state.uncommitted or state.stopped) and asked.discarding != seen:
                _ask(request, task, state, seen, again=bool(asked.discarding))
            else:
                self._close(request, task, discard=bool(asked.discarding))

        return finish

    async def _work_in(self, task: Task) -> tuple[TaskState, str]:
        """Returns the uncommitted work, and its fingerprint."""
        try:
            state = await self.worktrees.state(task)
            folder = self.engine.workspaces.open_with(WorkspaceId(self.policy.workspaces.worktree(task)), ())
            seen = await folder.call(fingerprint, state.uncommitted) if state.uncommitted else 0
        except ToolError:
            return TaskState(), ""  # Closing meets the same fault, keeps the folder, and says why.
        return state, f"discard{seen:08x}"

    @OnButton("endtask", int, int, "save|discard[0-9a-f]{0,8}")
    def pressed(self, request: ChatRequest, number: int, turns: int, how: str) -> None:
        """Closes a task as its button says.

        After a further turn it refuses, since the question no longer names all that would be lost.
        """
        here = [each for each in request.tx.conversations.of_task(number) if each.place == request.place.key]
        if not here or turns != _turns(request.tx, number):
            raise Refusal("refusal.stale")
        self.check(request, task := request.tx.tasks[number])
        if how == "save":
            return self._close(request, task, discard=False)
        CHECK_TASK.schedule(
            request.tx, number, CloseRequest(number, request.act, how), conversation=here[0].id
        )

    def check(self, request: ChatRequest, task: Task) -> None:
        if not (request.actor.owner or task.creator in request.person()):
            raise Refusal("refusal.not_yours")
        if task.state != "open":
            raise Refusal("task.not_open")
        by_hand = {each.conversation for each in RUN.pending(request.tx)}
        for each in request.tx.conversations.of_task(task.id):
            usable.check_rank(self.engine, request, each)
            if each.turn:
                raise Refusal("refusal.busy")
            if each.id in by_hand:
                raise Refusal("task.running")

    def _close(self, request: ChatRequest, task: Task, *, discard: bool) -> None:
        tx = request.tx
        if jobs := _jobs(tx, task):
            request.say("closing.jobs_ended", names=named(jobs))
        for each in tx.conversations.of_task(task.id):
            self.engine.stop(tx, each.id, by=request.actor)
            for question in tx.questions.open_in(each.id):
                self.engine.questions.close(tx, question, "withdrawn")
            self._close_sides(tx, each.id, request.language)
        work = WorktreeWork(task=task.id, origin=request.origin, report_to=request.place.key, discard=discard)
        task_states.schedule_close(tx, work)

    @hooks.on_thread_gone
    def thread_gone(self, tx: Tx, thread: Place) -> None:
        """Closes the task of a deleted thread.

        Nobody can be asked, so what is uncommitted is committed, and the chat hears where it is. An empty
        conversation in that chat takes the task over, so that a reply can open it again.
        """
        for each in tx.conversations.in_place(thread.key, "main"):
            if task := tx.tasks.find(each.task):
                creator = self.access.account(tx, task.creator)
                origin = Origin(language=self.access.language(creator, creator.heard_language))
                self._close_sides(tx, each.id, origin.language)
                self.engine.erase(tx, each)
                chat = places.remember(tx, thread.root).key
                if not tx.conversations.of_task(task.id):
                    heir = places.begin_behind(tx, thread.root, task.creator, task.name)
                    tx.conversations.change(
                        heir.id, task=task.id, home=each.home, workspace=each.workspace, agent=each.agent
                    )
                work = WorktreeWork(task=task.id, origin=origin, report_to=chat, thread_gone=True)
                task_states.schedule_close(tx, work)

    def _close_sides(self, tx: Tx, conversation: int, language: str) -> None:
        for side in tx.conversations.children(conversation, "side"):
            self.sides.close(tx, side, language, "side.closed")


def _ask(request: ChatRequest, task: Task, state: TaskState, seen: str, *, again: bool) -> None:
    button = f"endtask:{task.id}:{_turns(request.tx, task.id)}"
    save = Button(f"{button}:save", request.plain("button.commit_and_close"))
    discard = Button(f"{button}:{seen}", request.plain("button.discard_and_close"))
    jobs = _jobs(request.tx, task)
    paragraphs = (
        again and request.text("closing.changed"),
        state.uncommitted and request.text("task.uncommitted", files=named(state.uncommitted)),
        state.stopped and request.text("closing.stopped", operation=state.stopped),
        jobs and request.text("closing.jobs_ended", names=named(jobs)),
    )
    request.post(
        "\n\n".join(each for each in paragraphs if isinstance(each, str) and each),
        buttons=((discard,),) if state.stopped else ((save,), (discard,)),
        about=About("aside", request.tx.conversations.of_task(task.id)[0].id),
    )


def _jobs(tx: Tx, task: Task) -> list[str]:
    """Returns the descriptions of the task's running jobs, the subagents' too."""
    running = (
        (job, tx.conversations.lineage(tx.conversations[job.conversation])) for job in tx.jobs.running()
    )
    return [job.description for job, lineage in running if lineage[-1].task == task.id]


def _turns(tx: Tx, task: int) -> int:
    return sum(each.turns for each in tx.conversations.of_task(task))
