"""Nobody changes the ground under the work of someone with more rights."""

from core.store.conversations import Actor, Conversation
from gateway.visit import Refusal, Visit


def outranked(visit: Visit, conversation: Conversation, *others: Actor) -> bool:
    """By anyone who is at work in the conversation, or by one of the `others` whom the change would touch."""
    engine, tx = visit.app.engine, visit.tx
    actors = {*engine.at_work(tx, conversation), *others}
    return any(engine.outranks(tx, conversation, actor, visit.actor) for actor in actors)


def check(visit: Visit, conversation: Conversation, *others: Actor) -> None:
    if outranked(visit, conversation, *others):
        raise Refusal("refusal.outranked")
