"""`/to`: speaks from the desk in a conversation of another place, and brings copies of its answers."""

from dataclasses import dataclass, field
from functools import partial

from adapters.contract import Button, Pressed
from core.engine.ports import Notice
from core.store.conversations import Conversation, Turn
from core.store.events import Replied, Told
from core.store.places import About
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import hooks
from gateway.conversation.talk import Talk
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.people.access import DESK
from gateway.people.readers import Readers, Viewer
from gateway.present.presenter import FinalAnswer
from gateway.support import places

BUTTON = "desk-to"
_SEARCHED_ENTRIES = 200
_SHOWN_PASSAGES = 4


@dataclass(frozen=True)
class Reaching:
    talk: Talk
    outbox: Outbox
    readers: Readers
    awaited: dict[int, dict[str, Viewer]] = field(default_factory=dict)
    """These conversations owe an answer to these accounts' desks."""

    @OnButton(BUTTON, int)
    def pressed(self, request: ChatRequest, number: int) -> None:
        """Sends words from the desk to a conversation.

        With no words, it shows how the conversation ends so far.
        """
        assert isinstance(request.act, Pressed)
        tx, typed = request.tx, (request.act.text or "").strip()
        if request.place.platform != DESK or not request.actor.owner:
            raise Refusal("refusal.stale")
        if not (conversation := tx.conversations.find(number)) or conversation.kind != "main":
            raise Refusal("desk.unknown", number=number)
        request.read(conversation)
        if len(typed) > (limit := request.settings.max_message_chars):
            raise Refusal("desk.too_long", limit=limit)
        elsewhere = conversation.place != request.place.key
        if not typed:
            self._copy(tx, request.viewer, conversation, request.language, _ending(request, conversation))
        else:
            if elsewhere:  # Those who read along would otherwise see an answer to nothing.
                words = texts.block_quote(texts.shorten(typed, 1000))
                self.outbox.post(
                    tx,
                    Payload(place=places.where(tx, conversation), language=request.language),
                    request.text("desk.said", name=request.actor.name, words=words),
                    about=places.about(conversation),
                    quiet=True,
                )
            self.talk.say(request, conversation, typed)
        if elsewhere and (typed or conversation.turn):
            tx.after(partial(self._await, number, request.viewer))

    @hooks.on_answer
    def answered(self, tx: Tx, conversation: Conversation, turn: Turn, answer: FinalAnswer) -> FinalAnswer:
        if conversation.id in self.awaited and not answer.silent:
            for viewer in self.awaited[conversation.id].values():
                self._copy(tx, viewer, conversation, turn.origin.language, answer.text)
        return answer

    @hooks.on_turn_end
    def ended(self, tx: Tx, conversation: Conversation, turn: Turn, notice: Notice | None) -> bool:
        if conversation.id in self.awaited:
            language = turn.origin.language
            for viewer in self.awaited[conversation.id].values():
                if notice:
                    text = texts.text(language, f"notice.{notice.kind}", **notice.details)
                    self._copy(tx, viewer, conversation, language, text)
            if not tx.inputs.waiting(conversation.id):
                tx.after(partial(self.awaited.pop, conversation.id, None))
        return False

    def release(self, account: str) -> None:
        """Stops copying answers to the account's desk.

        A desk with no terminal needs no copies, since each answer is in its own place.
        """
        for viewers in self.awaited.values():
            viewers.pop(account, None)

    def _await(self, number: int, viewer: Viewer) -> None:
        self.awaited.setdefault(number, {})[viewer.actor.account] = viewer

    def _copy(self, tx: Tx, viewer: Viewer, conversation: Conversation, language: str, text: str) -> None:
        if self.readers.may_read(tx, viewer, conversation.id):
            reply = Button(
                f"{BUTTON}:{conversation.id}", texts.plain(language, "desk.reply"), wants_text=True
            )
            self.outbox.post(
                tx,
                Payload(place=viewer.place, language=language),
                text,
                about=About("aside", conversation.id),
                buttons=((reply,),),
                verbatim=True,
                label=texts.shorten(f"{conversation.id} · {conversation.title}", 40),
            )


def _ending(request: ChatRequest, conversation: Conversation) -> str:
    passages: list[str] = []
    for entry in request.tx.log.latest(conversation.id, 0, _SEARCHED_ENTRIES):
        match entry.event:
            case Told(by_person=True) as told:
                passages.append(texts.block_quote(texts.shorten(told.text, 1000)))
            case Replied(reply=reply) if reply.text and not reply.calls:
                passages.append(reply.text)
    return "\n\n".join(passages[-_SHOWN_PASSAGES:]) or request.text("desk.nothing_said")
