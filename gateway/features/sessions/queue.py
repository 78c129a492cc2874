"""`/queue`: holds a message for a turn of its own, or lists those that wait."""

from dataclasses import dataclass

from adapters.contract import Button
from core.store.conversations import Input
from gateway import texts
from gateway.chat import content
from gateway.chat.declare import TAG, Command, OnButton, tag_of
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation.talk import Talk

_LISTED = 20


@dataclass(frozen=True)
class MessageQueue:
    talk: Talk

    @Command("queue", "message", group="conversation", position=2, prose=True, quotes=True, tail="queue")
    def command(self, request: ChatRequest, argument: str) -> None:
        conversation = self.talk.meant(request)
        if content.says_something(request, argument):
            return self.talk.say(request, conversation, argument, queued=True)
        if not (waiting := _waiting(request, conversation.id)):
            raise Refusal("queue.empty")
        lines, buttons = [request.text("queue.heading", count=len(waiting))], []
        for number, each in enumerate(waiting[:_LISTED], 1):
            lines.append(request.text("queue.line", number=number, name=each.actor.name, words=_words(each)))
            if _may_cancel(request, each):
                label = request.plain("button.unqueue", number=number, words=texts.shorten(_words(each), 24))
                buttons.append((Button(f"unqueue:{conversation.id}:{_tag(each)}", label),))
        request.post("\n".join(lines), personal=True, buttons=tuple(buttons))

    @OnButton("unqueue", int, TAG)
    def cancel(self, request: ChatRequest, number: int, tag: str) -> None:
        conversation = request.tx.conversations.find(number)
        if not conversation or conversation.place != request.place.key:
            raise Refusal("refusal.stale")
        if not (meant := next((each for each in _waiting(request, number) if _tag(each) == tag), None)):
            raise Refusal("queue.gone")
        if not _may_cancel(request, meant):
            raise Refusal("refusal.not_yours")
        request.tx.inputs.remove(meant.id)
        request.tell("queue.cancelled", words=_words(meant))


def _waiting(request: ChatRequest, conversation: int) -> list[Input]:
    inputs = request.tx.inputs.of(conversation)
    return [
        each for each in inputs if each.mode == "compact" or (each.told.by_person and each.mode != "note")
    ]


def _may_cancel(request: ChatRequest, waiting: Input) -> bool:
    return request.actor.owner or waiting.actor.account in request.person()


def _words(waiting: Input) -> str:
    told = waiting.told
    return (
        "/compact"
        if waiting.mode == "compact"
        else texts.shorten(told.text[slice(*told.typed)] or told.text, 80)
    )


def _tag(waiting: Input) -> str:
    """Returns the tag that names a waiting input in a button.

    The id of an input is used again once it has gone, so the id alone could name a later message.
    """
    return tag_of(f"{waiting.id} {waiting.origin.message} {waiting.origin.interaction}")
