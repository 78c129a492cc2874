"""Handing a person's words to a conversation, whatever it is doing."""

from dataclasses import dataclass, replace

from core.engine.engine import Engine
from core.store.conversations import Conversation
from gateway.chat.request import ChatRequest
from gateway.features.inbox.answers import Inbox


@dataclass(frozen=True)
class Submitter:
    engine: Engine
    inbox: Inbox

    def submit(
        self, request: ChatRequest, conversation: Conversation, typed: str, *, queued: bool = False
    ) -> None:
        """The words answer the question that holds it up, wait for its turn to end, or go straight in."""
        tx, turn = request.tx, conversation.turn
        if not (queued or request.forwards) and self.inbox.answer_blocking(request, conversation, typed):
            return
        given = request.input(conversation, typed, request.quotable())
        if turn and (queued or self.engine.policy.outranks(tx, conversation, turn.actor, request.actor)):
            given = replace(given, mode="queue")
            request.tell("talk.queued", position=tx.inputs.waiting(conversation.id) + 1)
        self.engine.inputs.send(tx, given)
