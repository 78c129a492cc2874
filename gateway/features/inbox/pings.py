"""The direct message about a question that has gone unanswered. Many questions share one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Place, PlatformError, RetryAfter, Sender, Unavailable
from core.store.database import Store
from core.store.people import Notify
from core.store.places import About
from core.store.questions import ANY_OWNER, Card, Question, QuestionList
from core.store.traffic import OutboxRow
from core.store.transaction import Tx
from core.support.clock import local_time
from gateway import texts
from gateway.chat.declare import on_due
from gateway.conversation import hooks
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload, Ping
from gateway.delivery.platforms import Platforms
from gateway.features.inbox.cards import Cards
from gateway.features.inbox.lists import MOST_CARDS, QuestionLists, slot_of
from gateway.people.access import Access, split_account
from gateway.people.readers import Viewer
from gateway.settings import Settings
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

PING_DUE = WorkKind("ping", Ping, timed=True)
SEND_PING = WorkKind("send_ping", Ping)
_DAY_MINUTES = 24 * 60
_GATHER_SECONDS = 120
"""For so long after a list was sent, further questions join it without a new message."""


@dataclass(frozen=True)
class Pings:
    store: Store
    access: Access
    cards: Cards
    lists: QuestionLists
    outbox: Outbox
    platforms: Platforms
    settings: Settings

    def plan(self, tx: Tx, question: Question) -> None:
        accounts = [question.asked]
        if question.asked == ANY_OWNER:
            accounts = list({owner.person: owner.id for owner in self.access.owners(tx)}.values())
        for ping in (Ping(question.id, account) for account in accounts):
            PING_DUE.schedule(tx, _subject(ping), ping, delay=self.settings.question_ping_after)

    @on_due(PING_DUE)
    def decide(self, tx: Tx, ping: Ping) -> None:
        """Decide whether to ping, and which of the person's accounts to try in which order."""
        question, notify = _open(tx, ping), self.access.account(tx, ping.asked).notify
        if not question or notify.to == "off":
            return None
        if quiet := _quiet_for(notify, tx.now, self.settings.timezone):
            return PING_DUE.schedule(tx, _subject(ping), ping, delay=quiet)

        def preference(account: str) -> tuple[bool, bool]:
            """Ranks an account for pings.

            A platform that is down comes last, so that the ping needn't wait for it.
            """
            name, _ = split_account(account)
            return name not in self.platforms or bool(self.platforms[name].problem), name != notify.to

        person = self.access.person(tx, ping.asked)
        if accounts := [
            each.id
            for each in person
            if question.may_be_decided_by(each.id, owner=self.access.role(each) == "owner")
        ]:
            self._try_next(replace(ping, accounts=tuple(sorted(accounts, key=preference))), tx)

    @on_due(SEND_PING)
    async def send(self, ping: Ping, _: int) -> Finish:
        account, rest = ping.accounts[0], replace(ping, accounts=ping.accounts[1:])
        if not await self.store.run(lambda tx: _open(tx, ping)):
            return None
        try:
            if not await self.access.confirm(account):
                raise Unavailable("roles can't be checked")
            place = await self.platforms.private_place(account)
        except PlatformError as error:
            if isinstance(error, RetryAfter | Unavailable) and not rest.accounts:
                raise
            return partial(self._try_next, rest)
        viewer = partial(self.lists.readers.viewer, account=account, place=place)
        known = await self.lists.members.needed_by(
            lambda tx, known: self.lists.look(tx, viewer(tx, memberships=known))
        )

        def may_show(tx: Tx) -> bool:
            question = _open(tx, ping)
            return question in self.lists.shown(tx, viewer(tx, memberships=known))

        if not await self.store.run(may_show):
            known.retry_if_unsure()
            # If the platform will never say, a mention reaches the person only if they are still there.
            return partial(self._try_next, rest) if known.failures or rest.accounts else None
        return lambda tx: self._show(tx, viewer(tx, memberships=known), rest)

    def bounced(self, tx: Tx, card: Card, ping: Ping) -> None:
        tx.cards.remove(card.id)
        self._try_next(ping, tx)

    @hooks.on_undeliverable
    def list_bounced(self, tx: Tx, row: OutboxRow, payload: Payload, _: PlatformError) -> bool:
        """Forgets a list that was refused. The result, False, lets the other handlers see the message."""
        if listing := next((each for each in tx.question_lists.every() if slot_of(each) == row.slot), None):
            tx.question_lists.remove(listing.id)
            if payload.ping and (waiting := self.lists.waiting(tx, listing.account)):
                # The list stood for them all, so the ping goes on for one that a mention can reach.
                newest = max(waiting, key=lambda each: (not _source(tx, each).private, each.id))
                self._try_next(replace(payload.ping, question=newest.id), tx)
        return False

    def call_off(self, tx: Tx, account: str, questions: Sequence[Question]) -> None:
        """Cancels the pings for questions that the person has been told of."""
        accounts = [each.id for each in self.access.person(tx, account)]
        for question in questions:
            for subject in (_subject(Ping(question.id, each)) for each in accounts):
                PING_DUE.cancel(tx, subject)
                SEND_PING.cancel(tx, subject)

    def _try_next(self, ping: Ping, tx: Tx) -> None:
        if ping.accounts:
            SEND_PING.schedule(tx, _subject(ping), ping)
        elif question := _open(tx, ping):
            self._mention(tx, question, ping.asked)

    def _show(self, tx: Tx, viewer: Viewer, rest: Ping) -> None:
        place, account, shown = viewer.place, viewer.actor.account, self.lists.shown(tx, viewer)
        if not (question := _open(tx, rest)) or question not in shown:
            return
        chats = {places.chat_of(places.place_of(tx.places[card.place])) for card in tx.cards.of(question.id)}
        if places.chat_of(place) in chats:
            return
        known = self.access.account(tx, account)
        # The language of the turn is that of its own person, who may not be the one that is pinged.
        heard = known.heard_language if question.addressee else question.origin.language
        language = self.access.language(known, heard)
        if len(shown) <= MOST_CARDS:
            self.cards.show_to(tx, question, viewer, language, ping=rest)
            return
        self.call_off(tx, account, shown)
        earlier = tx.question_lists.of(account, place.key)
        if earlier and tx.now < earlier.pinged_at + _GATHER_SECONDS:
            self.lists.draw(tx, viewer, earlier)
        else:
            listing = QuestionList(account=account, place=place.key, language=language, pinged_at=tx.now)
            self.lists.show(tx, viewer, listing, rest)

    def _mention(self, tx: Tx, question: Question, asked: str) -> None:
        place, language = _source(tx, question), question.origin.language
        here = [each for each in self.access.person(tx, asked) if split_account(each.id)[0] == place.platform]
        if here and not place.private:
            if len(waiting := self.lists.waiting(tx, asked)) > MOST_CARDS:
                self.call_off(tx, asked, waiting)
            self.outbox.post(
                tx,
                Payload(place=place, language=language),
                texts.text(language, "inbox.no_dm", number=question.id),
                about=About("question", question.id),
                mention=Sender(split_account(here[0].id)[1], here[0].name),
            )


def _subject(ping: Ping) -> str:
    return f"{ping.question} {ping.asked}"


def _source(tx: Tx, question: Question) -> Place:
    return places.where(tx, tx.conversations[question.conversation])


def _open(tx: Tx, ping: Ping) -> Question | None:
    question = tx.questions.find(ping.question)
    return question if question and question.state == "open" else None


def _quiet_for(notify: Notify, now: float, timezone: str | None) -> float:
    """Returns the seconds until it is worth looking again, or 0 outside quiet hours."""
    if not notify.quiet:
        return 0
    start, end = notify.quiet
    time = local_time(now, notify.timezone or timezone)
    minute = time.hour * 60 + time.minute
    if (minute - start) % _DAY_MINUTES >= (end - start) % _DAY_MINUTES:
        return 0
    # The wait is half an hour at most, so that a change of the clocks or of the hours is noticed.
    return min((end - minute) % _DAY_MINUTES * 60 - time.second, 1800)
