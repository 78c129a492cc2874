"""The life of a question. Each change reads and writes in one transaction, so the first answer wins."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from core.engine.inputs import Inputs
from core.engine.ports import CallRef, Config, Policy, QuestionListener
from core.store.audit import Action
from core.store.conversations import Actor, Conversation, Input
from core.store.database import Store
from core.store.events import Told
from core.store.questions import ALLOW_HOST, ANY_OWNER, Answer, Approval, Item, Question
from core.store.transaction import Tx
from core.store.web import AllowedHost
from core.support.errors import ToolError

FindAddressee = Callable[[Tx, Conversation, Actor], Actor]
"""Given the turn's own person, this returns whom to ask, or raises `ToolError`."""

ALLOW, ALWAYS, DENY = "allow", "always", "deny"
_APPROVING: dict[tuple[str, ...], Action] = {
    (ALLOW,): "approved",
    (ALWAYS,): "approved_always",
    (ALLOW_HOST,): "host_allowed",
}


@dataclass(frozen=True)
class Questions:
    store: Store
    inputs: Inputs
    policy: Policy
    listener: QuestionListener
    config: Config

    async def ask(
        self,
        call: CallRef,
        items: tuple[Item, ...],
        wait: float | None,
        approval: Approval | None = None,
        *,
        to: FindAddressee | None = None,
    ) -> Question:
        """Asks a question, and returns it once it is closed or has stopped blocking.

        A repeated call finds its question.
        """
        asked = await self.store.run(
            lambda tx: tx.questions.of_call(call.call) or self.open(tx, call, items, approval, to)
        )

        def settled(tx: Tx) -> Question | None:
            call.current(tx)
            question = tx.questions[asked.id]
            if question.blocking and question.state == "open":
                if wait is None or tx.now < asked.asked_at + wait:
                    return None
                tx.questions.change(question.id, blocking=False)
            return tx.questions[asked.id]

        deadline, question = None if wait is None else asked.asked_at + wait, None
        while not question:
            look = self.store.clock.next_look(deadline)
            question = await self.store.until(f"question:{asked.id}", settled, look)
        return question

    def blocked(self, tx: Tx, conversation: Conversation) -> list[Question]:
        """Returns the questions that hold up its turn, or that of a subagent which it waits for."""
        if not conversation.turn:
            return []
        own = [question for question in tx.questions.open_in(conversation.id) if question.blocking]
        awaited = [
            child for child in tx.conversations.children(conversation.id, "subagent") if child.awaited_by
        ]
        return own + [question for child in awaited for question in self.blocked(tx, child)]

    def toggle(self, tx: Tx, question: Question, toggled: set[int]) -> None:
        self._change(tx, question, toggled=tuple(sorted(toggled)))

    def answer(self, tx: Tx, question: Question, answer: Answer) -> None:
        """Answer the current item of an open question.

        Free text would steer the turn, so that of a lower rank comes as a late answer, in a turn of its own.
        """
        conversation = tx.conversations[question.conversation]
        steers = answer.custom and self.policy.outranks(tx, conversation, question.actor, answer.by)
        blocking = question.blocking and not steers
        answers = (*question.answers, answer)
        done = len(answers) == len(question.items)
        state = "answered" if done else "open"
        self._change(tx, question, answers=answers, toggled=(), state=state, blocking=blocking)
        if question.approval:
            _note_decision(tx, question, question.approval, answer)
        if answer.selected == (ALLOW_HOST,):
            _allow_host(tx, question, answer.by)
        if done and not blocking:
            self._deliver(tx, replace(question, answers=answers))

    def close(self, tx: Tx, question: Question, state: Literal["withdrawn", "expired"]) -> None:
        if question.state != "open":
            return
        self._change(tx, question, state=state)
        # A question to someone else can be withdrawn while its conversation goes on.
        if not question.blocking and (state == "expired" or question.addressee):
            self._note(tx, question, "expired" if state == "expired" else "was withdrawn")

    def release(self, tx: Tx, conversation: int, *, withdraw: bool) -> None:
        """Let go of the questions whose calls have been cut off."""
        for question in tx.questions.awaited_in(conversation):
            self._let_go(tx, question, withdraw=withdraw)
            if question.state == "answered":
                self._note(tx, question, "was answered, but its call was cut off")

    def call_ended(self, tx: Tx, call: str) -> None:
        """Lets go of an ended call's question.

        That can still be open, as when a restart finds its tool taken away.
        """
        if (question := tx.questions.of_call(call)) and question.blocking:
            self._let_go(tx, question, withdraw=False)

    def _let_go(self, tx: Tx, question: Question, *, withdraw: bool) -> None:
        """Makes a question stop blocking, and withdraws it if asked to or if it is an approval.

        An approval is void without its call. Any other answer can still come as a message.
        """
        if withdraw or question.approval:
            self.close(tx, question, "withdrawn")
        tx.questions.change(question.id, blocking=False)

    def _note(self, tx: Tx, question: Question, fate: str) -> None:
        """Leaves a note of the answers, which the agent reads in its next turn."""
        note = Told(f"[Your question #{question.id} {fate}. What was answered:]\n{answers(question)}")
        actor = self._least(tx, question)
        given = Input(conversation=question.conversation, told=note, actor=actor, origin=question.origin)
        self.inputs.send(tx, replace(given, mode="note"))

    def open(
        self,
        tx: Tx,
        call: CallRef,
        items: tuple[Item, ...],
        approval: Approval | None,
        to: FindAddressee | None = None,
    ) -> Question:
        conversation, turn = call.current(tx)
        asked = to(tx, conversation, turn.actor) if to else turn.actor
        # Each counts against whose turn it is from, so that nobody can use up another's allowance.
        if len(tx.questions.opened_by(turn.actor.account)) >= (limit := self.config.max_open_questions):
            raise ToolError(f"{limit} questions are open already, which is the limit. Wait for answers.")
        for_owners = approval and approval.need != "host" and not turn.actor.owner
        question = Question(
            conversation=call.conversation,
            call=call.call,
            asked=ANY_OWNER if for_owners else asked.account,
            addressee="" if asked.account == turn.actor.account else asked.name,
            actor=turn.actor,
            origin=turn.origin,
            asked_at=tx.now,
            items=items,
            approval=approval,
        )
        question = replace(question, id=tx.questions.add(question))
        self.listener.asked(tx, question)
        return question

    def _change(self, tx: Tx, question: Question, **fields: object) -> None:
        tx.questions.change(question.id, **fields)
        tx.signal(f"question:{question.id}")
        self.listener.changed(tx, tx.questions[question.id])

    def _deliver(self, tx: Tx, question: Question) -> None:
        asked = json.dumps({item.id: item.text for item in question.items}, ensure_ascii=False)
        text = f"[Your question #{question.id} has been answered. You asked: {asked}]\n{answers(question)}"
        self.inputs.wake(tx, question.conversation, text, self._least(tx, question), question.origin)

    def _least(self, tx: Tx, question: Question) -> Actor:
        """Returns the one with the fewest rights of all who had a say."""
        conversation, actor = tx.conversations[question.conversation], question.actor
        for answer in question.answers:
            if self.policy.outranks(tx, conversation, actor, answer.by):
                actor = answer.by
        return actor


def _note_decision(tx: Tx, question: Question, approval: Approval, answer: Answer) -> None:
    """Records an approval or a denial in the audit.

    Only what was approved is recorded: a command, a host or a tool's name, and never a tool's input.
    """
    by, main = answer.by, tx.conversations.lineage(tx.conversations[question.conversation])[-1]
    action = _APPROVING.get(answer.selected)
    if not (action and question.may_be_decided_by(by.account, owner=by.owner)):
        return tx.audit.note(by, "denied", f"#{main.id}")
    return tx.audit.note(
        by,
        action,
        f"#{main.id}",
        approval.host or approval.tool or approval.command,
        private_to=main.creator if tx.places[main.place].private else "",
        place="" if question.asked == ANY_OWNER else main.place,  # Such a card is for every owner.
    )


def _allow_host(tx: Tx, question: Question, by: Actor) -> None:
    """Allows the host that an answer approves.

    The answer and the grant share a commit, so no restart can bring a revoked grant back.
    """
    approval = question.approval
    if not (approval and approval.host and question.may_be_decided_by(by.account, owner=by.owner)):
        return
    main = tx.conversations.lineage(tx.conversations[question.conversation])[-1].id
    schedule = approval.schedule if tx.schedules.find(approval.schedule) else 0
    allowed = AllowedHost.of(main, schedule, question.actor.account, approval.host)
    if not tx.allowed_hosts.has(allowed):
        tx.allowed_hosts.add(allowed)


def answers(question: Question) -> str:
    """Returns the answers as the model gets them."""
    given = [
        {"by": answer.by.name, "id": item.id, "selected": answer.selected}
        | ({"custom": answer.custom} if answer.custom else {} if answer.selected else {"skipped": True})
        for item, answer in zip(question.items, question.answers, strict=False)
    ]
    return json.dumps({"answers": given}, ensure_ascii=False)
