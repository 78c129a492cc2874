"""Approvals are questions with fixed options. Nothing but an owner's choice of one allows anything."""

from typing import TYPE_CHECKING

from core.engine.history import STAND_INS
from core.store.conversations import Actor
from core.store.questions import Approval, Item, Option, Question
from core.store.transaction import Tx
from core.tools.tool import Context, ToolError

if TYPE_CHECKING:
    from core.engine.engine import Engine

ALLOW, ALWAYS, DENY = "allow", "always", "deny"


async def require(engine: "Engine", context: Context, approval: Approval, description: str) -> None:
    """Returns if the command may run."""

    def standing(tx: Tx, owner: Actor) -> str:
        main = tx.conversations.lineage(tx.conversations[context.conversation])[-1]
        return f"allowed:{main.id}:{owner.account}:{approval.need}"

    def actor_unless_allowed(tx: Tx) -> Actor | None:
        actor = engine.current(tx, context.conversation, context.turn)[1].actor
        return None if actor.owner and tx.facts.get(standing(tx, actor)) else actor

    if not (actor := await engine.store.run(actor_unless_allowed)):
        return
    choices = (ALLOW, ALWAYS, DENY) if actor.owner else (ALLOW, DENY)
    item = Item(id="approval", text=description, options=tuple(map(Option, choices)))
    question = await engine.questions.ask(context, (item,), None, approval)
    if refusal := _refusal(question):
        raise ToolError(refusal)
    if question.approval != approval:  # as when a restart has taken the sandbox away
        raise ToolError("how this command would run has changed since it was approved, so it was not run.")
    (answer,) = question.answers
    if answer.selected == (ALWAYS,):
        await engine.store.run(lambda tx: tx.facts.set(standing(tx, answer.by), "yes", context.conversation))


async def after_crash(engine: "Engine", context: Context) -> str | None:
    """The result of a call that is not safe to repeat. None if it had yet to begin, and now may."""
    question = await engine.store.run(lambda tx: tx.questions.of_call(context.call))
    if not (question and question.approval):
        return STAND_INS["crash"]
    # The wait is here and not in the tool, so that a command never runs while its approval is open.
    if question.state == "open":
        question = await engine.questions.ask(context, question.items, None)
    if refusal := _refusal(question):
        return f"Error: {refusal}"
    return None if context.call in engine.unbegun else STAND_INS["crash"]


def _refusal(question: Question) -> str:
    if question.state != "answered":
        return "no owner approved this command, so it was not run."
    (answer,) = question.answers
    if answer.by.owner and answer.selected in ((ALLOW,), (ALWAYS,)):
        return ""
    reason = f" Their reason: {answer.custom}" if answer.custom else ""
    return f"an owner denied this command, so it was not run.{reason}"
