"""A message's way in, from an adapter's host to the features."""

from collections.abc import Sequence

from core.model.speech import Hears, Transcriber
from gateway.app.base import Base
from gateway.app.parts import Parts
from gateway.chat.declare import Command, declared
from gateway.chat.prompts import PromptQuotes
from gateway.delivery.platforms import Platform
from gateway.features.direct import DirectMessages
from gateway.features.help import Help, in_order
from gateway.features.old_uploads import OldUploads
from gateway.features.uploads import Uploads
from gateway.inbound.admission import Admission
from gateway.inbound.attachments import Attachments
from gateway.inbound.commands import CommandTable, menu
from gateway.inbound.dispatch import Dispatcher
from gateway.inbound.gather import Gatherer
from gateway.inbound.host import AdapterHost
from gateway.inbound.router import Router
from gateway.inbound.toasts import Toasts
from gateway.inbound.vetting import Vetting
from gateway.support.whisper import Whisper


class InboundPath:
    def __init__(self, base: Base, parts: Parts, features: Sequence[object]) -> None:
        self._base, self._parts = base, parts
        settings, requests = base.settings, parts.requests
        self._commands = in_order(command for command, _ in declared([*features, Help], Command))
        table = CommandTable([*features, Help(self._commands)])
        self.uploads = uploads = Uploads(parts.engine)
        old_uploads = OldUploads(parts.engine, uploads)
        base.workspaces.scope, base.workspaces.shelved = base.spool.name, old_uploads.shelved
        parts.engine.on_erase.append(uploads.erasing)
        parts.on_wipe.append(uploads.sweep)
        dispatcher = Dispatcher(
            table,
            parts.talk,
            parts.inbox,
            parts.research,
            parts.opening,
            parts.engine.inputs,
            settings,
            uploads,
        )
        files = Attachments(
            base.store,
            base.clock,
            base.platforms,
            base.policy,
            base.members,
            requests,
            base.workers,
            base.workspaces,
            _transcriber(base),
            base.spool,
            base.redact,
            settings,
        )
        toasts = Toasts(base.platforms, base.tasks)
        self.features = [
            Vetting(base.members, requests, dispatcher.handle, toasts.answer),
            Gatherer(base.store, requests, files, dispatcher, base.spool, base.redact),
            PromptQuotes(),
            uploads,
            old_uploads,
        ]
        admission = Admission(
            base.access, parts.outbox, DirectMessages(base.access, parts.outbox, base.platforms)
        )
        self._router = Router(
            base.access,
            admission,
            requests,
            dispatcher,
            parts.closing,
            base.redact,
            settings,
            toasts,
        )

    def host_for(self, platform: Platform) -> AdapterHost:
        base, parts = self._base, self._parts
        shared = base.store, base.clock, base.tasks, base.access, parts.outbox, parts.engine.questions
        return AdapterHost(menu(self._commands), platform, self._router, *shared, base.settings)


def _transcriber(base: Base) -> Hears | None:
    if base.settings.speech_whisper:
        return Whisper(base.workers, base.settings.speech_whisper)
    url, key = base.settings.speech_url, base.settings.speech_key
    return (
        Transcriber(base.http, url, base.settings.speech_model, key.get_secret_value() if key else "")
        if url
        else None
    )
