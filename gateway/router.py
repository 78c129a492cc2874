"""Decides where each inbound event goes, in the transaction that accepts it. It never waits for a turn."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from adapters.contract import Act, Inbound, Invoked, Pressed, Quote, Said, ThreadDeleted
from core.model.text import valid
from core.store.transaction import Tx
from gateway import places
from gateway.access import account_of
from gateway.commands import people, table
from gateway.commands.parse import Typed, parse
from gateway.features import gather, inbox, research, side, talk
from gateway.services import Services
from gateway.visit import Refusal, Visit

log = logging.getLogger(__name__)

_NEVER_THROTTLED = ("stop", "answer")


def accept(app: Services, event: Inbound, tx: Tx) -> None:
    if isinstance(event, Said) and not (_is_for_us(tx, event) or gather.expects(tx, event)):
        return None
    if not tx.accepted.first_time(f"{event.place.platform}:{event.key}", tx.now):
        return None
    if isinstance(event, ThreadDeleted):
        return side.thread_gone(app, tx, event.place)
    act = _cleaned(app, event)
    if isinstance(act, Said):
        act = gather.rejoin(tx, act)
    if visit := Visit.of(app, tx, act):
        _note_presence(visit)
        _guarded(visit, _hold_or_handle)
        toast = visit.toast
    else:
        if (known := tx.accounts.find(account_of(act))) and known.roles:  # the role was taken away
            tx.accounts.change(known.id, roles=())
        toast = people.stranger(app, tx, act)
    if isinstance(act, Pressed):
        platform = app.platforms[act.place.platform]
        tx.after(lambda: app.tasks.start(platform.toast(act, toast)))


def handle(visit: Visit) -> None:
    """For a visit that is whole."""
    act, tx = visit.act, visit.tx
    if isinstance(act, Said):
        if not _is_for_us(tx, act):
            return
        # Marked first, so that even a message which is then refused can't be quoted into a main conversation.
        if parse(act.text) or side.is_thread(visit) or ":" in visit.quote_is_about:
            visit.mark(places.ASIDE)
    _guarded(visit, _dispatch)


def _hold_or_handle(visit: Visit) -> None:
    if isinstance(said := visit.act, Said):
        typed = parse(said.text)
        if gather.hold(visit, said, urgent=bool(typed and typed.name in table.COMMANDS)):
            return
    handle(visit)


def _dispatch(visit: Visit) -> None:
    match act := visit.act:
        case Pressed():
            table.press(visit, act.button)
        case Invoked():
            if _within_limits(visit, act.command, act.argument):
                table.run(visit, Typed(act.command, act.argument.strip()))
        case Said():
            typed = parse(act.text)
            if not _within_limits(visit, typed.name if typed else "", act.text):
                return
            if typed:
                table.run(visit, typed)
            elif (
                act.text.strip() or visit.extras or not act.attachments
            ):  # else its files failed, and it was told
                _route(visit, act.text.strip())


def _route(visit: Visit, text: str) -> None:
    """Only what a message replies to can send it anywhere but to the place's current conversation."""
    kind, _, number = visit.quote_is_about.partition(":")
    if kind == "question":
        inbox.answer_typed(visit, int(number), text)
    elif kind == "research":
        research.multi_turn(visit, text)
    elif kind == "side" and not side.is_thread(visit):
        talk.say(visit, side.replied_to(visit) or side.fork_chain(visit), text)
    else:
        talk.say(visit, talk.here(visit), text)


def _guarded(visit: Visit, work: Callable[[Visit], None]) -> None:
    """Whatever goes wrong, the person hears of it, and nobody else is held up."""
    try:
        with visit.tx.attempt():
            work(visit)
    except Refusal as refusal:
        visit.tell(refusal.key, **refusal.values)
    except Exception as error:
        log.exception("A message could not be handled")
        visit.tell("notice.broken", error=type(error).__name__)


def _is_for_us(tx: Tx, said: Said) -> bool:
    if said.addressed or parse(said.text):
        return True
    known = tx.places.find(said.place.key)
    return bool(known and known.side_of)


def _within_limits(visit: Visit, command: str, text: str) -> bool:
    settings, access, account = visit.app.settings, visit.app.access, visit.account.id
    if len(text) > settings.max_message_chars:
        raise Refusal("refusal.too_long", limit=f"{settings.max_message_chars:,}")
    # Going by when it was sent keeps a backlog after downtime from counting as a flood.
    sent_at = (isinstance(visit.act, Said) and visit.act.sent_at) or visit.tx.now
    if visit.actor.owner or command in _NEVER_THROTTLED or access.messages.allows(account, sent_at):
        return True
    if access.slow_downs.allows(f"{account} {visit.place.key}", visit.tx.now):
        raise Refusal("refusal.too_fast", limit=settings.max_messages_per_minute)
    return False


def _note_presence(visit: Visit) -> None:
    tx, place, account = visit.tx, visit.place, visit.account
    places.remember(tx, place)
    if visit.message:
        tx.places.change(place.key, last_message=visit.message, active_at=tx.now)
    seen = replace(account, name=visit.actor.name, heard_language=visit.language)
    if place.private and not isinstance(visit.act, Pressed):
        seen = replace(seen, dm=place.key, wrote_at=tx.now)
    if seen != tx.accounts.find(account.id):
        tx.accounts.add(seen, replace=True)
    visit.account = seen
    tx.after(partial(visit.app.access.admitted.add, account.id))


def _cleaned(app: Services, act: Act) -> Act:
    """Text that can be stored, and that holds none of the gateway's own secrets."""

    def clean(text: str) -> str:
        return app.redact(valid(text))

    def clean_quote(quote: Quote | None) -> Quote | None:
        return quote and replace(quote, author=clean(quote.author), text=clean(quote.text))

    sender = replace(act.sender, name=valid(act.sender.name))
    act = replace(act, sender=sender, anchor=clean_quote(act.anchor), place_title="")
    match act:
        case Said():
            files = tuple(replace(each, name=valid(each.name)) for each in act.attachments)
            return replace(act, text=clean(act.text), quote=clean_quote(act.quote), attachments=files)
        case Invoked():
            return replace(act, argument=clean(act.argument))
        case Pressed():
            return replace(act, text=act.text and clean(act.text))
