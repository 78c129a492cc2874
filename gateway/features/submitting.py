"""Handing a person's words to a conversation, whatever it is doing."""

from dataclasses import replace

from core.store.conversations import Conversation
from gateway.features import inbox
from gateway.visit import Visit


def submit(visit: Visit, conversation: Conversation, typed: str, *, queued: bool = False) -> None:
    """They answer the question that holds it up, wait for its turn to end, or go straight in."""
    engine, tx = visit.app.engine, visit.tx
    if not (queued or visit.forwards) and inbox.answer_blocking(visit, conversation, typed):
        return
    given = visit.input(conversation, typed, visit.quotable())
    turn = conversation.turn
    if turn and (queued or engine.outranks(tx, conversation, turn.actor, visit.actor)):
        given = replace(given, mode="queue")
        visit.tell("talk.queued", position=tx.inputs.waiting(conversation.id) + 1)
    engine.send(tx, given)
