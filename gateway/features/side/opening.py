"""`/side`: forks at once, then finds the fork a home: a thread, or failing that a reply chain."""

from dataclasses import dataclass, replace
from functools import partial

from pydantic import TypeAdapter

from adapters.contract import Place, PlatformError, RetryAfter, Unavailable, Unsupported
from core.store.conversations import Actor, Conversation, Input, Origin
from core.store.traffic import Errand
from core.store.transaction import Tx
from gateway import places, texts
from gateway.delivery.parcel import Parcel
from gateway.errands import Finish
from gateway.features.side import forks
from gateway.features.submitting import submit
from gateway.platform import adapter_for
from gateway.services import Services
from gateway.visit import Refusal, Visit

_PATIENCE_SECONDS = 15
_TRIES = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class _Opening:
    """A fork that waits for its thread."""

    side: int
    key: str
    actor: Actor
    origin: Origin
    messages: tuple[str, ...]
    question: Input | None

    @property
    def words(self) -> str:
        return self.question.origin.question if self.question else ""


_OPENING = TypeAdapter(_Opening)


def command(visit: Visit, argument: str) -> None:
    tx, asks = visit.tx, bool(visit.words(argument))
    if forks.is_thread(visit):
        if side := tx.conversations.find(tx.places[visit.place.key].conversation):
            return _go_on(visit, side, argument)
        side = forks.fork_here(visit)
        return _go_on(visit, side, argument) if asks else None
    if asks and (side := forks.replied_to(visit)):
        return _go_on(visit, side, argument)
    parent = places.current(tx, visit.place, visit.account.id)
    chain = forks.chain_of(tx, parent, visit.account.id) if asks else None
    if chain and (chain.turn or forks.at_limit(visit)):
        return _go_on(visit, chain, argument)
    # Even beside an idle chain a thread is tried first, since what stood in its way may have passed.
    side = forks.fork(visit, parent)
    opening = _Opening(
        side=side.id,
        key=visit.act.key,
        actor=visit.actor,
        origin=visit.origin,
        messages=tuple(visit.messages),
        question=visit.input(chain or side, argument, visit.quotable()) if asks else None,
    )
    _note_destination(tx, visit.place, visit.message, side)
    visit.app.errands.schedule(tx, "open_side", side.id, detail=_OPENING.dump_json(opening).decode())


def _go_on(visit: Visit, side: Conversation, argument: str) -> None:
    forks.refresh(visit.app, visit.tx, side, visit.actor)
    if not visit.words(argument):
        return visit.tell("side.already")
    visit.mark(places.about(side))
    _note_destination(visit.tx, visit.place, visit.message, side)
    submit(visit, side, argument)


def take_tail(visit: Visit, head: str, words: str) -> None:
    """The late rest of the `/side` message `head` goes to the side chat that took that message."""
    tx = visit.tx
    side = tx.conversations.find(int(tx.facts.get(_destination(visit.place, head)) or 0))
    if not side:
        raise Refusal("refusal.late_tail", name="side")
    if not visit.words(words):
        return None
    has_home = forks.has_home(tx, side)
    if has_home and side.place == visit.place.key:
        return _go_on(visit, side, words)
    _note_destination(tx, visit.place, visit.message, side)
    tail = visit.input(side, words, None)
    if has_home:
        visit.app.engine.send(tx, _moved_to(side, tail))
    else:
        tx.inputs.add(tail)  # to follow the question, once the thread is open


def _destination(place: Place, message: str) -> str:
    return f"destination:{places.chat_of(place)}:{message}"


def _note_destination(tx: Tx, place: Place, message: str, side: Conversation) -> None:
    if message:
        tx.facts.set(_destination(place, message), str(side.id), side.id)


def _moved_to(side: Conversation, given: Input) -> Input:
    """In a thread, the answer can't reply to what was written outside it."""
    return replace(given, conversation=side.id, origin=replace(given.origin, message="", interaction=""))


def _take_words(tx: Tx, opening: _Opening) -> list[Input]:
    """The question, and what has come for the fork while it had no home."""
    later = tx.inputs.of(opening.side)
    for each in later:
        tx.inputs.remove(each.id)
    return [replace(each, id=0) for each in (opening.question, *later) if each]


async def open_thread(app: Services, errand: Errand) -> Finish:
    opening = _OPENING.validate_json(errand.detail)
    place = await app.store.run(
        lambda tx: (side := tx.conversations.find(opening.side)) and places.where(tx, side)
    )
    if not place:
        return lambda tx: None
    adapter = adapter_for(app, place.platform)
    if errand.attempts and not adapter.capabilities.idempotent:  # another try might make a second thread
        return partial(_in_place, app, opening, Unavailable("Sidegate was restarted meanwhile"))
    try:
        return partial(_in_thread, app, opening, await _new_thread(app, place, opening))
    except TimeoutError:
        return partial(_in_place, app, opening, Unavailable("timed out"))
    except PlatformError as error:
        return partial(_in_place, app, opening, error)


async def _new_thread(app: Services, place: Place, opening: _Opening) -> Place:
    """Waits out a short throttle, and repeats a failed request where that can't make a second thread."""
    adapter, deadline = adapter_for(app, place.platform), app.clock.now() + _PATIENCE_SECONDS
    title = texts.shorten(opening.words, 60) or texts.plain(opening.origin.language, "label.side")

    async def attempt() -> Place:
        await app.outbox.spend(place)
        return await adapter.open_thread(place, title, opening.key, opening.origin.message)

    async with app.clock.deadline(deadline):
        for _ in range(_TRIES - 1):
            try:
                return await attempt()
            except RetryAfter as throttle:
                if app.clock.now() + throttle.seconds >= deadline:
                    raise
                await app.clock.sleep(throttle.seconds)
            except Unavailable:
                if not adapter.capabilities.idempotent:
                    raise
        return await attempt()


def _in_thread(app: Services, opening: _Opening, thread: Place, tx: Tx) -> None:
    side, language = tx.conversations[opening.side], opening.origin.language
    place, words = places.where(tx, side), _take_words(tx, opening)
    early = tx.conversations.find(places.remember(tx, thread).conversation)
    if early and early.kind == "side":  # someone wrote in the thread first, which forked there already
        app.engine.erase(tx, side)
        side = early
    side = forks.move_to_thread(tx, side, thread.key, place.key)
    forks.introduce(app, tx, side, language, "side.opened", question=opening.words)
    link = texts.link(texts.plain(language, "side.link"), app.platforms[place.platform].adapter.link(thread))
    app.outbox.post(
        tx,
        Parcel(place=place, language=language),
        texts.text(language, "side.opened_there", link=link),
        interaction=opening.origin.interaction,
    )
    for each in words:
        _note_destination(tx, place, each.origin.message, side)
        app.engine.send(tx, _moved_to(side, each))


def _in_place(app: Services, opening: _Opening, cause: PlatformError, tx: Tx) -> None:
    side, origin, words = tx.conversations[opening.side], opening.origin, _take_words(tx, opening)
    if opening.question and (chain := forks.chain_of(tx, tx.conversations[side.parent], side.creator)):
        app.engine.erase(tx, side)
        side = chain
        forks.refresh(app, tx, side, opening.actor)
    else:
        forks.make_chain(tx, side)
        forks.introduce(
            app,
            tx,
            side,
            origin.language,
            "side.chain",
            why=_why_no_thread(origin.language, cause),
            question="" if origin.message else opening.words,
            interaction=origin.interaction,
        )
    place = places.where(tx, side)
    places.mark(tx, place, opening.messages, places.about(side))
    for each in words:
        _note_destination(tx, place, each.origin.message, side)
        app.engine.send(tx, replace(each, conversation=side.id))


def _why_no_thread(language: str, cause: PlatformError) -> str:
    if isinstance(cause, Unsupported):  # nobody expects one here
        return ""
    key = "side.throttled" if isinstance(cause, RetryAfter) else "side.no_thread"
    return texts.text(language, key, cause=cause)
