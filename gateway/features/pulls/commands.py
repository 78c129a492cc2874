"""`/pr`, `/merge` and the card's buttons. Each checks the person's rights, and stores an order."""

from dataclasses import dataclass, replace

from core.engine.engine import Engine
from core.store.conversations import Conversation, Input, Origin
from core.store.events import Told
from core.store.task_cards import TaskCard
from gateway.chat.declare import TAG, Command, OnButton, tag_of
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import usable
from gateway.conversation.talk import Talk
from gateway.features.changes.showing import Diffs
from gateway.features.pulls.card import Cards, can_delete, can_merge, conversation_of, is_at_work, merge_tag
from gateway.features.pulls.following import LOOK, ensure_card
from gateway.features.pulls.orders import Order, give
from gateway.features.pulls.rights import MergeRights
from gateway.features.tasks.closing import TaskClosing
from gateway.people.policy import RightsPolicy


@dataclass(frozen=True)
class PullCommands:
    engine: Engine
    policy: RightsPolicy
    talk: Talk
    cards: Cards
    rights: MergeRights
    diffs: Diffs
    closing: TaskClosing

    @Command("pr", group="work", position=1)
    def pr(self, request: ChatRequest, _: str) -> None:
        conversation, card = self._meant(request)
        if card.stage != "open":
            return self._open(request, conversation, card)
        request.tell("pulls.open_already")
        self.cards.draw(request.tx, card.task, move=True)
        LOOK.schedule(request.tx, card.task, card.task)

    @Command("merge", "merge", group="work", position=1)
    def merge(self, request: ChatRequest, argument: str) -> None:
        verb, *person = argument.split(maxsplit=1) or [""]
        if word(verb) in ("allow", "deny") and person:
            workspace = self.talk.main(request).workspace
            return self.rights.change(request, workspace, person[0], allow=word(verb) == "allow")
        if verb:
            raise Refusal("pulls.usage")
        self._merge(request, *self._meant(request))

    @OnButton("pull", int, "diff|update|open|close|delete|resume")
    def pressed(self, request: ChatRequest, number: int, action: str) -> None:
        conversation, card = self._pressed_in(request, number)
        task = request.tx.tasks[number]
        if action == "diff":
            self.diffs.order(request, conversation, every_turn=True)
        elif action == "open":
            self._open(request, conversation, card)
        elif action == "update":
            self._check_may_change(request, conversation)
            if is_at_work(request.tx, number):
                raise Refusal("refusal.busy")
            give(request.tx, Order(action="update", task=number, act=request.act))
            request.tell("pulls.updating")
        elif action == "resume":
            self._resume(request, conversation, card)
        elif action == "close":
            self.closing.close(request, task)
        else:
            self.closing.check(request, task)
            if not can_delete(card):
                raise Refusal("refusal.stale")
            if task.upstream and not self.rights.has(request.tx, request.account.id, conversation):
                raise Refusal("refusal.owners_only")  # The branch was there before the task.
            give(request.tx, Order(action="delete", task=number, act=request.act))

    @OnButton("merge", int, TAG)
    def merge_pressed(self, request: ChatRequest, number: int, tag: str) -> None:
        card = request.tx.task_cards.find(number)
        was_asked = bool(card and card.asked == tag)
        conversation, card = self._pressed_in(request, number, asked_in_private=was_asked)
        if merge_tag(card.work) != tag:
            raise Refusal("pull_problem.stale")
        self._merge(request, conversation, card)

    @OnButton("workflows", int, TAG)
    def allow_workflows(self, request: ChatRequest, number: int, digest: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        conversation, card = self._pressed_in(request, number, asked_in_private=True)
        if card.pushes.held != digest:
            raise Refusal("refusal.stale")
        tx, place = request.tx, conversation.place
        whose = conversation.creator if tx.places[place].private else ""
        tx.audit.note(
            request.actor, "push_allowed", conversation.workspace, card.cause, place=place, private_to=whose
        )
        pushes = replace(card.pushes, held="", allowed=digest)
        request.tx.task_cards.change(number, pushes=pushes, problem="", cause="")
        give(request.tx, Order(action="open", task=number, act=request.act))
        request.tell("pulls.pushing")

    @OnButton("remote", int, TAG)
    def accept_remote(self, request: ChatRequest, number: int, tag: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        _, card = self._pressed_in(request, number, asked_in_private=True)
        if not (address := card.work.offered) or tag_of(address) != tag:
            raise Refusal("refusal.stale")
        give(request.tx, Order(action="accept", task=number, act=request.act, shown=address))

    def _meant(self, request: ChatRequest) -> tuple[Conversation, TaskCard]:
        conversation = self.talk.main(request)
        self.talk.check(request, conversation)
        if not (conversation.task and (task := request.tx.tasks[conversation.task]).has_worktree):
            raise Refusal("pulls.no_task")
        ensure_card(request.tx, task, request.language)
        return conversation, request.tx.task_cards[task.id]

    def _pressed_in(
        self, request: ChatRequest, number: int, *, asked_in_private: bool = False
    ) -> tuple[Conversation, TaskCard]:
        """Returns the conversation and card of a pressed task, or refuses.

        An owner may also answer what they were asked in private, which shows them nothing more.
        """
        tx = request.tx
        conversation, card = conversation_of(tx, number), tx.task_cards.find(number)
        is_answer = asked_in_private and request.actor.owner and request.place.private
        if not (conversation and card and (is_answer or conversation.place == request.place.key)):
            raise Refusal("refusal.stale")
        if not is_answer:
            usable.check(self.policy, request, conversation)
        elif tx.tasks[number].state != "open":
            raise Refusal("task.not_open")
        return conversation, card

    def _check_may_change(self, request: ChatRequest, conversation: Conversation) -> None:
        """Refuses a person who may not run commands there, since these steps do what a command could."""
        if not self.policy.rights(request.tx, conversation, request.actor).has_any("bash"):
            raise Refusal("changes.no_rights")
        usable.check_rank(self.engine, request, conversation)

    def _resume(self, request: ChatRequest, conversation: Conversation, card: TaskCard) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not (card.following.waiting and card.stage == "open"):
            raise Refusal("refusal.stale")
        if is_at_work(request.tx, card.task):
            raise Refusal("refusal.busy")
        request.tx.task_cards.change(card.task, following=replace(card.following, waiting=()))
        told, origin = Told("\n".join(card.following.waiting)), Origin(language=card.language)
        given = Input(conversation=conversation.id, told=told, actor=request.actor, origin=origin)
        self.engine.inputs.send(request.tx, replace(given, mode="queue"))

    def _open(self, request: ChatRequest, conversation: Conversation, card: TaskCard) -> None:
        self._check_may_change(request, conversation)
        is_anothers = request.tx.tasks[card.task].upstream and not card.pull
        if is_anothers and not self.rights.has(request.tx, request.account.id, conversation):
            raise Refusal("pulls.not_your_branch")
        give(request.tx, Order(action="open", task=card.task, act=request.act))
        if card.work.way == "forge":  # Otherwise nothing is pushed, and the order says why.
            request.tell("pulls.pushing")

    def _merge(self, request: ChatRequest, conversation: Conversation, card: TaskCard) -> None:
        if card.stage == "merged":
            raise Refusal("pulls.merged_already")
        if not can_merge(card):
            if card.stage == "open":
                raise Refusal("pulls.not_pushed")
            raise Refusal("pulls.open_first" if card.work.commits else "pulls.nothing_committed")
        if not self.rights.has(request.tx, request.account.id, conversation):
            self._check_may_change(request, conversation)
            self.rights.ask_owners(request.tx, card, conversation, request.actor.name)
            return request.tell("pulls.owners_asked")
        commit, tag = card.work.head, merge_tag(card.work)
        give(request.tx, Order(action="merge", task=card.task, act=request.act, commit=commit, shown=tag))
        request.tell("pulls.merging")
