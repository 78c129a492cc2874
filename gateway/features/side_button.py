"""The progress message's Side button, which does what a bare `/side` does."""

from dataclasses import dataclass

from gateway.chat.declare import OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.features.side.opening import SideOpening


@dataclass(frozen=True)
class SideButton:
    opening: SideOpening

    @OnButton("fork", int)
    def press(self, request: ChatRequest, number: int) -> None:
        conversation = request.tx.conversations.find(request.tx.places[request.place.key].conversation)
        if not (conversation and conversation.id == number and conversation.kind == "main"):
            raise Refusal("refusal.stale")
        self.opening.command(request, "")
