"""Handing a person's words to a conversation, whatever it is doing."""

from dataclasses import dataclass, replace

from core.engine.engine import Engine
from core.store.conversations import Conversation, Turn
from gateway.chat.request import ChatRequest
from gateway.features.inbox.answers import Inbox
from gateway.present import looks
from gateway.support import places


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
        elif turn and not self.engine.policy.abilities(conversation).steers:
            request.tell("agent.queued", position=tx.inputs.waiting(conversation.id) + 1)
        elif turn and request.worth_saying("talk.steered"):
            self._acknowledge(request, conversation, turn)
        self.engine.inputs.send(tx, given)

    def _acknowledge(self, request: ChatRequest, conversation: Conversation, turn: Turn) -> None:
        """The receipt is removed when the turn ends."""
        request.post(
            self.inbox.why_waiting(request, conversation) or request.text("talk.steered"),
            slot=looks.receipts(conversation, turn) + request.act.key,
            about=places.about(conversation),
            quiet=True,
        )
