"""`/close` in a task, and the deletion of its thread. The branch always stays."""

from dataclasses import dataclass
from pathlib import Path

from adapters.contract import Act, Button, Place
from core.engine.engine import Engine
from core.git import worktrees
from core.host.errors import GitError
from core.store.conversations import Origin
from core.store.places import About
from core.store.tasks import Task
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import OnButton, on_due
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.features import ranks, usable
from gateway.features.changes.runs import RUN
from gateway.features.side import forks
from gateway.features.side.closing import SideClosing
from gateway.features.usable import WorktreeWork
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

_NAMED_FILES = 5


@dataclass(frozen=True, slots=True)
class CloseRequest:
    task: int
    act: Act


CHECK_TASK = WorkKind("check_task", CloseRequest)


@dataclass(frozen=True)
class TaskClosing:
    engine: Engine
    access: Access
    policy: RightsPolicy
    requests: ChatRequests
    sides: SideClosing

    def close_command(self, request: ChatRequest) -> bool:
        """Returns whether there is a task here to close."""
        tx = request.tx
        current = tx.conversations.find(tx.places[request.place.key].conversation)
        conversation = forks.answer_replied_to(request) or current
        if not (conversation and conversation.task):
            return False
        self._check(request, task := tx.tasks[conversation.task])
        CHECK_TASK.schedule(tx, task.id, CloseRequest(task.id, request.act), conversation=conversation.id)
        return True

    @on_due(CHECK_TASK)
    async def look_for_work(self, asked: CloseRequest, _: int) -> Finish:
        if not (task := await self.engine.store.run(lambda tx: tx.tasks.find(asked.task))):
            return None
        try:
            files = await worktrees.uncommitted(Path(task.repository), self.policy.worktree(task))
        except GitError:
            files = []  # Closing meets the same fault, keeps the worktree, and says why.

        def finish(tx: Tx) -> None:
            if not (request := self.requests.of(tx, asked.act)):
                return None
            try:
                self._check(request, tx.tasks[task.id])
            except Refusal as refusal:  # A turn has begun meanwhile.
                return request.tell(refusal.key)
            if files:
                _ask(request, task, files)
            else:
                self._close(request, task, discard=False)

        return finish

    @OnButton("endtask", int, int, "save|discard")
    def pressed(self, request: ChatRequest, number: int, turns: int, how: str) -> None:
        """After a further turn the question no longer names all that would be lost."""
        here = [each for each in request.tx.conversations.of_task(number) if each.place == request.place.key]
        if not here or turns != _turns(request.tx, number):
            raise Refusal("refusal.stale")
        self._check(request, task := request.tx.tasks[number])
        self._close(request, task, discard=how == "discard")

    def _check(self, request: ChatRequest, task: Task) -> None:
        if not (request.actor.owner or task.creator in request.person()):
            raise Refusal("refusal.not_yours")
        if task.state != "open":
            raise Refusal("task.not_open")
        by_hand = {each.conversation for each in RUN.pending(request.tx)}
        for each in request.tx.conversations.of_task(task.id):
            ranks.check(self.engine, request, each)
            if each.turn:
                raise Refusal("refusal.busy")
            if each.id in by_hand:
                raise Refusal("task.running")

    def _close(self, request: ChatRequest, task: Task, *, discard: bool) -> None:
        tx = request.tx
        for each in tx.conversations.of_task(task.id):
            self.engine.stop(tx, each.id, by=request.actor)
            for question in tx.questions.open_in(each.id):
                self.engine.questions.close(tx, question, "withdrawn")
            self._close_sides(tx, each.id, request.language)
        work = WorktreeWork(task=task.id, origin=request.origin, report_to=request.place.key, discard=discard)
        usable.change(tx, "closing", work)

    def thread_gone(self, tx: Tx, thread: Place) -> None:
        """Nobody can be asked, so what is uncommitted is committed, and the chat hears where it is."""
        for each in tx.conversations.in_place(thread.key, "main"):
            if task := tx.tasks.find(each.task):
                creator = self.access.account(tx, task.creator)
                origin = Origin(language=self.access.language(creator, creator.heard_language))
                self._close_sides(tx, each.id, origin.language)
                self.engine.erase(tx, each)
                chat = places.remember(tx, thread.root).key
                usable.change(tx, "closing", WorktreeWork(task=task.id, origin=origin, report_to=chat))

    def _close_sides(self, tx: Tx, conversation: int, language: str) -> None:
        for side in tx.conversations.children(conversation, "side"):
            self.sides.close(tx, side, language, "side.closed")


def _ask(request: ChatRequest, task: Task, files: list[str]) -> None:
    named = ", ".join(texts.shorten(each, 60) for each in files[:_NAMED_FILES])
    more = f" (+{len(files) - _NAMED_FILES})" if files[_NAMED_FILES:] else ""
    button = f"endtask:{task.id}:{_turns(request.tx, task.id)}"
    save = Button(f"{button}:save", request.plain("button.commit_and_close"))
    discard = Button(f"{button}:discard", request.plain("button.discard_and_close"))
    request.post(
        request.text("task.uncommitted", files=named + more),
        buttons=((save,), (discard,)),
        about=About("aside", request.tx.conversations.of_task(task.id)[0].id),
    )


def _turns(tx: Tx, task: int) -> int:
    return sum(each.turns for each in tx.conversations.of_task(task))
