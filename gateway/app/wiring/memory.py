"""Notes, and searching earlier conversations."""

from core.memory.search import HistorySearch
from core.tools.memory import memory_tools
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.memory import Notes, SearchCommand


def wire(base: Base, parts: Parts) -> Wiring:
    search, notes = HistorySearch(base.store), Notes(parts.outbox)
    parts.on_forget_linked.append(notes.forget)
    parts.on_wipe.append(search.wipe)
    return Wiring(
        features=[notes, SearchCommand(parts.engine, search, parts.requests, base.platforms, base.settings)],
        tools=memory_tools(base.store, search, base.settings, base.redact, notes.announce),
        background=[search.run],
    )
