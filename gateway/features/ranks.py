"""Nobody may change a conversation in which someone with more rights has work under way."""

from core.engine.engine import Engine
from core.store.conversations import Actor, Conversation
from gateway.chat.request import ChatRequest, Refusal


def outranked(engine: Engine, request: ChatRequest, conversation: Conversation, *others: Actor) -> bool:
    """Whether anyone at work there has more rights, or any of the `others` whom the change would touch."""
    actors = {*engine.at_work(request.tx, conversation), *others}
    return any(engine.policy.outranks(request.tx, conversation, each, request.actor) for each in actors)


def check(engine: Engine, request: ChatRequest, conversation: Conversation, *others: Actor) -> None:
    if outranked(engine, request, conversation, *others):
        raise Refusal("refusal.outranked")
