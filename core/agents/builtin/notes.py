"""Keeps what the model has been told of its notes within what its place may know now."""

from dataclasses import replace
from functools import partial

from core.engine.agent import TurnHandle
from core.engine.history import History
from core.engine.turn_parts import TurnState
from core.memory import scope
from core.store.events import Noted
from core.store.transaction import Tx


async def bring_up_to_date(turn: TurnHandle, state: TurnState, history: History, *, news: bool) -> bool:
    """Logs the changes to the notes that the agent is told, and returns whether the log grew.

    Without `news`, this only takes away what may no longer be seen.
    """
    event = await turn.log.read(partial(_due, state, history, news))
    if event:
        await turn.log.record(event)
    return bool(event)


async def tell_outside_agent(turn: TurnHandle, state: TurnState, *, new: bool) -> bool:
    """Logs the notes that an outside agent is told, and returns whether the log grew.

    A `new` session is told all. An old one can only be told what to drop.
    """
    history = await turn.log.history(state)

    def due(tx: Tx) -> Noted | None:
        allowed = scope.of_conversation(tx, state.lineage, state.turn.actor.account)
        current = {each.id for each in allowed.notes(tx)}
        if new:
            return Noted(tuple(sorted(current)), afresh=True) if current or history.notes_shown else None
        event = _due(state, history, True, tx)
        return event and replace(event, removed=tuple(sorted(history.notes - current)))

    event = await turn.log.read(due)
    if event:
        await turn.log.record(event)
    return bool(event)


def _due(state: TurnState, history: History, news: bool, tx: Tx) -> Noted | None:
    if state.conversation.kind not in ("main", "side"):
        return None
    allowed = scope.of_conversation(tx, state.lineage, state.turn.actor.account)
    afresh = not allowed.covers(tx, history.notes_shown)
    if not (news or afresh):
        return None
    current = {each.id for each in allowed.notes(tx)}
    known = frozenset() if afresh else history.notes
    if current == known and not afresh:
        return None
    return Noted(tuple(sorted(current - known)), tuple(sorted(known - current)), afresh)
