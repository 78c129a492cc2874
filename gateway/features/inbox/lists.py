"""One message in place of many cards. Its buttons open them, and it is redrawn as questions close."""

from dataclasses import dataclass, replace

from adapters.contract import Button, Place
from core.store.questions import Question, QuestionList
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import tag_of
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload, Ping
from gateway.features.inbox import audience, wording
from gateway.people.access import Access
from gateway.support import places

MOST_CARDS = 3
"""More questions than this are shown as a list."""
_PAGE = 8


@dataclass(frozen=True)
class QuestionLists:
    outbox: Outbox
    access: Access

    def waiting(self, tx: Tx, account: str) -> list[Question]:
        return tx.questions.open_for(self._asked_as(tx, account))

    def show(self, tx: Tx, place: Place, listing: QuestionList, ping: Ping | None = None) -> None:
        """It takes the place of the account's earlier list there."""
        places.remember(tx, place)
        if earlier := tx.question_lists.of(listing.account, place.key):
            self._retract(tx, earlier)
        self.draw(tx, replace(listing, id=tx.question_lists.add(listing)), ping)

    def update(self, tx: Tx, closed: Question) -> None:
        for listing in tx.question_lists.every():
            if closed.asked in self._asked_as(tx, listing.account):
                self.draw(tx, listing)

    def remove_all(self, tx: Tx, account: str) -> None:
        for listing in tx.question_lists.every():
            if listing.account == account:
                self._retract(tx, listing)

    def draw(self, tx: Tx, listing: QuestionList, ping: Ping | None = None) -> None:
        place, language = places.place_of(tx.places[listing.place]), listing.language
        mine = self.waiting(tx, listing.account)
        shown = [each for each in reversed(mine) if audience.readable_in(tx, place, each.conversation)]
        text, buttons = _page(tx, shown, listing) if shown else ("", ())
        if hidden := len(mine) - len(shown):
            text += "\n\n" + texts.text(language, "inbox.more_in_private", count=hidden)
        if (drawn := tag_of(repr((text, buttons)))) == listing.drawn:
            return
        if shown:
            tx.question_lists.change(listing.id, drawn=drawn)
        else:
            tx.question_lists.remove(listing.id)
        self.outbox.post(
            tx,
            Payload(place=place, language=language, ping=ping),
            text.strip() or texts.text(language, "inbox.empty"),
            slot=slot_of(listing),
            buttons=buttons,
            interaction=listing.interaction,
            personal=bool(listing.interaction),
        )

    def _retract(self, tx: Tx, listing: QuestionList) -> None:
        tx.question_lists.remove(listing.id)
        self.outbox.retract_parts(tx, places.place_of(tx.places[listing.place]), slot_of(listing))

    def _asked_as(self, tx: Tx, account: str) -> list[str]:
        role = self.access.role(self.access.account(tx, account))
        return audience.asked_as(self.access, tx, account, owner=role == "owner") if role else []


def slot_of(listing: QuestionList) -> str:
    return f"questions:{listing.id}"


def _page(tx: Tx, questions: list[Question], listing: QuestionList) -> tuple[str, Rows]:
    language, start = listing.language, listing.start if listing.start < len(questions) else 0
    paragraphs: list[str] = [texts.text(language, "inbox.list", count=len(questions))]
    buttons = []
    for question in questions[start : start + _PAGE]:
        title = texts.shorten(wording.title(tx, question, listing.place, language), 40)
        words = texts.shorten(wording.visible(question.items[question.step].text[:400]), 80)
        key = "inbox.listed_approval" if question.approval else "inbox.listed"
        paragraphs.append(texts.text(language, key, number=question.id, title=title, words=words))
        buttons.append(Button(f"card:{question.id}", f"#{question.id} {texts.shorten(title, 16)}"))
    rows = [tuple(buttons[index : index + 2]) for index in range(0, len(buttons), 2)]
    turns = [Button("questions:0", texts.plain(language, "button.newest_questions"))] if start else []
    if (older := len(questions) - start - _PAGE) > 0:
        label = texts.plain(language, "button.older_questions", count=older)
        turns.append(Button(f"questions:{start + _PAGE}", label))
    return "\n\n".join(paragraphs), tuple(filter(None, (*rows, tuple(turns))))
