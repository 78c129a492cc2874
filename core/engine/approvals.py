"""Approvals are questions with fixed options. Nothing but an owner's choice of one allows anything."""

import json
from dataclasses import dataclass, field

from core.engine.history import STAND_INS
from core.engine.ports import CallRef
from core.engine.questions import ALLOW, ALWAYS, DENY, Questions
from core.store.conversations import Actor
from core.store.database import Store
from core.store.questions import Approval, Item, Option, Question, StandingApproval
from core.store.transaction import Tx
from core.support.errors import ToolError

__all__ = ["ALLOW", "ALWAYS", "DENY", "Approvals"]


@dataclass(frozen=True)
class Approvals:
    store: Store
    questions: Questions
    not_begun: set[str] = field(default_factory=set)
    """These calls were waiting for an answer when this process started."""

    async def require(self, call: CallRef, approval: Approval, description: str) -> None:
        """Asks for an approval unless a standing one covers it.

        Raises `ToolError` if the command may not run.
        """

        def needs_asking(tx: Tx) -> tuple[int, Actor] | None:
            conversation, turn = call.current(tx)
            main, actor = tx.conversations.lineage(conversation)[-1].id, turn.actor
            standing = {(each.account, each.need) for each in tx.standing_approvals.of(main)}
            return None if actor.owner and (actor.account, approval.need) in standing else (main, actor)

        if not (found := await self.store.run(needs_asking)):
            return
        main, actor = found
        lasting = actor.owner and approval.need not in ("outside", "tool")
        choices = (ALLOW, ALWAYS, DENY) if lasting else (ALLOW, DENY)
        item = Item(id="approval", text=description, options=tuple(map(Option, choices)))
        question = await self.questions.ask(call, (item,), None, approval)
        if refusal := _refusal(question):
            raise ToolError(refusal)
        if question.approval != approval:  # A restart may have taken the sandbox away.
            raise ToolError(
                "how this command would run has changed since it was approved, so it was not run."
            )
        (answer,) = question.answers
        if answer.selected == (ALWAYS,) and approval.need != "tool" and approval.need != "host":
            standing = StandingApproval(conversation=main, account=answer.by.account, need=approval.need)
            await self.store.run(
                lambda tx: call.current(tx) and tx.standing_approvals.add(standing, replace=True)
            )

    async def after_crash(self, call: CallRef) -> str | None:
        """Returns the result of a call that is unsafe to repeat, or None if it may now begin."""
        question = await self.store.run(lambda tx: tx.questions.of_call(call.call))
        if not (question and question.approval):
            return STAND_INS["crash"]
        # The wait is here and not in the tool, so that a command never runs while its approval is open.
        if question.state == "open":
            question = await self.questions.ask(call, question.items, None)
        if refusal := _refusal(question):
            return f"Error: {refusal}"
        return None if call.call in self.not_begun else STAND_INS["crash"]


def _refusal(question: Question) -> str:
    if question.state != "answered":
        return "no owner approved this command, so it was not run."
    (answer,) = question.answers
    if answer.by.owner and answer.selected in ((ALLOW,), (ALWAYS,)):
        return ""
    reason = f" Their reason: {answer.custom}" if answer.custom else ""
    name = json.dumps(answer.by.name, ensure_ascii=False)
    return f"{name}, an owner, denied this command, so it was not run.{reason}"
