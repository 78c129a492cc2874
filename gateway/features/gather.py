"""Holds back the messages that aren't whole yet: a cut paste, an album, or one with files to fetch.

A person's later messages in that place wait behind them, so the order holds. No other message ever waits.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from adapters.contract import Said
from core.store.traffic import Errand, HeldMessage
from core.store.transaction import Tx
from gateway.access import account_of
from gateway.commands.parse import parse
from gateway.errands import Finish
from gateway.features import attachments
from gateway.services import Services
from gateway.visit import ACT, Refusal, Visit

MAX_HELD = 100
WAIT_SECONDS = 1
_SENT_TOGETHER_SECONDS = 3


def expects(tx: Tx, said: Said) -> bool:
    """It may be part of something that is meant for the bot, though it doesn't look so alone."""
    return bool(said.may_continue or said.album or tx.held.count(_lane(said)) or _late_head(tx, said))


def hold(visit: Visit, said: Said, *, urgent: bool) -> bool:
    """`urgent` is for a command, which waits only for the rest of itself."""
    tx, lane = visit.tx, _lane(said)
    held = tx.held.count(lane)
    unfinished = said.may_continue or said.album
    if not (unfinished or attachments.wanted(visit) or (held and not urgent)):
        return False
    if held >= MAX_HELD:
        raise Refusal("refusal.queue_full", limit=MAX_HELD)
    tx.held.add(HeldMessage(lane=lane, event=ACT.dump_json(said).decode()))
    visit.app.errands.schedule(tx, "gather", lane, delay=WAIT_SECONDS if unfinished else 0)
    return True


def rejoin(tx: Tx, said: Said) -> Said:
    """A tail that comes after its head was handled goes where the head went, not to the main conversation."""
    if not (head := _late_head(tx, said)):
        return said
    tx.facts.pop(f"head:{_lane(said)}")
    command = parse(head.text)
    prefix = {"single-turn": "multi-turn"}.get(command.name, command.name) if command else ""
    return replace(
        said,
        text=f"/{prefix} {said.text}" if prefix else said.text,
        quote=head.quote,
        addressed=head.addressed,
    )


async def release(handle: Callable[[Visit], None], app: Services, errand: Errand) -> Finish:
    held = await app.store.run(lambda tx: tx.held.in_lane(errand.subject))
    bundle = _first_bundle([said for each in held if isinstance(said := ACT.validate_json(each.event), Said)])
    whole = _merge(bundle)
    received = await attachments.receive(app, whole, skip=errand.attempts >= attachments.MAX_ATTEMPTS)

    def finish(tx: Tx) -> None:
        for each in held[: len(bundle)]:
            tx.held.remove(each.id)
        if len(held) > len(bundle):
            app.errands.schedule(tx, "gather", errand.subject)
        if whole.may_continue:
            _remember_head(tx, whole, bundle[-1].sent_at)
        if received:
            tx.after(lambda: attachments.tidy(app, whole))
        if visit := Visit.of(app, tx, whole):
            visit.messages = [said.message for said in bundle]
            attachments.hand_over(visit, received)
            handle(visit)

    return finish


def _first_bundle(held: Sequence[Said]) -> Sequence[Said]:
    for count, (last, following) in enumerate(pairwise(held), 1):
        same_album = last.album and last.album == following.album
        if not (same_album or (last.may_continue and _together(last.sent_at, following))):
            return held[:count]
    return held


def _merge(bundle: Sequence[Said]) -> Said:
    worded = [said for said in bundle if said.text]
    return replace(
        bundle[0],
        text="".join(said.text + (said.joint if said is not worded[-1] else "") for said in worded),
        addressed=any(said.addressed for said in bundle),
        attachments=tuple(each for said in bundle for each in said.attachments),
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
        sent_at=sent_at,
        anchor=None,
        place_title="",
    )
    tx.facts.set(f"head:{_lane(whole)}", ACT.dump_json(head).decode())


def _late_head(tx: Tx, said: Said) -> Said | None:
    stored = tx.facts.get(f"head:{_lane(said)}")
    head = ACT.validate_json(stored) if stored else None
    return head if isinstance(head, Said) and _together(head.sent_at, said) and not parse(said.text) else None


def _together(sent_at: float, following: Said) -> bool:
    return following.sent_at - sent_at <= _SENT_TOGETHER_SECONDS


def _lane(said: Said) -> str:
    return f"{said.place.key} {account_of(said)}"
