"""Keeps what the model has been told of its notes, and of its past, within what its place may know now."""

from functools import partial

from core.engine.agent import TurnHandle, TurnState
from core.engine.history import History
from core.memory import scope
from core.store.events import Compacted, Noted
from core.store.transaction import Tx

_WITHHELD = "The earlier part was private. Others may be reading now, so it is left out."


async def bring_up_to_date(turn: TurnHandle, state: TurnState, history: History, *, news: bool) -> bool:
    """Returns whether the log grew. Without `news`, this only takes away what may no longer be seen."""
    event = await turn.read(partial(_due, state, history, news))
    if isinstance(event, Compacted):
        await turn.record(event, context=0)
    elif event:
        await turn.record(event)
    return bool(event)


def _due(state: TurnState, history: History, news: bool, tx: Tx) -> Compacted | Noted | None:
    until = scope.private_until(tx, state.lineage)
    if until and any(0 < each <= until for each in (history.summarised_at, *history.positions)):
        later = (each for each in history.positions if each > until)
        return Compacted(_WITHHELD, next(later, history.position + 1))
    if state.conversation.kind not in ("main", "side"):
        return None
    audiences = scope.of_conversation(tx, state.lineage, state.turn.actor.account).reads
    afresh = not tx.notes.all_within(history.notes_shown, audiences)
    if not (news or afresh):
        return None
    current = {each.id for each in tx.notes.of(audiences)}
    known = frozenset() if afresh else history.notes
    if current == known and not afresh:
        return None
    return Noted(tuple(sorted(current - known)), tuple(sorted(known - current)), afresh)
