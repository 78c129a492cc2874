"""Answering questions, from wherever the person is."""

import re

from adapters.contract import Button, Pressed
from core.store.conversations import Conversation, Turn
from core.store.questions import ANY_OWNER, Answer, Question
from core.store.traffic import Errand
from core.store.transaction import Tx
from gateway import texts
from gateway.commands.parse import pick
from gateway.delivery.outbox import Rows
from gateway.features import cards
from gateway.services import Services
from gateway.visit import Refusal, Visit

_NUMBER_AND_TEXT = re.compile(r"[#＃]?\s*(\d{1,15})(?!\d)[\s:：,，.]*(.*)", re.DOTALL)


def pending(visit: Visit, _: str) -> None:
    tx = visit.tx
    mine = tx.questions.open_for(_asked_as(visit))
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
        if question.asked in _asked_as(visit) and (words := visit.words(typed)):
            _type(visit, question, words)
            return True
    return False


def pressed(visit: Visit, number: int, step: int, action: str) -> None:
    assert isinstance(visit.act, Pressed)
    question, questions, tx = _answerable(visit, number), visit.app.engine.questions, visit.tx
    if step != question.step:
        raise Refusal("inbox.closed", number=number)
    item = question.items[step]
    chosen = {int(action)} if action.isdecimal() else set(visit.act.chosen or ())
    if not chosen <= set(range(len(item.options))) or (question.approval and not action.isdecimal()):
        raise Refusal("refusal.stale")
    match action:
        case "type" if visit.act.text and visit.act.text.strip():
            _type(visit, question, visit.act.text.strip())
        case "type":
            prompt = visit.text("inbox.type", number=number)
            visit.post(prompt, about=f"question:{number}", wants_reply=True)
        case "skip":
            questions.answer(tx, question, Answer(by=visit.actor))
        case "done" if not question.toggled:
            raise Refusal("inbox.choose_first")
        case "done":
            questions.answer(
                tx, question, Answer(by=visit.actor, selected=_labels(question, set(question.toggled)))
            )
        case _ if item.many:
            questions.toggle(tx, question, chosen if action == "menu" else chosen ^ set(question.toggled))
        case _ if len(chosen) == 1:
            questions.answer(tx, question, Answer(by=visit.actor, selected=_labels(question, chosen)))
        case _:
            raise Refusal("refusal.stale")


def waiting_button(app: Services, tx: Tx, conversation: Conversation, turn: Turn) -> Rows:
    asked = [each.id for each in app.access.person(tx, turn.actor.account)] + [ANY_OWNER] * turn.actor.owner
    count = sum(
        tx.conversations[question.conversation].place != conversation.place
        or (conversation.kind == "main" and _main_of(tx, question) != conversation.id)
        for question in tx.questions.open_for(asked)
    )
    return (
        ((Button("pending", texts.plain(turn.origin.language, "button.waiting", count=count)),),)
        if count
        else ()
    )


def expire(app: Services, errand: Errand, tx: Tx) -> None:
    app.engine.questions.close(tx, tx.questions[int(errand.subject)], "expired")


def _type(visit: Visit, question: Question, words: str) -> None:
    """Text that is just an option's label or number selects it. To an approval, any text is a refusal."""
    labels = [] if question.approval else [option.label for option in question.items[question.step].options]
    named = pick(words, labels) or dict(zip(map(str, range(1, 99)), labels, strict=False)).get(words.strip())
    chosen = {*question.toggled, *([labels.index(named)] if named else [])}
    answer = Answer(by=visit.actor, selected=_labels(question, chosen), custom="" if named else words)
    visit.app.engine.questions.answer(visit.tx, question, answer)


def _labels(question: Question, chosen: set[int]) -> tuple[str, ...]:
    return tuple(question.items[question.step].options[index].label for index in sorted(chosen))


def _asked_as(visit: Visit) -> list[str]:
    return visit.person() + [ANY_OWNER] * visit.actor.owner


def _answerable(visit: Visit, number: int) -> Question:
    """Someone else's question and one that doesn't exist get the same refusal."""
    question = visit.tx.questions.find(number)
    if not question or not (
        question.asked in _asked_as(visit)
        or visit.tx.conversations[question.conversation].place == visit.place.key
    ):
        raise Refusal("inbox.unknown", number=number)
    if question.approval and not visit.actor.owner:
        raise Refusal("inbox.owners_approve")
    if question.state != "open":
        raise Refusal("inbox.closed", number=number)
    return question


def _readable_here(visit: Visit, question: Question) -> bool:
    source, place = visit.tx.places[visit.tx.conversations[question.conversation].place], visit.place
    same_chat = (source.platform, source.chat) == (place.platform, place.chat)
    return place.private or source.key == place.key or (same_chat and not source.secluded)


def _main_of(tx: Tx, question: Question) -> int:
    return tx.conversations.lineage(tx.conversations[question.conversation])[-1].id
