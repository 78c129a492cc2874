"""The ways in which a side chat ends. Each erases it from the database's files."""

from dataclasses import dataclass, replace

from adapters.contract import Place
from core.engine.engine import Engine
from core.store.conversations import Conversation
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import Command, Hooks, OnButton, on_due
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import forks
from gateway.conversation.hooks import on_close, on_thread_gone
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.people.access import Access
from gateway.settings import Settings
from gateway.support import places


@dataclass(frozen=True)
class SideClosing:
    engine: Engine
    outbox: Outbox
    access: Access
    settings: Settings
    hooks: Hooks

    @Command("close", group="conversation", position=9)
    def close_command(self, request: ChatRequest, _: str) -> None:
        """Closes the side chat that is meant, or else lets a hook close something, such as a task.

        Closing can't be undone, so it falls on someone else's side chat only if that is pointed at.
        """
        tx = request.tx
        if (answered := forks.answer_replied_to(request)) and answered.task:
            side = None
        elif forks.is_thread(request):
            side = tx.conversations.find(tx.places[request.place.key].conversation)
        elif request.replies_to("side"):
            side = forks.replied_to(request)
        else:
            chains = tx.conversations.in_place(request.place.key, "side")
            side = next((each for each in chains if each.creator == request.account.id), None)
        if side:
            self._close_for(request, side)
        elif request.replies_to("side") or not any(take(request) for take in self.hooks[on_close]):
            raise Refusal("side.none")

    @OnButton("close", int)
    def close_pressed(self, request: ChatRequest, number: int) -> None:
        self._close_for(request, forks.pressed(request, number))

    def _close_for(self, request: ChatRequest, side: Conversation) -> None:
        if not (request.actor.owner or side.creator in request.person()):
            raise Refusal("refusal.not_yours")
        self.close(request.tx, side, request.language, "side.closed", request.interaction)

    @on_due(forks.CLOSE_IDLE)
    def close_idle(self, tx: Tx, number: int) -> None:
        side = tx.conversations[number]
        at_work = side.turn and not self.engine.questions.blocked(tx, side)
        if at_work or tx.conversations.children(side.id, "research"):
            return forks.keep_open(tx, side, self.settings.side_idle)
        creator = self.access.account(tx, side.creator)
        self.close(tx, side, creator.language or creator.heard_language, "side.closed_idle")

    def close(self, tx: Tx, side: Conversation, language: str, key: str, interaction: str = "") -> None:
        known = tx.places[side.place]
        envelope = Payload(place=places.place_of(known), language=language, scrub=True)
        for research in tx.conversations.children(side.id, "research"):
            self.engine.stop(tx, research.id)  # Stopping tells whoever asked, as erasing would not.
        self.engine.erase(tx, side)
        tx.scrub()
        self.outbox.post(
            tx, envelope, texts.text(language, key), about=places.about(side), interaction=interaction
        )
        if known.conversation == side.id:
            self.outbox.add(tx, replace(envelope, action="close_thread"))

    def thread_gone(self, tx: Tx, thread: Place) -> None:
        for hear in self.hooks[on_thread_gone]:
            hear(tx, thread)
        for side in tx.conversations.in_place(thread.key, "side"):
            self.engine.erase(tx, side)
            tx.scrub()
