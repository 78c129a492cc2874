"""Holds back the messages that aren't whole yet: a cut paste, an album, or one with files to fetch.

A person's later messages in that place wait behind them, so that a file sent before `/new` goes to the old
conversation. No other message ever waits.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from pydantic import TypeAdapter

from adapters.contract import Act, Said
from core.store.places import ASIDE
from core.store.traffic import HeldMessage, PasteHead
from core.store.transaction import Tx
from gateway.chat import prompts
from gateway.chat.parse import parse
from gateway.chat.request import ChatRequest
from gateway.inbound import attachments
from gateway.people.access import account_of
from gateway.support import places
from gateway.support.deferred import WorkKind

GATHER = WorkKind("gather", str)
"""The detail names the queue whose first message is to be handed on."""
_SAID = TypeAdapter(Said)

MAX_HELD = 100
WAIT_SECONDS = 1
_SENT_TOGETHER_SECONDS = 3


def expects(tx: Tx, said: Said) -> bool:
    """Whether it may be part of something that is meant for the bot, though it doesn't look so alone."""
    return bool(is_unfinished(said) or tx.held.count(_queue_of(said)) or _late_head(tx, said))


def is_tail(tx: Tx, said: Said) -> bool:
    """Whether it is a reply that goes on from the last message held. A client may make each piece a reply."""
    return bool(said.quote and (ahead := in_queue(tx, _queue_of(said))) and _continues(ahead[-1], said))


def must_wait(request: ChatRequest, said: Said) -> bool:
    if is_unfinished(said) or attachments.wanted(request):
        return True
    ahead = in_queue(request.tx, _queue_of(said))
    urgent = request.command and request.command.declared.urgent
    return bool(ahead) and (not urgent or _continues(ahead[-1], said))


def hold(request: ChatRequest, said: Said) -> None:
    tx, queue = request.tx, _queue_of(said)
    ahead = in_queue(tx, queue)
    continues = ahead and _continues(ahead[-1], said)
    if continues and tx.messages.about(places.chat_of(said.place), ahead[-1].message):
        request.mark(ASIDE)
    if len(ahead) >= MAX_HELD:
        return request.tell_once("refusal.queue_full", limit=MAX_HELD)
    tx.held.add(HeldMessage(queue=queue, event=_SAID.dump_json(said).decode()))
    if continues or not ahead:  # Otherwise the release of those ahead leads on to it.
        schedule(tx, said)


def revise(tx: Tx, edit: Said) -> bool:
    """Puts an edit's words into its message, if that is still held."""
    queue = _queue_of(edit)
    for row, said in zip(tx.held.in_queue(queue), in_queue(tx, queue), strict=True):
        if said.message == edit.message:
            revised = prompts.complete(tx, replace(said, text=edit.text))
            tx.held.change(row.id, event=_SAID.dump_json(revised).decode())
            GATHER.restart(tx, queue)  # A release under way has read the old words.
            return True
    return False


def drop(spool_dir: Path, request: ChatRequest) -> int:
    """Drops and counts the person's held messages, so that none begins a turn after `/stop`."""
    tx, queue = request.tx, _queue_of(request.act)
    if not (waiting := in_queue(tx, queue)):
        return 0
    for each in tx.held.in_queue(queue):
        tx.held.remove(each.id)
    GATHER.cancel(tx, queue)
    tx.after(lambda: attachments.tidy(spool_dir, waiting[0]))
    return 1 + sum(not _continues(*pair) for pair in pairwise(waiting))


def rejoin(tx: Tx, said: Said) -> Said:
    """Readdresses a tail that comes after its head was handled, so that it goes where the head went.

    It would otherwise fall on the main conversation.
    """
    if not (head := _late_head(tx, said)):
        return said
    tx.paste_heads.remove(_queue_of(said))
    command = parse(head.text)
    prefix = (command.declared.tail or command.name) if command else ""
    return replace(
        said,
        text=f"/{prefix} {said.text}" if prefix else said.text,
        tail_of=head.message if command and not command.declared.tail else "",
        quote=head.quote,
        addressed=head.addressed or said.addressed,
    )


def schedule(tx: Tx, last: Said) -> None:
    GATHER.schedule(tx, _queue_of(last), _queue_of(last), delay=WAIT_SECONDS if is_unfinished(last) else 0)


def in_queue(tx: Tx, queue: str) -> list[Said]:
    return [_SAID.validate_json(each.event) for each in tx.held.in_queue(queue)]


def first_bundle(waiting: Sequence[Said]) -> Sequence[Said]:
    for count, (last, following) in enumerate(pairwise(waiting), 1):
        if not _continues(last, following):
            return waiting[:count]
    return waiting


def merge(bundle: Sequence[Said]) -> Said:
    worded = [said for said in bundle if said.text]
    return replace(
        bundle[0],
        text="".join(said.text + (said.joint if said is not worded[-1] else "") for said in worded),
        addressed=any(said.addressed for said in bundle),
        attachments=tuple(each for said in bundle for each in said.attachments),
        forwards=tuple(each for said in bundle for each in said.forwards),
        left_out=tuple(each for said in bundle for each in said.left_out),
        may_continue=bundle[-1].may_continue,
    )


def remember_head(tx: Tx, whole: Said, sent_at: float) -> None:
    """Remembers where an unfinished paste went, for its tail. None of its words are kept."""
    command = parse(whole.text)
    quote = whole.quote and replace(whole.quote, text="", attachments=())
    head = replace(
        whole,
        text=f"/{command.name}" if command else "",
        quote=quote,
        attachments=(),
        forwards=(),
        sent_at=sent_at,
        anchor=None,
    )
    tx.paste_heads.add(PasteHead(_queue_of(whole), _SAID.dump_json(head).decode()), replace=True)


def _late_head(tx: Tx, said: Said) -> Said | None:
    stored = tx.paste_heads.find(_queue_of(said))
    head = _SAID.validate_json(stored.event) if stored else None
    # A comment can't tell that forwards will follow it, so any head will do for those.
    return (
        head
        if head and _continues(replace(head, may_continue=head.may_continue or bool(said.forwards)), said)
        else None
    )


def is_unfinished(said: Said) -> bool:
    return bool(said.may_continue or said.album or said.forwards)


def _continues(last: Said, following: Said) -> bool:
    """Whether a message goes on from the last one.

    A paste may be cut before a line that starts like a command, so only a bare command counts as one.
    """
    if last.forwards or following.forwards:
        return _goes_with_forward(last, following)
    if last.album:
        return last.album == following.album
    alone = (command := parse(following.text)) and not command.argument
    return last.may_continue and following.sent_at - last.sent_at <= _SENT_TOGETHER_SECONDS and not alone


def _goes_with_forward(last: Said, following: Said) -> bool:
    """Whether two messages belong to one forwarding.

    A comment and each forward come separately. A command that takes no quote stands alone.
    """
    commands = filter(None, (parse(last.text), parse(following.text)))
    return (
        bool(last.forwards or last.may_continue)
        and following.sent_at - last.sent_at <= _SENT_TOGETHER_SECONDS
        and not following.quote
        and all(command.declared.quotes for command in commands)
    )


def _queue_of(act: Act) -> str:
    """Names the queue of held messages that each person has in each place."""
    return f"{act.place.key} {account_of(act)}"
