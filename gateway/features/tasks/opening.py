"""`/task`: stores the task at once. Its worktree is made next, then its thread, and then it is set up."""

import re
import secrets
from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Place, PlatformError
from core.engine import transcript
from core.git.starts import OWN_BRANCHES, Wanted
from core.store.conversations import Actor, Conversation, Input, Origin
from core.store.database import Store
from core.store.events import Told
from core.store.tasks import Task
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import content, prompts
from gateway.chat.declare import Command, on_due
from gateway.chat.parse import pick
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import task_states, threads, usable
from gateway.conversation.talk import TITLE_CHARACTERS, Talk, subject
from gateway.conversation.task_states import WorktreeWork
from gateway.conversation.threads import ThreadOpener
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.features.tasks import wording
from gateway.features.tasks.setup import TaskSetup
from gateway.people.policy import RightsPolicy, task_of
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

OPEN_TASK_THREAD = WorkKind("open_task_thread", WorktreeWork)
TASK_ADDED = "task added"
MAX_OPEN = 30
_DISCUSSED_ENTRIES = 60
_DISCUSSED_CHARACTERS = 4000
_NAME_CHARACTERS = 32
_OPTION = re.compile(r"\s*(in|from|on)[:：](\S{1,500})(?:\s+|$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskOrder:
    """A task that someone asks for, by `/task` or through their agent."""

    source: Conversation
    place: Place
    actor: Actor
    title: str
    origin: Origin
    key: str
    workspace: str = ""
    """This is a name as it was typed. Without one, the task has its source's workspace."""
    wanted: Wanted


@dataclass(frozen=True)
class TaskOpening:
    store: Store
    outbox: Outbox
    policy: RightsPolicy
    talk: Talk
    opener: ThreadOpener
    setup: TaskSetup

    @Command("task", "task", group="everyday", position=1, prose=True, quotes=True)
    def command(self, request: ChatRequest, argument: str) -> None:
        tx, source = request.tx, self.talk.meant(request)
        options, words = _options(argument)
        discussed, asked = _discussion(tx, source)
        quote = content.quotable(request)
        if not (content.says_something(request, words) or discussed or quote):
            if options:
                raise Refusal("ready.no_words")
            return prompts.ask(request, "task", request.text("argument.task"))
        usable.check_workspace(self.policy, request, source)
        # The task would go on with that chat's files after its person has left there.
        root = places.where(tx, tx.conversations.lineage(source)[-1])
        if not root.private and root.root != request.place.root:
            raise Refusal("readers.task_elsewhere")
        order = TaskOrder(
            source=source,
            place=request.place,
            actor=request.actor,
            title=subject(request, words) or asked or (quote.text if quote else ""),
            origin=replace(request.origin, question=argument),
            key=request.act.key,
            workspace=options.get("in", ""),
            wanted=wanted_by(options.get("from", ""), options.get("on", "")),
        )
        conversation = self.add(tx, order)
        if discussed:
            tx.conversations.take_in(conversation.id, source)
            tx.inputs.add(_note(content.as_input(request, conversation, "", None), discussed))
        typed = words or ("Do what was discussed." if discussed else "")
        tx.inputs.add(content.as_input(request, conversation, typed, quote))

    def add(self, tx: Tx, order: TaskOrder) -> Conversation:
        """Adds a task, and returns its conversation, to which the caller adds what is asked."""
        source, account, wanted = order.source, order.actor.account, order.wanted
        if tx.tasks.open_by(account) >= MAX_OPEN:
            raise Refusal("task.too_many", limit=MAX_OPEN)
        if wanted.goes_on and not (
            order.actor.owner or wanted.is_pull or wanted.ref.startswith(OWN_BRANCHES)
        ):
            raise Refusal("ready.owners_branch")  # It would be pushed to with the operator's rights.
        title, workspace = texts.shorten(order.title, TITLE_CHARACTERS), self._workspace(tx, order)
        words = "-".join(re.findall(r"[^\W_]+", title.lower()))[:_NAME_CHARACTERS].strip("-")
        name = f"{words or 'task'}-{secrets.token_hex(3)}"
        repository = str(self.policy.workspaces.folder_of(tx, replace(source, workspace=workspace)))
        within = None if order.workspace or wanted.ref else task_of(tx, source)
        base = within.base if within else ""
        task = tx.tasks.add(
            Task(creator=account, repository=repository, name=name, branch=OWN_BRANCHES + name, base=base)
        )
        if within and within.from_fork:
            tx.tasks.change(task, from_fork=True)
        number = places.begin_behind(tx, order.place, account, title).id
        tx.conversations.change(
            number, task=task, home=source.home, workspace=workspace, model=source.model, agent=source.agent
        )
        work = WorktreeWork(
            task=task,
            origin=order.origin,
            report_to=order.place.key,
            key=order.key,
            start=str(self.policy.workspaces.worktree(within)) if within and within.has_worktree else "",
            wanted=wanted,
        )
        task_states.schedule_open(tx, work)
        tx.signal(TASK_ADDED)
        return tx.conversations[number]

    def _workspace(self, tx: Tx, order: TaskOrder) -> str:
        if not order.workspace:
            return order.source.workspace
        listed = self.policy.workspaces.usable_by(tx, order.actor)
        if not (name := pick(order.workspace, names := [*listed, "default"])):
            raise Refusal("workspace.unknown", names=", ".join(names))
        return name if name in listed else ""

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
        folder = wording.origin(language, task, conversation, work.began)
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
        self.setup.begin(tx, work)


def wanted_by(start: str, go_on: str) -> Wanted:
    if start and go_on:
        raise Refusal("ready.from_and_on")
    return Wanted(start or go_on, goes_on=bool(go_on))


def _options(argument: str) -> tuple[dict[str, str], str]:
    """Reads `in:`, `from:` and `on:`, which count only before the first other word."""
    options = {}
    while found := _OPTION.match(argument):
        options[found[1].lower()], argument = found[2], argument[found.end() :]
    return options, argument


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
