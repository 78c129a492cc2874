"""`/task`: stores the task at once. Its worktree is made next, then its thread, and then it begins."""

import re
import secrets
from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Place, PlatformError
from core.engine import transcript
from core.engine.inputs import Inputs
from core.store.conversations import Conversation, Input, Origin
from core.store.database import Store
from core.store.events import Told
from core.store.tasks import Task
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import content, prompts
from gateway.chat.declare import Command, on_due
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import task_states, threads, usable
from gateway.conversation.talk import TITLE_CHARACTERS, Talk, subject
from gateway.conversation.task_states import WorktreeWork
from gateway.conversation.threads import ThreadOpener
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.people.policy import RightsPolicy
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

OPEN_TASK_THREAD = WorkKind("open_task_thread", WorktreeWork)
TASK_ADDED = "task added"
MAX_OPEN = 30
_DISCUSSED_ENTRIES = 60
_DISCUSSED_CHARACTERS = 4000
_NAME_CHARACTERS = 32


@dataclass(frozen=True)
class TaskOpening:
    store: Store
    inputs: Inputs
    outbox: Outbox
    policy: RightsPolicy
    talk: Talk
    opener: ThreadOpener

    @Command("task", "task", group="everyday", position=1, prose=True, quotes=True)
    def command(self, request: ChatRequest, argument: str) -> None:
        tx, source = request.tx, self.talk.meant(request)
        discussed, asked = _discussion(tx, source)
        quote = content.quotable(request)
        if not (content.says_something(request, argument) or discussed or quote):
            return prompts.ask(request, "task", request.text("argument.task"))
        usable.check_workspace(self.policy, request, source)
        # The task would go on with that chat's files after its person has left there.
        root = places.where(tx, tx.conversations.lineage(source)[-1])
        if not root.private and root.root != request.place.root:
            raise Refusal("readers.task_elsewhere")
        if tx.tasks.open_by(request.account.id) >= MAX_OPEN:
            raise Refusal("task.too_many", limit=MAX_OPEN)
        title = subject(request, argument) or asked or (quote.text if quote else "")
        conversation, task = self._add(request, source, texts.shorten(title, TITLE_CHARACTERS))
        if discussed:
            tx.conversations.take_in(conversation.id, source)
            tx.inputs.add(_note(content.as_input(request, conversation, "", None), discussed))
        typed = argument or ("Do what was discussed." if discussed else "")
        tx.inputs.add(content.as_input(request, conversation, typed, quote))
        work = WorktreeWork(
            task=task,
            origin=replace(request.origin, question=argument),
            report_to=request.place.key,
            key=request.act.key,
            start=str(self.policy.rights(tx, source, request.actor).workspace),
        )
        task_states.schedule_open(tx, work)
        tx.signal(TASK_ADDED)

    def _add(self, request: ChatRequest, source: Conversation, title: str) -> tuple[Conversation, int]:
        tx, account = request.tx, request.account.id
        words = "-".join(re.findall(r"[^\W_]+", title.lower()))[:_NAME_CHARACTERS].strip("-")
        name = f"{words or 'task'}-{secrets.token_hex(3)}"
        repository = str(self.policy.workspaces.folder_of(tx, source))
        task = tx.tasks.add(
            Task(creator=account, repository=repository, name=name, branch=f"sidegate/{name}")
        )
        number = places.begin_behind(tx, request.place, account, title).id
        tx.conversations.change(
            number,
            task=task,
            home=source.home,
            workspace=source.workspace,
            model=source.model,
            agent=source.agent,
        )
        return tx.conversations[number], task

    @on_due(OPEN_TASK_THREAD)
    async def open_thread(self, work: WorktreeWork, attempts: int) -> Finish:
        def find(tx: Tx) -> list[tuple[Place, str]]:
            return [(places.where(tx, each), each.title) for each in tx.conversations.of_task(work.task)]

        if not (found := await self.store.run(find)):
            return None
        place, title = found[0]
        title = title or texts.plain(work.origin.language, "label.untitled")
        thread = await self.opener.open(place, title, work.key, work.origin.message, attempts=attempts)
        return partial(self._begin, work, thread)

    def _begin(self, work: WorktreeWork, thread: Place | PlatformError, tx: Tx) -> None:
        task, conversation, origin = tx.tasks[work.task], tx.conversations.of_task(work.task)[0], work.origin
        language, place = origin.language, places.where(tx, conversation)
        key = "task.on_branch" if task.has_worktree else "task.shares_folder"
        folder = texts.text(language, key, branch=task.branch)
        words = texts.block_quote(texts.shorten(origin.question, 1000))
        here, about = Payload(place=place, language=language), places.about(conversation)
        post = partial(self.outbox.post, tx, about=about)
        if isinstance(thread, Place):
            _move_to_thread(tx, conversation, thread)
            link = self.opener.link(conversation.title or texts.plain(language, "label.untitled"), thread)
            post(replace(here, place=thread), _joined(words, folder, texts.text(language, "task.in_thread")))
            started = texts.text(language, "task.opened_there", link=link)
            self.outbox.post(tx, here, started, interaction=origin.interaction)
        else:
            why, how = threads.why_none(language, thread), texts.text(language, "task.in_background")
            text = _joined(why, "" if origin.message else words, folder, how)
            post(here, text, reply_to=origin.message, interaction=origin.interaction)
        if task.has_worktree:
            for first in tx.inputs.of(conversation.id)[:1]:
                text = f"[You work in a git repository of your own, on the branch {task.branch}.]"
                tx.inputs.add(_note(first, text))
        tx.tasks.change(task.id, state="open")
        self.inputs.begin_next(tx, tx.conversations[conversation.id])


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _move_to_thread(tx: Tx, conversation: Conversation, thread: Place) -> None:
    early = tx.conversations.find(places.remember(tx, thread).conversation)
    if early and early.kind == "side":  # Someone wrote in the thread first, which made a fork.
        tx.conversations.change(early.id, reply_chain=True)
    tx.places.change(thread.key, conversation=conversation.id, side_of="", task_thread=True)
    tx.conversations.change(conversation.id, place=thread.key)
    for each in tx.inputs.of(conversation.id):
        tx.inputs.change(each.id, origin=threads.moved_to(conversation.id, each).origin)


def _discussion(tx: Tx, side: Conversation) -> tuple[str, str]:
    """Returns what was said in a side chat, and its last question. Its parent's history is left out."""
    if side.kind != "side" or not (entries := tx.log.latest(side.id, 0, _DISCUSSED_ENTRIES)):
        return "", ""
    told = [each.event for each in entries if isinstance(each.event, Told) and each.event.by_person]
    if not (said := transcript.of_entries(entries, _DISCUSSED_CHARACTERS)):
        return "", ""
    asked = told[-1].text[slice(*told[-1].typed)] if told else ""
    return f"[This task comes from a side chat, where this was discussed:]\n{said}", asked


def _note(beside: Input, text: str) -> Input:
    return replace(beside, id=0, told=Told(text), origin=Origin(), mode="note")
