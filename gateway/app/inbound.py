"""A message's way in, from an adapter's host to the features."""

from core.model.speech import Hears, Transcriber
from gateway.chat.prompts import PromptQuotes
from gateway.delivery.platforms import Platform
from gateway.features.files.uploads import Uploads
from gateway.features.inbox.answers import Inbox
from gateway.features.research.command import Research
from gateway.features.side.closing import SideClosing
from gateway.features.side.opening import SideOpening
from gateway.features.status.aiming import Aiming
from gateway.features.status.help import menu_first
from gateway.inbound.admission import Admission
from gateway.inbound.attachments import Attachments
from gateway.inbound.commands import CommandTable, menu
from gateway.inbound.dispatch import Dispatcher
from gateway.inbound.gather import Gatherer
from gateway.inbound.host import AdapterHost
from gateway.inbound.router import Router
from gateway.inbound.toasts import Toasts
from gateway.inbound.vetting import Vetting
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base
from gateway.support.whisper import Whisper


class InboundPath:
    def __init__(self, base: Base, parts: Parts) -> None:
        self._base, self._parts = base, parts
        settings, requests = base.settings, parts.requests
        dispatcher = Dispatcher(
            CommandTable(parts.features, parts.feature(Aiming)),
            parts.talk,
            parts.feature(Inbox),
            parts.feature(Research),
            parts.feature(SideOpening),
            parts.engine.inputs,
            settings,
            parts.feature(Uploads),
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
        features = [
            Vetting(base.members, requests, dispatcher.handle, toasts.answer),
            Gatherer(base.store, requests, files, dispatcher, base.spool, base.redact),
            PromptQuotes(),
        ]
        parts.add(Wiring(features=features))
        admission = Admission(base.access, parts.outbox, parts.direct)
        self._router = Router(
            base.access,
            admission,
            requests,
            dispatcher,
            parts.feature(SideClosing),
            base.redact,
            settings,
            toasts,
        )

    def host_for(self, platform: Platform) -> AdapterHost:
        base, parts = self._base, self._parts
        shared = base.store, base.clock, base.tasks, base.access, parts.outbox, parts.engine.questions
        return AdapterHost(menu(menu_first()), platform, self._router, *shared, base.settings)


def _transcriber(base: Base) -> Hears | None:
    if base.settings.speech_whisper:
        return Whisper(base.workers, base.settings.speech_whisper)
    url, key = base.settings.speech_url, base.settings.speech_key
    return (
        Transcriber(base.http, url, base.settings.speech_model, key.get_secret_value() if key else "")
        if url
        else None
    )
