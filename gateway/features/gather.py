"""Holds back the messages that aren't whole yet: a cut paste, an album, or one with files to fetch.

A person's later messages in that place wait behind them, so that a file sent before `/new` goes to the old
conversation. No other message ever waits.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from adapters.contract import Act, Said
from core.store.traffic import Errand, HeldMessage
from core.store.transaction import Tx
from gateway import places
from gateway.access import account_of
from gateway.commands.parse import parse
from gateway.errands import Finish
from gateway.features import attachments
from gateway.services import Services
from gateway.visit import ACT, TAKE_QUOTES, Visit

MAX_HELD = 100
WAIT_SECONDS = 1
_SENT_TOGETHER_SECONDS = 3
_TAIL_COMMANDS = {"single-turn": "multi-turn", "multi-turn": "multi-turn", "queue": "queue"}
"""The commands whose late tail can stand alone, and what it then runs as."""
_URGENT = ("stop", "answer", "pending", "status", "help")


def expects(tx: Tx, said: Said) -> bool:
    """It may be part of something that is meant for the bot, though it doesn't look so alone."""
    return bool(_unfinished(said) or tx.held.count(_queue_of(said)) or _late_head(tx, said))


def must_wait(visit: Visit, said: Said) -> bool:
    if _unfinished(said) or attachments.wanted(visit):
        return True
    ahead = _held(visit.tx, _queue_of(said))
    urgent = visit.command and visit.command.name in _URGENT
    return bool(ahead) and (not urgent or _continues(ahead[-1], said))


def hold(visit: Visit, said: Said) -> None:
    tx, queue = visit.tx, _queue_of(said)
    ahead = _held(tx, queue)
    continues = ahead and _continues(ahead[-1], said)
    if continues and tx.messages.about(places.chat_of(said.place), ahead[-1].message):
        visit.mark(places.NOT_FOR_MAIN)
    if len(ahead) >= MAX_HELD:
        return visit.tell_once("refusal.queue_full", limit=MAX_HELD)
    tx.held.add(HeldMessage(lane=queue, event=ACT.dump_json(said).decode()))
    if continues or not ahead:  # else the release of those ahead leads on to it
        _schedule(visit.app, tx, said)


def revise(tx: Tx, edit: Said) -> bool:
    """Puts an edit's words into its message, if that is still held."""
    queue = _queue_of(edit)
    for row, said in zip(tx.held.in_lane(queue), _held(tx, queue), strict=True):
        if said.message == edit.message:
            tx.held.change(row.id, event=ACT.dump_json(replace(said, text=edit.text)).decode())
            tx.errands.restart("gather", queue)  # A release under way has read the old words.
            return True
    return False


def drop(visit: Visit) -> int:
    """For `/stop`, after which a message that was still being fetched must not begin a turn. Counts them."""
    tx, queue = visit.tx, _queue_of(visit.act)
    if not (held := _held(tx, queue)):
        return 0
    for each in tx.held.in_lane(queue):
        tx.held.remove(each.id)
    tx.errands.cancel("gather", queue)
    tx.after(lambda: attachments.tidy(visit.app, held[0]))
    return 1 + sum(not _continues(*pair) for pair in pairwise(held))


def rejoin(tx: Tx, said: Said) -> Said:
    """A tail that comes after its head was handled goes where the head went, not to the main conversation."""
    if not (head := _late_head(tx, said)):
        return said
    tx.facts.pop(f"head:{_queue_of(said)}")
    command = parse(head.text)
    prefix = _TAIL_COMMANDS.get(command.name, command.name) if command else ""
    return replace(
        said,
        text=f"/{prefix} {said.text}" if prefix else said.text,
        tail_of=head.message if prefix and prefix not in _TAIL_COMMANDS else "",
        quote=head.quote,
        addressed=head.addressed or said.addressed,
    )


async def release(handle: Callable[[Visit], None], app: Services, errand: Errand) -> Finish:
    """Hands on the queue's first message. If more of that comes meanwhile, this errand is replaced."""
    queue = errand.subject
    if not (bundle := _first_bundle(await app.store.run(lambda tx: _held(tx, queue)))):
        return lambda tx: None
    whole = _merge(bundle)
    whole = replace(whole, text=app.redact(whole.text))  # the cut may have run through a secret
    received = await attachments.receive(app, whole, skip=errand.attempts >= attachments.MAX_ATTEMPTS)

    def finish(tx: Tx) -> None:
        for each in tx.held.in_lane(queue)[: len(bundle)]:
            tx.held.remove(each.id)
        if following := _first_bundle(_held(tx, queue)):
            _schedule(app, tx, following[-1])
        if _unfinished(bundle[-1]):
            _remember_head(tx, whole, bundle[-1].sent_at)
        tx.after(lambda: attachments.tidy(app, whole))
        if visit := Visit.of(app, tx, whole):
            visit.messages = [said.message for said in bundle]
            attachments.hand_over(visit, received)
            handle(visit)

    return finish


def _schedule(app: Services, tx: Tx, last: Said) -> None:
    app.errands.schedule(tx, "gather", _queue_of(last), delay=WAIT_SECONDS if _unfinished(last) else 0)


def _held(tx: Tx, queue: str) -> list[Said]:
    acts = (ACT.validate_json(each.event) for each in tx.held.in_lane(queue))
    return [act for act in acts if isinstance(act, Said)]


def _first_bundle(held: Sequence[Said]) -> Sequence[Said]:
    for count, (last, following) in enumerate(pairwise(held), 1):
        if not _continues(last, following):
            return held[:count]
    return held


def _merge(bundle: Sequence[Said]) -> Said:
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


def _remember_head(tx: Tx, whole: Said, sent_at: float) -> None:
    """Only where it went is kept, and none of its words."""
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
    tx.facts.set(f"head:{_queue_of(whole)}", ACT.dump_json(head).decode())


def _late_head(tx: Tx, said: Said) -> Said | None:
    stored = tx.facts.get(f"head:{_queue_of(said)}")
    head = ACT.validate_json(stored) if stored else None
    return head if isinstance(head, Said) and _continues(head, said) else None


def _unfinished(said: Said) -> bool:
    return bool(said.may_continue or said.album or said.forwards)


def _continues(last: Said, following: Said) -> bool:
    """A paste may be cut before a line that starts like a command, so only a bare command counts as one."""
    if last.forwards or following.forwards:
        return _goes_with_forward(last, following)
    if last.album:
        return last.album == following.album
    alone = (command := parse(following.text)) and not command.argument
    return last.may_continue and following.sent_at - last.sent_at <= _SENT_TOGETHER_SECONDS and not alone


def _goes_with_forward(last: Said, following: Said) -> bool:
    """A comment and each forward come separately. A command that takes no quote stands alone."""
    commands = filter(None, (parse(last.text), parse(following.text)))
    return (
        bool(last.forwards or last.may_continue)
        and following.sent_at - last.sent_at <= _SENT_TOGETHER_SECONDS
        and not following.quote
        and all(command.name in TAKE_QUOTES for command in commands)
    )


def _queue_of(act: Act) -> str:
    """Each person has one queue of held messages in each place."""
    return f"{act.place.key} {account_of(act)}"
