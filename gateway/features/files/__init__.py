"""The files that people send and get, and the disk that those take up."""

from gateway.features.files.disk import Disk
from gateway.features.files.export import Export
from gateway.features.files.old_uploads import OldUploads
from gateway.features.files.sending import send_file_tool
from gateway.features.files.uploads import Uploads
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    store, outbox, uploads = base.store, parts.outbox, Uploads(parts.engine)
    old_uploads = OldUploads(parts.engine, uploads)
    base.workspaces.scope, base.workspaces.shelved = base.spool.name, old_uploads.shelved
    features = [
        uploads,
        old_uploads,
        Export(store, outbox, base.platforms, parts.requests, parts.talk, base.redact, base.spool),
        Disk(store, base.workspaces, base.policy, parts.requests, parts.checkpoints.root),
    ]
    sending = send_file_tool(store, outbox, base.platforms, base.spool, base.redact)
    return Wiring(features=features, tools=[sending])
