"""Passes the message that began a thread under an answer on to the conversation that gave the answer."""

from dataclasses import dataclass, replace

from adapters.contract import Pressed
from core.store.events import Told
from gateway.chat.declare import TAG, OnButton, tag_of
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import forks
from gateway.conversation.talk import Talk

_SEARCHED_ENTRIES = 200


@dataclass(frozen=True)
class Passing:
    talk: Talk

    @OnButton("pass", int, TAG)
    def pressed(self, request: ChatRequest, number: int, tag: str) -> None:
        """Passes a person's own message from a side chat to the main conversation.

        Nothing that the side chat said goes with it.
        """
        tx, side = request.tx, request.read(forks.pressed(request, number))
        if side.creator != request.account.id:
            raise Refusal("side.not_your_words")
        events = (each.event for each in tx.log.latest(side.id, 0, _SEARCHED_ENTRIES))
        told = next((each for each in events if isinstance(each, Told) and tag_of(each.message) == tag), None)
        if not (told and told.message):
            raise Refusal("refusal.stale")
        if not tx.accepted.first_time(f"pass:{side.id}:{tag}", tx.now):
            raise Refusal("side.sent_already")
        main, anchor = tx.conversations[side.parent], request.act.anchor
        answered = tx.conversations.find(request.about(anchor).id_if("main")) if anchor else None
        if answered and answered.place == main.place:
            main = answered
        # The answer appears outside the thread, so it can't be a response to this press.
        assert isinstance(request.act, Pressed)
        quiet = replace(request, act=replace(request.act, interaction=""))
        self.talk.say(quiet, request.read(main), told.text[slice(*told.typed)])
        request.tell("side.sent")
