"""The files that leave the gateway."""

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.export import Export
from gateway.features.sending import send_file_tool


def wire(base: Base, parts: Parts) -> Wiring:
    export = Export(base.store, parts.outbox, base.platforms, parts.requests, parts.talk, base.redact)
    return Wiring(
        features=[export], tools=[send_file_tool(base.store, parts.outbox, base.platforms, base.spool)]
    )
