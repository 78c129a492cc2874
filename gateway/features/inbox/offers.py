"""Words under a place's only open card go to the agent as chat, and are offered as the answer too."""

from dataclasses import dataclass
from functools import partial

from adapters.contract import Button
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.places import About
from core.store.questions import Answer, Question
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import content
from gateway.chat.declare import TAG, OnButton, tag_of
from gateway.chat.request import ChatRequest
from gateway.conversation import hooks
from gateway.features.inbox.answers import Inbox, named_options
from gateway.features.inbox.cards import Cards


@dataclass(frozen=True)
class Offers:
    store: Store
    cards: Cards
    inbox: Inbox

    @hooks.in_background
    async def recall_places(self) -> None:
        def shown_in(tx: Tx) -> list[str]:
            return [each.place for each in tx.activity.open_cards()]

        for place in await self.store.read(shown_in):
            self.cards.written_under.setdefault(place, set())

    @hooks.takes_words
    def offer(self, request: ChatRequest, conversation: Conversation, typed: str) -> bool:
        """Offers to take a message as the answer to the open card.

        Only the asked person's first message after the card is offered, and any that names an option.
        """
        if (written := self.cards.written_under.get(request.place.key)) is None or request.command:
            return False
        tx, me, words = request.tx, request.account.id, content.words(request, typed)
        if not (numbers := {each.question for each in tx.activity.open_cards(request.place.key)}):
            tx.after(partial(self.cards.written_under.pop, request.place.key, None))
            return False
        tx.after(partial(written.add, me))
        question = tx.questions[min(numbers)]
        at_home = question.conversation == conversation.id
        # A side chat's words must not be kept with another conversation's question.
        if len(numbers) > 1 or question.approval or not words or not (at_home or conversation.kind == "main"):
            return False
        is_asked = question.asked in request.person()
        names_option = bool(named_options(question.items[question.step], words))
        if (is_asked and me not in written) or (names_option and (is_asked or at_home)):
            _post(request, question, words)
        return False

    @OnButton("offered", int, int, TAG, throttled=False)
    def pressed(self, request: ChatRequest, number: int, step: int, tag: str) -> None:
        self.inbox.answer_with_remark(request, number, tag, step=step)


def _post(request: ChatRequest, question: Question, words: str) -> None:
    others = (each for each in question.remarks if each.by.account != request.account.id)
    request.tx.questions.change(question.id, remarks=(*others, Answer(by=request.actor, custom=words)))
    label = request.plain("offer.button", words=texts.shorten(words, 24))
    button = Button(f"offered:{question.id}:{question.step}:{tag_of(words)}", label)
    text = request.text("offer.ask", number=question.id)
    request.post(text, about=About("question", question.id), buttons=((button,),), quiet=True)
