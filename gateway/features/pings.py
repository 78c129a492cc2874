"""The direct message about a question that has gone unanswered."""

from collections.abc import Sequence
from functools import partial

from adapters.contract import Place, PlatformError, RetryAfter, Sender, Unavailable
from core.store.people import Notify
from core.store.questions import ANY_OWNER, Question
from core.store.traffic import Errand, Posting
from core.store.transaction import Tx
from gateway import places, texts
from gateway.delivery.parcel import Parcel
from gateway.errands import Finish
from gateway.features import cards
from gateway.platform import private_place
from gateway.policy import local_time
from gateway.services import Services

_DAY_MINUTES = 24 * 60


def plan(app: Services, tx: Tx, question: Question) -> None:
    accounts = [question.asked]
    if question.asked == ANY_OWNER:
        accounts = list({owner.person: owner.id for owner in app.access.owners(tx)}.values())
    for account in accounts:
        app.errands.schedule(tx, "ping", f"{question.id} {account}", delay=app.settings.question_ping_after)


def due(app: Services, errand: Errand, tx: Tx) -> None:
    """Decide whether to ping, and which of the person's accounts to try in which order."""
    number, account = errand.subject.split()
    if not (question := _open(tx, int(number))):
        return None
    notify = app.access.account(tx, account).notify
    if notify.to == "off":
        return None
    if quiet := _quiet_for(notify, tx.now, app.settings.timezone):
        return app.errands.schedule(tx, "ping", errand.subject, delay=quiet)
    accounts = [
        each
        for each in app.access.person(tx, account)
        if not question.approval or app.access.role(each) == "owner"
    ]
    # A platform that is down comes last, so that the ping needn't wait for it.
    accounts.sort(key=lambda each: (_is_down(app, each.id), not each.id.startswith(f"{notify.to}:")))
    if accounts:
        _try(app, tx, question.id, account, [each.id for each in accounts])


async def send(app: Services, errand: Errand) -> Finish:
    number, asked = errand.subject.split()
    account, *others = errand.detail.split()
    if not await app.store.run(lambda tx: _open(tx, int(number))):
        return lambda tx: None
    try:
        place = await private_place(app, account)
    except PlatformError as error:
        if isinstance(error, RetryAfter | Unavailable) and not others:
            raise
        return lambda tx: _try(app, tx, int(number), asked, others)
    return partial(_show, app, int(number), place, account, (asked, *others))


def bounced(app: Services, tx: Tx, posting: Posting, ping: tuple[str, ...]) -> None:
    if card := cards.in_slot(tx, posting.slot):
        tx.cards.remove(card.id)
        _try(app, tx, card.question, ping[0], ping[1:])


def _try(app: Services, tx: Tx, number: int, asked: str, accounts: Sequence[str]) -> None:
    if accounts:
        app.errands.schedule(tx, "send_ping", f"{number} {asked}", detail=" ".join(accounts))
    elif question := _open(tx, number):
        _mention(app, tx, question, asked)


def _show(app: Services, number: int, place: Place, account: str, ping: tuple[str, ...], tx: Tx) -> None:
    if not (question := _open(tx, number)):
        return
    chats = {places.chat_of(places.place_of(tx.places[card.place])) for card in tx.cards.of(number)}
    if places.chat_of(place) not in chats:
        language = app.access.language(app.access.account(tx, account), question.origin.language)
        cards.show(app, tx, question, place, language, ping=ping)


def _mention(app: Services, tx: Tx, question: Question, asked: str) -> None:
    place, language = places.where(tx, tx.conversations[question.conversation]), question.origin.language
    here = [each for each in app.access.person(tx, asked) if each.id.startswith(f"{place.platform}:")]
    if here and not place.private:
        app.outbox.post(
            tx,
            Parcel(place=place, language=language),
            texts.text(language, "inbox.no_dm", number=question.id),
            about=f"question:{question.id}",
            mention=Sender(here[0].id.partition(":")[2], here[0].name),
        )


def _open(tx: Tx, number: int) -> Question | None:
    question = tx.questions.find(number)
    return question if question and question.state == "open" else None


def _is_down(app: Services, account: str) -> bool:
    platform = app.platforms.get(account.partition(":")[0])
    return not platform or bool(platform.problem)


def _quiet_for(notify: Notify, now: float, timezone: str | None) -> float:
    """Seconds until it is worth looking again, or 0 outside quiet hours."""
    if not notify.quiet:
        return 0
    start, end = notify.quiet
    time = local_time(now, notify.timezone or timezone)
    minute = time.hour * 60 + time.minute
    if (minute - start) % _DAY_MINUTES >= (end - start) % _DAY_MINUTES:
        return 0
    # At most half an hour, so that a change of the clocks or of the hours is noticed.
    return min((end - minute) % _DAY_MINUTES * 60 - time.second, 1800)
