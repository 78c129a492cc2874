"""`/forget`: erasing what is one's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from adapters.contract import Button
from core.engine.engine import Engine
from core.store.transaction import Tx
from gateway.chat.declare import Command, OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.features.side.closing import SideClosing

_OFFER_SECONDS = 600


@dataclass(frozen=True)
class Forget:
    engine: Engine
    outbox: Outbox
    closing: SideClosing
    on_forget: Sequence[Callable[[Tx, str], None]]

    @Command("forget", private_only=True)
    def offer(self, request: ChatRequest, _: str) -> None:
        button = Button(f"forget:{int(request.tx.now)}", request.plain("button.forget"))
        request.post(request.text("forget.sure"), personal=True, buttons=((button,),))

    @OnButton("forget", int)
    def confirmed(self, request: ChatRequest, offered_at: int) -> None:
        tx, me = request.tx, request.account.id
        if not (request.place.private and 0 <= tx.now - offered_at <= _OFFER_SECONDS):
            raise Refusal("refusal.stale")
        erased = [each for each in tx.conversations.created_by(me, "main") if tx.places[each.place].private]
        for each in erased:
            self.engine.erase(tx, each)
        for each in tx.conversations.created_by(me, "side"):
            self.closing.close(tx, each, request.language, "side.closed")
        for each in tx.conversations.created_by(me, "research"):
            self.engine.stop(tx, each.id)
        tx.asides.forget(me)
        for forget in self.on_forget:
            forget(tx, me)
        tx.scrub()
        self.outbox.post(
            tx, Payload(place=request.place, scrub=True), request.text("forget.done", count=len(erased))
        )
