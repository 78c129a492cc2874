"""`/stop`: ends what is running, and what would begin by itself a moment later."""

from collections.abc import Callable
from dataclasses import dataclass

from core.engine.engine import Engine
from core.store.conversations import Conversation
from gateway.chat.declare import Command
from gateway.chat.request import ChatRequest, Refusal
from gateway.features import ranks
from gateway.features.side.opening import OPEN_SIDE
from gateway.features.talk import Talk


@dataclass(frozen=True)
class Stop:
    engine: Engine
    talk: Talk
    drop_held: Callable[[ChatRequest], int]
    """This drops the person's messages that are still being gathered, and counts them."""

    @Command("stop", urgent=True, throttled=False)
    def command(self, request: ChatRequest, _: str) -> None:
        """As a reply to a research question, this stops research alone."""
        engine, tx = self.engine, request.tx
        conversation = self.talk.meant(request)
        research = self._stop_research(request, conversation)
        if request.replies_to("research"):
            return None if research else request.tell("stop.nothing")
        dropped = 0 if request.quote else self.drop_held(request)
        stopped = self._stop_openings(request, conversation) or bool(dropped)
        announced = False
        if not (outranked := ranks.outranked(self.engine, request, conversation)):
            stopped |= bool(engine.at_work(tx, conversation))
            announced = bool(conversation.turn)  # The turn's end will say so.
            dropped += engine.stop(tx, conversation.id, dropping=request.account.id, by=request.actor)
        if stopped and not announced:
            request.say("notice.stopped")
        if dropped:
            request.say("stop.dropped", count=dropped)
        if not (stopped or research):
            request.tell("refusal.outranked" if outranked else "stop.nothing")

    def _stop_research(self, request: ChatRequest, beside: Conversation) -> bool:
        """This stops the person's own. An owner can stop someone else's by replying to it."""
        running = request.tx.conversations.children(beside.id, "research")
        meant = [
            each
            for each in running
            if each.creator == request.account.id or each.id == request.replies_to("research")
        ]
        for each in meant:
            if not (request.actor.owner or each.creator in request.person()):
                raise Refusal("refusal.not_yours")
            self.engine.stop(request.tx, each.id)
        return bool(meant)

    def _stop_openings(self, request: ChatRequest, parent: Conversation) -> bool:
        """Erase the person's side chats that still wait for threads, and would then run their questions."""
        tx = request.tx
        waiting = {opening.side for opening in OPEN_SIDE.pending(tx)}
        sides = tx.conversations.children(parent.id, "side")
        own = [each for each in sides if each.id in waiting and each.creator == request.account.id]
        for each in own:
            self.engine.erase(tx, each)
            tx.scrub()
        return bool(own)
