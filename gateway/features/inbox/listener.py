"""Hears from the engine of each question, and shows it in the same transaction."""

from dataclasses import dataclass

from core.store.questions import Question
from core.store.transaction import Tx
from gateway.conversation import hooks
from gateway.features.inbox.cards import Cards
from gateway.features.inbox.lists import QuestionLists
from gateway.features.inbox.pings import Pings
from gateway.present.presenter import Presenter
from gateway.settings import Settings
from gateway.support import places
from gateway.support.deferred import WorkKind

EXPIRE = WorkKind("expire", int, timed=True)


@dataclass(frozen=True)
class InboxListener:
    cards: Cards
    lists: QuestionLists
    pings: Pings
    settings: Settings
    presenter: Presenter

    @hooks.on_question
    def asked(self, tx: Tx, question: Question) -> None:
        place = places.where(tx, tx.conversations[question.conversation])
        self.cards.show(tx, question, place, question.origin.language)
        self.presenter.asked(tx, question)
        self.pings.plan(tx, question)
        EXPIRE.schedule(tx, question.id, question.id, delay=self.settings.question_expiry)

    @hooks.on_question_change
    def changed(self, tx: Tx, question: Question) -> None:
        self.cards.update(tx, question)
        self.presenter.asked(tx, question)
        if question.state != "open":
            EXPIRE.cancel(tx, question.id)
            self.lists.update(tx, question)
