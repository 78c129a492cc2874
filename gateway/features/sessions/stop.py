"""`/stop`: ends what is running, and what would begin by itself a moment later."""

from dataclasses import dataclass

from core.engine.engine import Engine
from core.store.conversations import Conversation
from core.store.places import About
from gateway.chat.declare import Command, Hooks, OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import task_states, usable
from gateway.conversation.hooks import on_stop
from gateway.conversation.talk import Talk
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.features.changes.running import stop_runs
from gateway.features.side.opening import OPEN_SIDE
from gateway.support import places


@dataclass(frozen=True)
class Stop:
    engine: Engine
    talk: Talk
    outbox: Outbox
    hooks: Hooks

    @Command("stop", group="everyday", position=4, urgent=True, throttled=False)
    def command(self, request: ChatRequest, _: str) -> None:
        """Stops the conversation's work. As a reply to a research question, this stops research alone."""
        engine, tx = self.engine, request.tx
        conversation = self.talk.pointed_at(request)
        if request.replies_to("research"):
            cut = self._drop_unsent(request, request.quote_is_about)  # Any later, it would drop "Stopped".
            return None if self._stop_research(request, conversation) or cut else request.tell("stop.nothing")
        research = self._stop_research(request, conversation)
        cut = self._drop_unsent(request, places.about(conversation))
        ran = stop_runs(request, conversation)  # The command's own last message says so.
        ran |= task_states.stop_setup(request, conversation)
        dropped = 0 if request.quote else sum(drop(request) for drop in self.hooks[on_stop])
        stopped = self._stop_openings(request, conversation) or bool(dropped)
        announced = False
        if not (outranked := usable.outranked(self.engine, request, conversation)):
            stopped |= bool(engine.at_work(tx, conversation))
            announced = bool(conversation.turn)  # The turn's end will say so.
            dropped += engine.stop(tx, conversation.id, dropping=request.account.id, by=request.actor)
        if stopped and not announced:
            request.say("notice.stopped")
        if dropped:
            request.say("stop.dropped", count=dropped)
        if not (stopped or research or cut or ran or dropped):
            key = "refusal.outranked" if outranked else "stop.nothing"
            if not conversation.session:  # A refusal would take back the ending of an idle agent's process.
                raise Refusal(key)
            request.tell(key)

    @OnButton("halt", int, int, throttled=False)
    def button(self, request: ChatRequest, number: int, turn: int) -> None:
        """Stops the turn whose progress message was pressed, even one that has been put behind."""
        tx = request.tx
        conversation = tx.conversations.find(number)
        here = (
            conversation and conversation.place == request.place.key and conversation.kind in ("main", "side")
        )
        if not (here and conversation and conversation.turn and conversation.turn.number == turn):
            raise Refusal("refusal.stale")
        usable.check_rank(self.engine, request, conversation)
        self._drop_unsent(request, places.about(conversation))
        if dropped := self.engine.stop(tx, number, dropping=request.account.id, by=request.actor):
            request.say("stop.dropped", count=dropped)

    def _drop_unsent(self, request: ChatRequest, about: About) -> bool:
        """Drop what still waits of the answers to this person. An owner drops anyone's."""
        person = request.person()

        def theirs(payload: Payload) -> bool:
            return bool(payload.recipient) and (request.actor.owner or payload.recipient in person)

        if count := self.outbox.drop(request.tx, about, theirs):
            request.say("stop.unsent" if about.kind == "main" else "stop.unsent_aside", count=count)
        return bool(count)

    def _stop_research(self, request: ChatRequest, beside: Conversation) -> bool:
        """Stops the person's own research, and returns whether there was any.

        An owner can stop someone else's by replying to it.
        """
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
