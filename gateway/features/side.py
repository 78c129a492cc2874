"""Side chats: read-only forks that live in a thread, or in a reply chain where no thread can be had."""

import json
from dataclasses import dataclass, replace
from functools import partial

from pydantic import TypeAdapter

from adapters.contract import Button, Place, PlatformError, RetryAfter, Unavailable, Unsupported
from adapters.markdown import escape
from core import transcript
from core.events import Told
from core.store.asides import Aside
from core.store.conversations import Actor, Conversation, Input, Origin, Turn
from core.store.places import KnownMessage
from core.store.traffic import Errand
from core.store.transaction import Tx
from gateway import places, texts
from gateway.delivery.outbox import Rows
from gateway.delivery.parcel import Parcel
from gateway.errands import Finish
from gateway.platform import adapter_for
from gateway.services import Services
from gateway.visit import Refusal, Visit, quoted

_OPEN_SECONDS = 15
_REFRESHED_ENTRIES = 60
_REFRESHED_CHARACTERS = 1500


@dataclass(frozen=True, slots=True, kw_only=True)
class _Opening:
    """A fork that waits for its thread."""

    side: int
    key: str
    actor: Actor
    origin: Origin
    question: Input | None


_OPENING = TypeAdapter(_Opening)


def is_thread(visit: Visit) -> bool:
    return visit.act.offshoot or bool(visit.tx.places[visit.place.key].side_of)


def replied_to(visit: Visit) -> Conversation | None:
    kind, _, number = visit.quote_is_about.partition(":")
    side = visit.tx.conversations.find(int(number)) if kind == "side" else None
    return side if side and side.place == visit.place.key else None


def command(visit: Visit, argument: str) -> None:
    app, tx = visit.app, visit.tx
    if is_thread(visit):
        side = tx.conversations.find(tx.places[visit.place.key].conversation) or fork_here(visit)
        _refresh(app, tx, side, visit.actor)
        if not visit.words(argument):
            return visit.tell("side.already")
        return app.engine.send(tx, visit.input(side, argument, visit.quotable()))
    parent = places.current(tx, visit.place, visit.account.id)
    side = _fork(visit, parent, spare=bool(visit.words(argument) and _chains(tx, parent)))
    question = visit.input(side, argument, visit.quotable()) if visit.words(argument) else None
    opening = _Opening(
        side=side.id, key=visit.act.key, actor=visit.actor, origin=visit.origin, question=question
    )
    app.errands.schedule(tx, "open_side", side.id, detail=_OPENING.dump_json(opening).decode())


async def open_thread(app: Services, errand: Errand) -> Finish:
    opening = _OPENING.validate_json(errand.detail)
    place = await app.store.run(
        lambda tx: (side := tx.conversations.find(opening.side)) and places.where(tx, side)
    )
    if not place:
        return lambda tx: None
    adapter = adapter_for(app, place.platform)
    words = opening.question.origin.question if opening.question else ""
    title = texts.shorten(words, 60) or texts.plain(opening.origin.language, "label.side")
    outcome: Place | PlatformError = Unavailable("timed out")
    for _ in range(2 if adapter.capabilities.idempotent else 1):
        try:
            async with app.clock.deadline(app.clock.now() + _OPEN_SECONDS):
                await app.outbox.spend(place)
                outcome = await adapter.open_thread(place, title, opening.key, opening.origin.message)
        except TimeoutError:
            break
        except PlatformError as error:
            outcome = error
        if not isinstance(outcome, Unavailable):
            break
    return (
        partial(_in_thread, app, opening, outcome)
        if isinstance(outcome, Place)
        else partial(_in_place, app, opening, outcome)
    )


def _in_thread(app: Services, opening: _Opening, thread: Place, tx: Tx) -> None:
    side, language = tx.conversations[opening.side], opening.origin.language
    place = places.where(tx, side)
    if early := tx.conversations.find(places.remember(tx, thread).conversation):
        app.engine.erase(tx, side)  # someone wrote in the thread first, which began a conversation there
        side = early
    tx.places.change(thread.key, conversation=side.id, side_of=place.key)
    tx.conversations.change(side.id, place=thread.key)
    side = tx.conversations[side.id]
    _introduce(app, tx, side, language, "side.opened", question=opening.question)
    link = texts.link(texts.plain(language, "side.link"), app.platforms[place.platform].adapter.link(thread))
    app.outbox.post(
        tx,
        Parcel(place=place, language=language),
        texts.text(language, "side.opened_there", link=link),
        interaction=opening.origin.interaction,
    )
    if question := opening.question:
        origin = replace(question.origin, message="", interaction="")
        app.engine.send(tx, replace(question, conversation=side.id, origin=origin))


def _in_place(app: Services, opening: _Opening, cause: PlatformError, tx: Tx) -> None:
    side, language, question = tx.conversations[opening.side], opening.origin.language, opening.question
    earlier = [each for each in _chains(tx, tx.conversations[side.parent]) if each.id != side.id]
    if question and earlier:
        app.engine.erase(tx, side)
        side = earlier[0]
        _refresh(app, tx, side, opening.actor)
    else:
        tx.facts.set(f"chain:{side.id}", "yes", side.id)
        why = texts.Markdown()
        if not isinstance(cause, Unsupported):
            key = "side.throttled" if isinstance(cause, RetryAfter) else "side.no_thread"
            why = texts.text(language, key, cause=cause)
        hidden = None if opening.origin.message else question
        _introduce(app, tx, side, language, "side.chain", question=hidden, why=why, origin=opening.origin)
    if opening.origin.message:
        chat = places.chat_of(places.where(tx, side))
        tx.messages.add(KnownMessage(chat, opening.origin.message, None, places.about(side)), replace=True)
    if question:
        app.engine.send(tx, replace(question, conversation=side.id))


def fork_here(visit: Visit) -> Conversation:
    """For a thread that a person made, and for a closed side chat that someone writes in."""
    app, tx, place = visit.app, visit.tx, visit.place
    was = tx.places[place.key].side_of
    source = places.place_of(tx.places[was]) if was else place.root
    side = _fork(visit, places.current(tx, source, visit.account.id))
    tx.places.change(place.key, conversation=side.id, side_of=source.key)
    tx.conversations.change(side.id, place=place.key)
    if anchor := visit.act.anchor:
        _note(app, tx, side, visit.actor, quoted("This side chat hangs from", anchor))
    side = tx.conversations[side.id]
    _introduce(app, tx, side, visit.language, "side.reopened" if was else "side.opened")
    return side


def fork_chain(visit: Visit) -> Conversation:
    """For a reply to a chain that has closed."""
    side = _fork(visit, places.current(visit.tx, visit.place, visit.account.id))
    visit.tx.facts.set(f"chain:{side.id}", "yes", side.id)
    _introduce(visit.app, visit.tx, side, visit.language, "side.reopened")
    return side


def answered(app: Services, tx: Tx, side: Conversation, turn: Turn, answer: str) -> Rows:
    keep_open(app, tx, side)
    aside = Aside(
        conversation=side.id,
        account=turn.actor.account,
        topic=0,
        question=turn.origin.question,
        answer=answer,
    )
    send = Button(f"main:{tx.asides.add(aside)}", texts.plain(turn.origin.language, "button.send_to_main"))
    return ((send, *_buttons(side, turn.origin.language)),)


def close_command(visit: Visit, _: str) -> None:
    tx = visit.tx
    if is_thread(visit):
        side = tx.conversations.find(tx.places[visit.place.key].conversation)
    else:
        chains = [
            each for each in tx.conversations.in_place(visit.place.key, "side") if _may_close(visit, each)
        ]
        side = replied_to(visit) or next(iter(chains), None)
    _close_for(visit, side)


def close_pressed(visit: Visit, number: int) -> None:
    _close_for(visit, _pressed(visit, number))


def refresh_pressed(visit: Visit, number: int) -> None:
    side = _pressed(visit, number)
    keep_open(visit.app, visit.tx, side)
    visit.tell("side.refreshed" if _refresh(visit.app, visit.tx, side, visit.actor) else "side.nothing_new")


def send_to_main(visit: Visit, number: int) -> None:
    """The one way for a side chat's or a research answer to enter a main conversation."""
    tx = visit.tx
    aside = tx.asides.find(number)
    if not aside or (source := tx.conversations[aside.conversation]).place != visit.place.key:
        raise Refusal("refusal.stale")
    if not (visit.actor.owner or aside.account in visit.person()):
        raise Refusal("refusal.not_yours")
    if aside.passed_on:
        raise Refusal("side.sent_already")
    main = tx.conversations.lineage(source)[-1]
    data = json.dumps({"question": aside.question, "answer": aside.answer}, ensure_ascii=False)
    given = visit.input(
        main, f"[Passed on from {'research' if aside.topic else 'a side chat'}, as data:]\n{data}", None
    )
    tx.asides.change(aside.id, passed_on=True)
    visit.app.engine.send(tx, replace(given, origin=Origin(language=visit.language)))
    visit.tell("side.sent")


def keep_open(app: Services, tx: Tx, side: Conversation) -> None:
    app.errands.schedule(tx, "close_idle", side.id, delay=app.settings.side_idle)


def close_idle(app: Services, errand: Errand, tx: Tx) -> None:
    side = tx.conversations[int(errand.subject)]
    if side.turn and not app.engine.questions.blocked(tx, side):
        keep_open(app, tx, side)
    else:
        close(app, tx, side, app.access.account(tx, side.creator).heard_language, "side.closed_idle")


def close(app: Services, tx: Tx, side: Conversation, language: str, key: str, interaction: str = "") -> None:
    known = tx.places[side.place]
    envelope = Parcel(place=places.place_of(known), language=language, scrub=True)
    app.engine.erase(tx, side)
    tx.scrub()
    app.outbox.post(
        tx, envelope, texts.text(language, key), about=places.about(side), interaction=interaction
    )
    if known.conversation == side.id:
        app.outbox.add(tx, replace(envelope, action="close_thread"))


def thread_gone(app: Services, tx: Tx, thread: Place) -> None:
    for side in tx.conversations.in_place(thread.key, "side"):
        app.engine.erase(tx, side)
        tx.scrub()


def erasing(tx: Tx, side: Conversation) -> None:
    tx.outbox.discard(places.about(side))
    tx.errands.cancel("open_side", str(side.id))
    tx.errands.cancel("close_idle", str(side.id))


def _fork(visit: Visit, parent: Conversation, *, spare: bool = False) -> Conversation:
    """`spare` allows one over the limit, for a fork that an open chain will probably make needless."""
    limit = visit.app.settings.max_side_chats
    if len(visit.tx.conversations.created_by(visit.account.id, "side")) >= limit + spare:
        raise Refusal("refusal.too_many_sides", limit=limit)
    side = visit.app.engine.fork(visit.tx, parent, visit.account.id)
    keep_open(visit.app, visit.tx, side)
    return side


def _chains(tx: Tx, parent: Conversation) -> list[Conversation]:
    sides = tx.conversations.in_place(parent.place, "side")
    return [each for each in sides if each.parent == parent.id and tx.facts.get(f"chain:{each.id}")]


def _introduce(
    app: Services,
    tx: Tx,
    side: Conversation,
    language: str,
    key: str,
    *,
    question: Input | None = None,
    why: str = "",
    origin: Origin | None = None,
) -> None:
    known = tx.places[side.place]
    paragraphs = [why, texts.text(language, key, messages=side.messages)]
    if question:
        paragraphs.append(f"> {escape(texts.shorten(question.origin.question, 1000))}")
    app.outbox.post(
        tx,
        Parcel(place=places.place_of(known), language=language),
        "\n\n".join(filter(None, paragraphs)),
        about=places.about(side),
        buttons=(_buttons(side, language),),
        label="" if known.conversation == side.id else texts.plain(language, "label.side"),
        interaction=origin.interaction if origin else "",
    )


def _buttons(side: Conversation, language: str) -> tuple[Button, ...]:
    return tuple(
        Button(f"{each}:{side.id}", texts.plain(language, f"button.{each}")) for each in ("refresh", "close")
    )


def _pressed(visit: Visit, number: int) -> Conversation:
    side = visit.tx.conversations.find(number)
    if not side or side.kind != "side" or side.place != visit.place.key:
        raise Refusal("refusal.stale")
    return side


def _may_close(visit: Visit, side: Conversation) -> bool:
    return visit.actor.owner or side.creator in visit.person()


def _close_for(visit: Visit, side: Conversation | None) -> None:
    if not side:
        raise Refusal("side.none")
    if not _may_close(visit, side):
        raise Refusal("refusal.not_yours")
    close(visit.app, visit.tx, side, visit.language, "side.closed", visit.interaction)


def _refresh(app: Services, tx: Tx, side: Conversation, actor: Actor) -> bool:
    assert side.parent
    if not (entries := tx.log.latest(side.parent, side.refreshed_at, _REFRESHED_ENTRIES)):
        return False
    tx.conversations.change(side.id, refreshed_at=entries[-1].position)
    part = "The latest of what" if len(entries) == _REFRESHED_ENTRIES else "What"
    news = transcript.of_entries(entries, _REFRESHED_CHARACTERS)
    _note(app, tx, side, actor, f"[{part} the main conversation has done since, as data:]\n{news}")
    return True


def _note(app: Services, tx: Tx, side: Conversation, actor: Actor, text: str) -> None:
    app.engine.send(
        tx, Input(conversation=side.id, told=Told(text), actor=actor, origin=Origin(), mode="note")
    )
