"""Answering questions, from wherever the person is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from adapters.contract import Button, Pressed
from core.engine.questions import Questions
from core.store.conversations import Actor, Conversation, Turn
from core.store.places import About
from core.store.questions import ANY_OWNER, Answer, Item, Question, QuestionList
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import content
from gateway.chat.declare import TAG, Command, OnButton, on_due, tag_of
from gateway.chat.parse import pick, word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import hooks
from gateway.features.inbox.audience import asked_as, may_show, source_of
from gateway.features.inbox.cards import Cards
from gateway.features.inbox.listener import EXPIRE
from gateway.features.inbox.lists import MOST_CARDS, QuestionLists
from gateway.features.inbox.pings import Pings
from gateway.people.access import Access
from gateway.people.readers import NOWHERE, fits
from gateway.present.presenter import FinalAnswer

# Punctuation belongs to the number only where it can't be the start of the answer, as it is in `12 .env`.
_NUMBER_AND_TEXT = re.compile(r"[#＃]?\s*(\d{1,15})(?:[:：，]|[.,]\s|(?![\d.,]))\s*(.*)", re.DOTALL)
_ON_CARD = re.compile(r"q:([0-9]{1,18}):")
_COMMAS = re.compile("[,，、]")


@dataclass(frozen=True)
class Inbox:
    questions: Questions
    cards: Cards
    lists: QuestionLists
    pings: Pings
    access: Access

    @Command("pending", group="features", position=5, urgent=True)
    @OnButton("pending")
    def pending(self, request: ChatRequest, _: str = "") -> None:
        mine = request.tx.questions.open_for(_asked_as(self.access, request.tx, request.actor))
        shown = [each for each in mine if may_show(request.readers, request.tx, request.viewer, each)]
        if len(shown) > MOST_CARDS:
            self.page(request, 0)
            return
        for question in shown:
            self._show(request, question)
        if elsewhere := sum(not fits(source_of(request.tx, each), request.place) for each in mine):
            request.tell("inbox.more_in_private", count=elsewhere)
        elif not shown:
            request.tell("inbox.empty")

    @OnButton("questions", int)
    def page(self, request: ChatRequest, start: int) -> None:
        """Shows whoever presses a page of their own questions."""
        listing = QuestionList(
            account=request.account.id,
            place=request.place.key,
            language=request.language,
            interaction=request.interaction,
            start=start,
        )
        self.lists.show(request.tx, request.viewer, listing)
        if request.place.private:
            self.pings.call_off(request.tx, request.account.id, self.lists.shown(request.tx, request.viewer))

    @OnButton("card", int)
    def open_card(self, request: ChatRequest, number: int) -> None:
        question = request.tx.questions.find(number)
        if not (question and fits(source_of(request.tx, question), request.place)):
            raise Refusal("inbox.unknown", number=number)
        self._show(request, self._answerable(request, number))

    @Command(
        "answer",
        "number-and-text",
        group="conversation",
        position=3,
        required=True,
        urgent=True,
        throttled=False,
    )
    def answer_command(self, request: ChatRequest, argument: str) -> None:
        found = _NUMBER_AND_TEXT.fullmatch(argument)
        if not (found and content.words(request, found[2])):
            raise Refusal("usage.answer")
        self._type(request, self._answerable(request, int(found[1])), content.words(request, found[2]))
        request.tell("inbox.answered", number=int(found[1]))

    def answer_typed(self, request: ChatRequest, number: int, typed: str) -> None:
        """Take a reply to a card. It settles no approval, since it may mean yes as well as no."""
        if not (words := content.words(request, typed)):
            raise Refusal("refusal.empty")
        question = self._answerable(request, number)
        if not question.approval:
            self._type(request, question, words)
            return
        request.recipient = question.conversation
        others = (each for each in question.remarks if each.by.account != request.account.id)
        request.tx.questions.change(number, remarks=(*others, Answer(by=request.actor, custom=words)))
        deny = Button(f"deny:{number}:{tag_of(words)}", request.plain("button.deny_with_reason"))
        hint = request.text("inbox.press_to_decide", number=number)
        request.post(hint, about=About("question", number), buttons=((deny,),))

    @OnButton("deny", int, TAG, throttled=False)
    def deny_with_reason(self, request: ChatRequest, number: int, tag: str) -> None:
        self.answer_with_remark(request, number, tag, step=0)

    def answer_with_remark(self, request: ChatRequest, number: int, tag: str, *, step: int) -> None:
        """Answers with what this person last wrote about that step of the question."""
        question = self._answerable(request, number)
        own = (each.custom for each in question.remarks if each.by.account == request.account.id)
        if step != question.step or not (words := next((each for each in own if tag_of(each) == tag), "")):
            raise Refusal("refusal.stale")
        self._type(request, question, words)
        request.tell("inbox.answered", number=number)

    @hooks.takes_words
    def answer_blocking(self, request: ChatRequest, conversation: Conversation, typed: str) -> bool:
        """Take the text as an answer, if this conversation is held up by a question to this person."""
        for question in self.questions.blocked(request.tx, conversation):
            if (
                not question.approval
                and self._is_asked(request, question)
                and (words := content.words(request, typed))
            ):
                self._type(request, question, words)
                return True
        return False

    @hooks.explains_wait
    def why_waiting(self, request: ChatRequest, conversation: Conversation) -> str:
        """Returns the receipt for a message that waits behind a question, if there is one."""
        if not (blocked := self.questions.blocked(request.tx, conversation)):
            return ""
        key = "inbox.behind_approval" if blocked[0].approval else "inbox.behind_question"
        return request.text(key, number=blocked[0].id)

    def note_copy(self, request: ChatRequest) -> None:
        """Brings a pressed card up to date if it was stranded, also when the press is then refused."""
        if (
            isinstance(act := request.act, Pressed)
            and act.is_on_message
            and (found := _ON_CARD.match(act.button))
        ):
            self.cards.adopt(request.tx, int(found[1]), request.place, act.message)

    @OnButton("q", int, int, "[0-9]{1,2}|menu|done|type|skip", throttled=False)
    def pressed(self, request: ChatRequest, number: int, step: int, action: str) -> None:
        """Handles a press on a question's card.

        `action` is an option's position, or the name of one of the card's other controls.
        """
        assert isinstance(request.act, Pressed)
        question = self._answerable(request, number)
        if step != question.step or (question.approval and not action.isdecimal()):
            raise Refusal("refusal.stale")
        match action:
            case "type" if typed := (request.act.text or "").strip():
                self._type(request, question, typed)
            case "type":
                request.post(
                    request.text("inbox.type", number=number),
                    about=About("question", number),
                    wants_reply=True,
                )
            case "skip":
                self._answer(request, question, ())
            case "done" if not question.toggled:
                raise Refusal("inbox.choose_first")
            case "done":
                self._answer(request, question, question.toggled)
            case "menu":
                self._choose(request, question, set(request.act.chosen or ()))
            case _:
                self._choose(request, question, {int(action)} ^ set(question.toggled))

    @on_due(EXPIRE)
    def expire(self, tx: Tx, number: int) -> None:
        self.questions.close(tx, tx.questions[number], "expired")

    @hooks.on_revoke
    def withdraw_from(self, tx: Tx, account: str) -> None:
        """Withdraws a revoked account's questions, so that none stays in others' inboxes."""
        for question in tx.questions.opened_by(account):
            self.questions.close(tx, question, "withdrawn")

    @hooks.on_answer
    def add_waiting_button(
        self, tx: Tx, conversation: Conversation, turn: Turn, answer: FinalAnswer
    ) -> FinalAnswer:
        """Adds a button to an answer if other questions wait for the person.

        It counts those in other places, and those behind this place's conversation.
        """

        def whereabouts(each: Conversation) -> tuple[str, int]:
            return each.place, tx.conversations.lineage(each)[-1].id

        count = sum(
            whereabouts(tx.conversations[question.conversation]) != whereabouts(conversation)
            for question in tx.questions.open_for(_asked_as(self.access, tx, turn.actor))
        )
        if not count:
            return answer
        button = Button("pending", texts.plain(turn.origin.language, "button.waiting", count=count))
        return replace(answer, buttons=(*answer.buttons, (button,)))

    @hooks.on_forget
    def forget_presence(self, tx: Tx, account: str) -> None:
        """Forgets where the account has written, and so where it could be asked."""
        tx.presences.forget(account)

    def _show(self, request: ChatRequest, question: Question) -> None:
        self.cards.show_to(
            request.tx, question, request.viewer, request.language, interaction=request.interaction
        )

    def _choose(self, request: ChatRequest, question: Question, chosen: set[int]) -> None:
        item = question.items[question.step]
        if not chosen <= set(range(len(item.options))) or not (item.many or len(chosen) == 1):
            raise Refusal("refusal.stale")
        if item.many:
            self.questions.toggle(request.tx, question, chosen)
        else:
            self._answer(request, question, chosen)

    def _type(self, request: ChatRequest, question: Question, words: str) -> None:
        """Answers with typed words.

        Text that only names options selects them. To an approval, any text is a refusal.
        """
        request.recipient = question.conversation
        named = set() if question.approval else named_options(question.items[question.step], words)
        self._answer(request, question, named.union(question.toggled), custom="" if named else words)

    def _answer(
        self, request: ChatRequest, question: Question, chosen: Iterable[int], custom: str = ""
    ) -> None:
        labels = tuple(question.items[question.step].options[index].label for index in sorted(chosen))
        answer = Answer(by=request.actor, selected=labels, custom=custom)
        self.questions.answer(request.tx, question, answer)

    def _is_asked(self, request: ChatRequest, question: Question) -> bool:
        return question.asked in _asked_as(self.access, request.tx, request.actor)

    def _answerable(self, request: ChatRequest, number: int) -> Question:
        """Returns the question if this person may answer it now, and else refuses.

        Someone else's question and one that doesn't exist get the same refusal.
        """
        question = request.tx.questions.find(number)
        if not question or not (
            self._is_asked(request, question)
            or request.tx.conversations[question.conversation].place == request.place.key
        ):
            raise Refusal("inbox.unknown", number=number)
        if not _may_decide(request, question):
            raise Refusal("inbox.owners_approve")
        if question.state != "open":
            raise Refusal("inbox.closed", number=number)
        # A pressed option steers the work as much as words do.
        conversation = request.tx.conversations[question.conversation]
        # An answer shows nothing, so it may be given from any place by someone who could read it in private.
        tx, viewer = request.tx, request.viewer
        if not fits(source_of(tx, question), request.place):
            viewer = replace(viewer, place=NOWHERE)
        unread = None if question.asked == ANY_OWNER else request.readers.refusal(tx, viewer, conversation)
        if notice := unread or self.cards.policy.workspaces.refusal(tx, conversation, request.actor):
            raise request.refusal(notice)
        # With its agent or model gone, the answer is taken, so that the turn ends and says why.
        notice = self.cards.policy.agents.refusal(request.tx, conversation, request.actor)
        if notice and notice.kind == "agent_barred":
            raise Refusal("notice.agent_barred", **notice.details)
        return question


def named_options(item: Item, words: str) -> set[int]:
    """Returns the options meant by a label or number on the card, or in a multi-select by several."""
    labels = [option.label for option in item.options]
    # Among options such as "2 workers" and "8 workers", a typed 1 is an amount, not a position.
    amounts = any(label[0].isdecimal() for label in labels)
    numbers = {} if amounts else {str(index + 1): index for index in range(len(labels))}

    def position(name: str) -> int | None:
        return labels.index(label) if (label := pick(name, labels)) else numbers.get(word(name))

    names = _COMMAS.split(words, len(labels)) if item.many and position(words) is None else [words]
    found = [index for index in map(position, names) if index is not None]
    return set(found) if len(found) == len(names) else set()


def _asked_as(access: Access, tx: Tx, actor: Actor) -> list[str]:
    return asked_as(access, tx, actor.account, owner=actor.owner)


def _may_decide(request: ChatRequest, question: Question) -> bool:
    return question.may_be_decided_by(request.actor.account, owner=request.actor.owner)
