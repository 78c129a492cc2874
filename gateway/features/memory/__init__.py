"""Notes, and searching earlier conversations."""

from core.memory.search import HistorySearch
from core.tools.memory import memory_tools
from gateway.features.memory.commands import Notes, SearchCommand
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    search, notes = HistorySearch(base.store), Notes(parts.outbox)
    return Wiring(
        features=[notes, SearchCommand(parts.engine, search, parts.requests, base.platforms, base.settings)],
        tools=memory_tools(base.store, search, base.settings, base.redact, notes.announce),
    )
