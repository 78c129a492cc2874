"""Which conversations a person is shown, and how much of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

from core.engine.engine import Engine
from core.store.conversations import Actor, Conversation
from core.store.jobs import Job
from core.store.places import KnownPlace
from core.store.questions import ANY_OWNER, Question
from core.store.task_cards import TaskCard
from core.store.tasks import Task
from core.store.transaction import Tx
from gateway.chat.request import ChatRequest
from gateway.features.changes.running import RUN, RunOrder
from gateway.features.inbox.audience import may_show
from gateway.features.pulls.card import can_merge, conversation_of, merge_tag
from gateway.people.readers import fits

_LATELY_SECONDS = 12 * 3600
_LATELY_SHOWN = 20
_LATELY_SEARCHED = 200
_RECENT_EVENTS = 50
"""A shared conversation is a person's while any of its last so many events is of a turn of theirs."""


class WorkState(IntEnum):
    """The overview lists them in this order."""

    WAITING = 0
    WORKING = 1
    OTHERS = 2
    REVIEW = 3
    OPEN = 4
    CLOSED = 5
    CHAT = 6


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkView:
    """A conversation with its subagents, as it stands for one person."""

    conversation: Conversation
    place: KnownPlace
    actors: list[Actor]
    """These people have a turn, a job, a goal or a command of `/run` under way in it."""
    questions: list[Question]
    """These are open, whomever they ask."""
    waiting: list[Question]
    """These wait for this person."""
    jobs: list[Job]
    runs: list[RunOrder]
    active_at: float
    task: Task | None
    card: TaskCard | None
    to_merge: bool
    """The owners were asked to merge it, and this person is one."""
    own: bool
    at_home: bool
    """It is shown in its own shared chat, whose board has everyone's work."""
    readable: bool
    """The person may know what it says, and not only that it exists."""

    @property
    def state(self) -> WorkState:
        if self.waiting or self.to_merge:
            return WorkState.WAITING
        if self.actors or self.questions or (self.task and self.task.state in ("opening", "closing")):
            return WorkState.WORKING if self.own or self.at_home else WorkState.OTHERS
        if not self.task:
            return WorkState.CHAT
        if self.task.state == "closed":
            return WorkState.CLOSED
        in_review = self.card and (self.card.stage == "open" or _awaits_merge(self.card))
        return WorkState.REVIEW if in_review else WorkState.OPEN

    @property
    def since(self) -> float:
        return self.waiting[0].asked_at if self.waiting else self.active_at


class WorkFinder:
    def __init__(self, engine: Engine, request: ChatRequest) -> None:
        self._engine, self._request, self._tx = engine, request, request.tx
        self._person = {request.account.id, *request.person()}
        self._asked_as = self._person | ({ANY_OWNER} if request.actor.owner else set())
        self._runs = RUN.pending(self._tx)

    def listed(self) -> tuple[list[WorkView], int]:
        """Returns what may be shown here, and counts the person's own tasks that may not."""
        tx = self._tx
        under_way = tx.activity.under_way() | {each.conversation for each in self._runs}
        roots = {each.id: each for each in (_root(tx, number) for number in under_way)}
        views = [self._view(each) for each in roots.values()]
        owner = self._request.actor.owner
        shown = [each for each in views if self._known(each) and (each.own or each.at_home or owner)]
        elsewhere = sum(each.own and not self._fits_here(each) for each in views)
        shown.sort(key=lambda each: (each.since, each.conversation.id))
        shown += self._left_open({each.conversation.task for each in views})
        shown += islice(self._lately_done(set(roots)), _LATELY_SHOWN)
        return sorted(shown, key=lambda each: each.state), elsewhere

    def find(self, number: int) -> WorkView | None:
        """Returns a conversation's view, or None if it is missing or not for this person to know here."""
        conversation = self._tx.conversations.find(number)
        if not conversation or conversation.kind == "subagent":
            return None
        view = self._view(conversation)
        return view if self._known(view) else None

    def _lately_done(self, under_way: set[int]) -> Iterator[WorkView]:
        tx = self._tx
        for number in tx.activity.since(tx.now - _LATELY_SECONDS, self._person, _LATELY_SEARCHED):
            task = tx.tasks.find((conversation := tx.conversations[number]).task)
            if number in under_way or (task and task.state != "closed"):
                continue
            listed = self._took_part(number) or (task and not self._request.place.private)
            if listed and (view := self._view(conversation)).readable:
                yield view

    def _left_open(self, listed: set[int | None]) -> Iterator[WorkView]:
        """Yields the open tasks that are not listed yet.

        These hold a worktree and count against a limit, so they are listed however old they are.
        """
        tx, here = self._tx, self._request.place
        numbers = tx.activity.in_open_tasks(here.platform, here.chat, self._person)
        if self._request.actor.owner:
            tasks = tx.tasks.open_of([each.id for each in tx.accounts.everyone()])
            asked = (
                conversation_of(tx, each.id) for each in tasks if _awaits_merge(tx.task_cards.find(each.id))
            )
            numbers += [each.id for each in asked if each]
        for number in numbers:
            if (conversation := tx.conversations[number]).task not in listed:
                listed.add(conversation.task)
                if self._known(view := self._view(conversation)):
                    yield view

    def _took_part(self, conversation: int) -> bool:
        return bool(self._person & self._tx.activity.accounts_in(conversation, _RECENT_EVENTS))

    def _view(self, conversation: Conversation) -> WorkView:
        tx, request = self._tx, self._request
        family, place = list(_with_subagents(tx, conversation)), tx.places[conversation.place]
        runs = [each for each in self._runs if each.conversation == conversation.id]
        actors = [*self._engine.at_work(tx, conversation), *(each.actor for each in runs)]
        questions = [question for each in family for question in tx.questions.open_in(each.id)]
        waiting = [
            each
            for each in questions
            if each.asked in self._asked_as and may_show(request.readers, tx, request.viewer, each)
        ]
        task = tx.tasks.find(conversation.task)
        card = tx.task_cards.find(task.id) if task else None
        if place.private:
            own = conversation.creator in self._person
        else:
            involved = {each.account for each in actors} | {each.actor.account for each in questions}
            involved |= {each.asked for each in questions}
            if task:
                involved.add(task.creator)
            own = bool(self._person & involved) or self._took_part(conversation.id)
        # A user's private chat is for their own tasks, so no number that they guess makes a platform call.
        concerns = own or not request.place.private or (request.actor.owner and not place.secluded)
        readable = concerns and request.may_read(conversation)
        return WorkView(
            conversation=conversation,
            place=place,
            actors=actors,
            questions=questions,
            waiting=waiting,
            jobs=[job for each in family for job in tx.jobs.of(each.id) if job.state == "running"],
            runs=runs,
            active_at=max([conversation.active_at, *(each.ordered_at(tx) for each in runs)]),
            task=task,
            card=card,
            to_merge=bool(request.actor.owner and task and task.state == "open" and _awaits_merge(card)),
            own=own,
            at_home=readable and not request.place.private,
            readable=readable,
        )

    def _known(self, view: WorkView) -> bool:
        """Whether the person may know of this work here.

        Without reading it, an owner may stop any work, and anyone their own.
        """
        at_work = any(each.account in self._person for each in view.actors)
        return self._fits_here(view) and (view.readable or at_work or self._request.actor.owner)

    def _fits_here(self, view: WorkView) -> bool:
        return fits(view.place, self._request.place)


def _awaits_merge(card: TaskCard | None) -> bool:
    return bool(card and card.asked == merge_tag(card.work) and can_merge(card))


def _root(tx: Tx, number: int) -> Conversation:
    conversation = tx.conversations[number]
    while conversation.kind == "subagent":
        conversation = tx.conversations[conversation.parent]
    return conversation


def _with_subagents(tx: Tx, conversation: Conversation) -> Iterator[Conversation]:
    yield conversation
    for child in tx.conversations.children(conversation.id, "subagent"):
        yield from _with_subagents(tx, child)
