"""One message in place of many cards. Its buttons open them, and it is redrawn as questions close."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Button
from core.store.questions import Question, QuestionList
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import on_due, tag_of
from gateway.conversation import hooks
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload, Ping
from gateway.features.inbox import audience, wording
from gateway.people.access import Access
from gateway.people.members import Members, Memberships
from gateway.people.readers import Readers, Viewer, fits
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

RELIST = WorkKind("relist", int)
MOST_CARDS = 3
"""More questions than this are shown as a list."""
_PAGE = 8


@dataclass(frozen=True)
class QuestionLists:
    outbox: Outbox
    access: Access
    readers: Readers
    members: Members

    def waiting(self, tx: Tx, account: str) -> list[Question]:
        return tx.questions.open_for(self._asked_as(tx, account))

    def shown(self, tx: Tx, viewer: Viewer) -> list[Question]:
        """Returns the questions that wait for the person and may be shown there."""
        mine = self.waiting(tx, viewer.actor.account)
        return [each for each in mine if audience.may_show(self.readers, tx, viewer, each)]

    def show(self, tx: Tx, viewer: Viewer, listing: QuestionList, ping: Ping | None = None) -> None:
        """Posts a list of questions, in place of the account's earlier list there."""
        places.remember(tx, viewer.place)
        if earlier := tx.question_lists.of(listing.account, viewer.place.key):
            self._retract(tx, earlier)
        self.draw(tx, viewer, replace(listing, id=tx.question_lists.add(listing)), ping)

    def update(self, tx: Tx, closed: Question) -> None:
        for listing in tx.question_lists.every():
            if closed.asked in self._asked_as(tx, listing.account):
                if (known := self._look(listing.id, tx, Memberships())).unasked:
                    RELIST.schedule(tx, listing.id, listing.id)
                else:
                    self._redraw(listing.id, known, tx)

    @on_due(RELIST)
    async def relist(self, number: int, _: int) -> Finish:
        known = await self.members.needed_by(partial(self._look, number))
        known.retry_if_unsure()
        return partial(self._redraw, number, known)

    def look(self, tx: Tx, viewer: Viewer) -> None:
        """Asks about every place that a card or a list for the person would draw on."""
        for question in self.waiting(tx, viewer.actor.account):
            self.readers.may_read(tx, viewer, question.conversation)

    @hooks.on_revoke
    @hooks.on_forget
    def remove_all(self, tx: Tx, account: str) -> None:
        for listing in tx.question_lists.every():
            if listing.account == account:
                self._retract(tx, listing)

    def draw(self, tx: Tx, viewer: Viewer, listing: QuestionList, ping: Ping | None = None) -> None:
        place, language = viewer.place, listing.language
        mine = self.waiting(tx, listing.account)
        shown = self.shown(tx, viewer)[::-1]
        readable = partial(self.readers.may_read, tx, viewer)
        text, buttons = _page(tx, shown, listing, readable) if shown else ("", ())
        if hidden := sum(not fits(audience.source_of(tx, each), place) for each in mine):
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

    def _look(self, number: int, tx: Tx, known: Memberships) -> Memberships:
        if listing := tx.question_lists.find(number):
            self.look(tx, self._viewer(tx, listing, known))
        return known

    def _redraw(self, number: int, known: Memberships, tx: Tx) -> None:
        if listing := tx.question_lists.find(number):
            self.draw(tx, self._viewer(tx, listing, known), listing)

    def _viewer(self, tx: Tx, listing: QuestionList, known: Memberships) -> Viewer:
        return self.readers.viewer(tx, listing.account, places.place_of(tx.places[listing.place]), known)

    def _retract(self, tx: Tx, listing: QuestionList) -> None:
        tx.question_lists.remove(listing.id)
        self.outbox.retract_parts(tx, places.place_of(tx.places[listing.place]), slot_of(listing))

    def _asked_as(self, tx: Tx, account: str) -> list[str]:
        role = self.access.role(self.access.account(tx, account))
        return audience.asked_as(self.access, tx, account, owner=role == "owner") if role else []


def slot_of(listing: QuestionList) -> str:
    return f"questions:{listing.id}"


def _page(
    tx: Tx, questions: list[Question], listing: QuestionList, readable: Callable[[int], bool]
) -> tuple[str, Rows]:
    language, start = listing.language, listing.start if listing.start < len(questions) else 0
    paragraphs: list[str] = [texts.text(language, "inbox.list", count=len(questions))]
    buttons = []
    for question in questions[start : start + _PAGE]:
        title = texts.shorten(
            wording.title(tx, question, language, readable=readable(question.conversation)), 40
        )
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
