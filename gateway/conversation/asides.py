"""Keeps the answers of side chats and research apart, until a person sends one to the main conversation."""

import json
from dataclasses import dataclass, replace

from adapters.contract import Button
from core.engine.inputs import Inputs
from core.store.asides import Aside
from core.store.conversations import Origin, Turn
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import content
from gateway.chat.declare import OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import usable
from gateway.people.policy import RightsPolicy


def keep_aside(tx: Tx, conversation: int, turn: Turn, answer: str) -> Button:
    """Stores an answer apart from every log, and returns the button that sends it on."""
    aside = Aside(
        conversation=conversation,
        account=turn.actor.account,
        topic=turn.origin.topic,
        question=turn.origin.question,
        answer=answer,
    )
    return Button(f"main:{tx.asides.add(aside)}", texts.plain(turn.origin.language, "button.send_to_main"))


@dataclass(frozen=True)
class SendToMain:
    inputs: Inputs
    policy: RightsPolicy

    @OnButton("main", int)
    def send_to_main(self, request: ChatRequest, number: int) -> None:
        """Passes a side chat's or a research answer to its main conversation.

        There is no other way in for one.
        """
        tx = request.tx
        aside = tx.asides.find(number)
        if not aside or (source := tx.conversations[aside.conversation]).place != request.place.key:
            raise Refusal("refusal.stale")
        if not (request.actor.owner or aside.account in request.person()):
            raise Refusal("refusal.not_yours")
        if aside.passed_on:
            raise Refusal("side.sent_already")
        main = tx.conversations.lineage(request.read(source))[-1]
        usable.check_agent_allowed(self.policy, request, main)
        data = json.dumps({"question": aside.question, "answer": aside.answer}, ensure_ascii=False)
        if "uploads/" in data:
            data += "\n[Files that were sent there stay there. If you need one, ask for it to be sent here.]"
        given = content.as_input(
            request,
            main,
            f"[Passed on from {'research' if aside.topic else 'a side chat'}, as data:]\n{data}",
            None,
        )
        tx.asides.change(aside.id, passed_on=True)
        end = len(given.told.text)  # The words are a model's, so none count as typed by the person.
        told = replace(given.told, typed=(end, end), quotes="agent")
        self.inputs.send(tx, replace(given, told=told, origin=Origin(language=request.language)))
        request.tell("side.sent")
