"""Approvals are questions with fixed options. Nothing but an owner's choice of one allows anything."""

from core.engine import Engine
from core.store.conversations import Actor
from core.store.questions import Approval, Item, Option
from core.store.transaction import Tx
from core.tools.tool import Context, ToolError

ALLOW, ALWAYS, DENY = "allow", "always", "deny"


async def require(engine: Engine, context: Context, approval: Approval, description: str) -> None:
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
    if question.state != "answered":
        raise ToolError("no owner approved this command, so it was not run.")
    (answer,) = question.answers
    if not answer.by.owner or answer.selected not in ((ALLOW,), (ALWAYS,)):
        reason = f" Their reason: {answer.custom}" if answer.custom else ""
        raise ToolError(f"an owner denied this command, so it was not run.{reason}")
    if answer.selected == (ALWAYS,):
        await engine.store.run(lambda tx: tx.facts.set(standing(tx, answer.by), "yes", context.conversation))
