"""The files that leave the gateway, and the wiping of those that must not stay."""

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.disk import Disk
from gateway.features.export import Export
from gateway.features.forget import Wiping
from gateway.features.sending import send_file_tool


def wire(base: Base, parts: Parts) -> Wiring:
    store, outbox = base.store, parts.outbox
    export = Export(store, outbox, base.platforms, parts.requests, parts.talk, base.redact, base.spool)
    own = (base.settings.data_dir / "workspaces").resolve()
    return Wiring(
        features=[
            export,
            Wiping(store, base.clock, outbox, base.workspaces, own, parts.on_wipe),
            Disk(store, base.workspaces, base.policy, parts.requests),
        ],
        tools=[send_file_tool(store, outbox, base.platforms, base.spool)],
    )
