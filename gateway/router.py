"""Decides where each inbound event goes, in the transaction that accepts it. It never waits for a turn."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from adapters.contract import Act, Attachment, Inbound, Invoked, Pressed, Quote, Said, ThreadDeleted
from core.model.text import valid
from core.store.transaction import Tx
from gateway import admission, places
from gateway.commands import table
from gateway.commands.parse import Typed, parse
from gateway.features import edits, gather, inbox, research, side, talk
from gateway.services import Services
from gateway.visit import Refusal, Visit

log = logging.getLogger(__name__)


def accept(app: Services, event: Inbound, tx: Tx) -> None:
    if isinstance(event, Said) and not (_is_for_us(tx, event) or gather.expects(tx, event)):
        return None
    if not tx.accepted.first_time(f"{event.place.platform}:{event.key}", tx.now):
        return None
    if isinstance(event, ThreadDeleted):
        return side.thread_gone(app, tx, event.place)
    act = _cleaned(app, event)
    if isinstance(act, Said) and act.edited:
        return _edited(app, tx, act)
    if isinstance(act, Said):
        act = gather.rejoin(tx, act)
    app.access.note_roles(tx, act)
    if visit := Visit.of(app, tx, act):
        _note_presence(visit)
        _hold_or_handle(visit)
        toast = visit.toast
    else:
        toast = admission.stranger(app, tx, act)
    if isinstance(act, Pressed):
        platform = app.platforms[act.place.platform]
        tx.after(lambda: app.tasks.start(platform.toast(act, toast)))


def handle(visit: Visit) -> None:
    """For a visit that is whole."""
    if isinstance(said := visit.act, Said):
        if not _is_for_us(visit.tx, said):
            return
        visit.act = replace(said, addressed=places.addresses_us(visit.tx, said))
        _mark_if_aside(visit)
    _guarded(visit, _dispatch)


def _edited(app: Services, tx: Tx, edit: Said) -> None:
    visit = Visit.of(app, tx, edit)
    if not (visit and tx.places.find(edit.place.key)) or edit.forwards:
        return
    if (
        len(edit.text) <= app.settings.max_message_chars
        and visit.keeps_pace()
        and not gather.revise(tx, edit)
    ):
        _guarded(visit, partial(edits.take, edit=edit))


def _hold_or_handle(visit: Visit) -> None:
    if isinstance(said := visit.act, Said) and gather.must_wait(visit, said):
        _mark_if_aside(visit)
        _guarded(visit, partial(gather.hold, said=said))
    else:
        handle(visit)


def _mark_if_aside(visit: Visit) -> None:
    """Comes first, so that even a held or refused message can't be quoted into a main conversation."""
    if visit.command or side.is_thread(visit) or ":" in visit.quote_is_about:
        visit.mark(places.NOT_FOR_MAIN)


def _dispatch(visit: Visit) -> None:
    act, settings = visit.act, visit.app.settings
    if isinstance(act, Pressed):
        if not (act.button.startswith("q:") or visit.keeps_pace()):  # an answer is always taken
            raise Refusal("refusal.too_fast", limit=settings.max_messages_per_minute)
        return table.press(visit, act.button)
    text = act.text if isinstance(act, Said) else act.argument
    if len(text) > settings.max_message_chars:
        raise Refusal("refusal.too_long", limit=f"{settings.max_message_chars:,}")
    if not visit.keeps_pace():
        return visit.tell_once("refusal.too_fast", limit=settings.max_messages_per_minute)
    if isinstance(act, Said):
        _report_omissions(visit, act)
    if command := visit.command:
        if isinstance(act, Said) and act.tail_of:
            return _late_tail(visit, act, command)
        return table.run(visit, command)
    all_left_out = visit.omissions and not (visit.words(text.strip()) or visit.forwards)
    if not all_left_out:  # else the person has been told, and the agent has nothing to answer
        _route(visit, text.strip())


def _report_omissions(visit: Visit, said: Said) -> None:
    if kinds := ", ".join(dict.fromkeys(said.left_out)):
        visit.omissions.append(f"[This message also held what can't be passed on to you: {kinds}.]")
        visit.tell("files.left_out", kinds=kinds)
    if len(visit.forwards) < len(said.forwards):
        visit.omissions.append("[This also forwards a message of Sidegate's own, which is left out.]")
        visit.tell("files.own_forward")


def _late_tail(visit: Visit, tail: Said, command: Typed) -> None:
    """Its head's command has run, and must not run again on the tail alone."""
    if command.name == "side":
        side.take_tail(visit, tail.tail_of, command.argument)
    elif tail.addressed or command.name in table.COMMANDS:  # else perhaps another bot's command
        raise Refusal("refusal.late_tail", name=command.name[:40])


def _route(visit: Visit, text: str) -> None:
    """Only what a message replies to can send it anywhere but to the place's current conversation."""
    if not visit.forwards and (number := visit.replies_to("question")):
        inbox.answer_typed(visit, number, text)
    elif visit.replies_to("research"):
        research.multi_turn(visit, text)
    else:
        talk.message(visit, text)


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
    return places.addresses_us(tx, said) or bool(parse(said.text))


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

    def clean_files(files: tuple[Attachment, ...]) -> tuple[Attachment, ...]:
        return tuple(replace(each, name=valid(each.name)) for each in files)

    def clean_quote(quote: Quote) -> Quote:
        files = clean_files(quote.attachments)
        return replace(quote, author=clean(quote.author), text=clean(quote.text), attachments=files)

    sender = replace(act.sender, name=valid(act.sender.name))
    act = replace(act, sender=sender, anchor=act.anchor and clean_quote(act.anchor))
    match act:
        case Said():
            return replace(
                act,
                text=clean(act.text),
                quote=act.quote and clean_quote(act.quote),
                forwards=tuple(map(clean_quote, act.forwards)),
                attachments=clean_files(act.attachments),
            )
        case Invoked():
            return replace(act, argument=clean(act.argument))
        case Pressed():
            return replace(act, text=act.text and clean(act.text))
