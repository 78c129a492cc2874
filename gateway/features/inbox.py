"""Answering questions, from wherever the person is."""

import re
from collections.abc import Iterable

from adapters.contract import Button, Pressed
from core.store.conversations import Actor, Conversation, Turn
from core.store.questions import ANY_OWNER, Answer, Item, Question
from core.store.traffic import Errand
from core.store.transaction import Tx
from gateway import texts
from gateway.commands.parse import pick, word
from gateway.delivery.outbox import Rows
from gateway.features import cards
from gateway.services import Services
from gateway.visit import Refusal, Visit

# Punctuation belongs to the number only where it can't be the start of the answer, as it is in `12 .env`.
_NUMBER_AND_TEXT = re.compile(r"[#＃]?\s*(\d{1,15})(?:[:：，]|[.,]\s|(?![\d.,]))\s*(.*)", re.DOTALL)
_COMMAS = re.compile("[,，、]")


def pending(visit: Visit, _: str) -> None:
    tx = visit.tx
    mine = tx.questions.open_for(_asked_as(visit.app, tx, visit.actor))
    shown = [question for question in mine if _readable_here(visit, question)]
    for question in shown:
        cards.show(visit.app, tx, question, visit.place, visit.language, interaction=visit.interaction)
    if len(shown) < len(mine):
        visit.tell("inbox.more_in_private", count=len(mine) - len(shown))
    elif not shown:
        visit.tell("inbox.empty")


def answer_command(visit: Visit, argument: str) -> None:
    found = _NUMBER_AND_TEXT.fullmatch(argument)
    if not (found and visit.words(found[2])):
        raise Refusal("usage.answer")
    answer_typed(visit, int(found[1]), found[2])
    visit.tell("inbox.answered", number=int(found[1]))


def answer_typed(visit: Visit, number: int, typed: str) -> None:
    if not (words := visit.words(typed)):
        raise Refusal("refusal.empty")
    _type(visit, _answerable(visit, number), words)


def answer_blocking(visit: Visit, conversation: Conversation, typed: str) -> bool:
    """Take the text as an answer, if this conversation is held up by a question to this person."""
    for question in visit.app.engine.questions.blocked(visit.tx, conversation):
        if _is_asked(visit, question) and _may_decide(visit, question) and (words := visit.words(typed)):
            _type(visit, question, words)
            return True
    return False


def pressed(visit: Visit, number: int, step: int, action: str) -> None:
    """`action` is an option's position, or the name of one of the card's other controls."""
    assert isinstance(visit.act, Pressed)
    question = _answerable(visit, number)
    if step != question.step or (question.approval and not action.isdecimal()):
        raise Refusal("refusal.stale")
    match action:
        case "type" if typed := (visit.act.text or "").strip():
            _type(visit, question, typed)
        case "type":
            visit.post(visit.text("inbox.type", number=number), about=f"question:{number}", wants_reply=True)
        case "skip":
            _answer(visit, question, ())
        case "done" if not question.toggled:
            raise Refusal("inbox.choose_first")
        case "done":
            _answer(visit, question, question.toggled)
        case "menu":
            _choose(visit, question, set(visit.act.chosen or ()))
        case _:
            _choose(visit, question, {int(action)} ^ set(question.toggled))


def waiting_button(app: Services, tx: Tx, conversation: Conversation, turn: Turn) -> Rows:
    """Counts the questions in other places, and those behind this place's conversation."""

    def whereabouts(each: Conversation) -> tuple[str, int]:
        return each.place, tx.conversations.lineage(each)[-1].id

    count = sum(
        whereabouts(tx.conversations[question.conversation]) != whereabouts(conversation)
        for question in tx.questions.open_for(_asked_as(app, tx, turn.actor))
    )
    if not count:
        return ()
    return ((Button("pending", texts.plain(turn.origin.language, "button.waiting", count=count)),),)


def expire(app: Services, errand: Errand, tx: Tx) -> None:
    app.engine.questions.close(tx, tx.questions[int(errand.subject)], "expired")


def _choose(visit: Visit, question: Question, chosen: set[int]) -> None:
    item = question.items[question.step]
    if not chosen <= set(range(len(item.options))) or not (item.many or len(chosen) == 1):
        raise Refusal("refusal.stale")
    if item.many:
        visit.app.engine.questions.toggle(visit.tx, question, chosen)
    else:
        _answer(visit, question, chosen)


def _type(visit: Visit, question: Question, words: str) -> None:
    """Text that only names options selects them. To an approval, any text is a refusal."""
    named = set() if question.approval else _named(question.items[question.step], words)
    _answer(visit, question, named.union(question.toggled), custom="" if named else words)


def _named(item: Item, words: str) -> set[int]:
    """The options meant by a label or a number on the card, or in a multi-select by a list of them."""
    labels = [option.label for option in item.options]
    # Among options such as "2 workers" and "8 workers", a typed 1 is an amount, not a position.
    amounts = any(label[0].isdecimal() for label in labels)
    numbers = {} if amounts else {str(index + 1): index for index in range(len(labels))}

    def position(name: str) -> int | None:
        return labels.index(label) if (label := pick(name, labels)) else numbers.get(word(name))

    names = _COMMAS.split(words, len(labels)) if item.many and position(words) is None else [words]
    found = [index for index in map(position, names) if index is not None]
    return set(found) if len(found) == len(names) else set()


def _answer(visit: Visit, question: Question, chosen: Iterable[int], custom: str = "") -> None:
    labels = tuple(question.items[question.step].options[index].label for index in sorted(chosen))
    answer = Answer(by=visit.actor, selected=labels, custom=custom)
    visit.app.engine.questions.answer(visit.tx, question, answer)


def _asked_as(app: Services, tx: Tx, actor: Actor) -> list[str]:
    """Every value of `Question.asked` that puts a question in this person's inbox."""
    return [each.id for each in app.access.person(tx, actor.account)] + [ANY_OWNER] * actor.owner


def _is_asked(visit: Visit, question: Question) -> bool:
    return question.asked in _asked_as(visit.app, visit.tx, visit.actor)


def _may_decide(visit: Visit, question: Question) -> bool:
    return visit.actor.owner or not question.approval


def _answerable(visit: Visit, number: int) -> Question:
    """Someone else's question and one that doesn't exist get the same refusal."""
    question = visit.tx.questions.find(number)
    if not question or not (
        _is_asked(visit, question) or visit.tx.conversations[question.conversation].place == visit.place.key
    ):
        raise Refusal("inbox.unknown", number=number)
    if not _may_decide(visit, question):
        raise Refusal("inbox.owners_approve")
    if question.state != "open":
        raise Refusal("inbox.closed", number=number)
    return question


def _readable_here(visit: Visit, question: Question) -> bool:
    source, place = visit.tx.places[visit.tx.conversations[question.conversation].place], visit.place
    same_chat = (source.platform, source.chat) == (place.platform, place.chat)
    return place.private or source.key == place.key or (same_chat and not source.secluded)
