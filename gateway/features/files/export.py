"""`/export`: a conversation as a Markdown file."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from adapters.contract import Act
from adapters.markdown import escape, fenced
from core.store.audit import AuditEntry
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.events import Compacted, Entry, Replied, Returned, Told
from core.store.transaction import Tx
from core.support.clock import local_time
from core.support.secrets import Redactor
from gateway import texts
from gateway.chat.declare import Command, on_due
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation.talk import Talk
from gateway.delivery import spool
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.support.deferred import Finish, WorkKind

_PAGE = 16
"""The event loop formats so many entries at a time."""


class _TooLarge(Exception):
    pass


@dataclass(frozen=True, slots=True)
class ExportOrder:
    conversation: int
    language: str
    act: Act
    timezone: str | None = None


EXPORT = WorkKind("export", ExportOrder)


@dataclass(frozen=True)
class Export:
    store: Store
    outbox: Outbox
    platforms: Platforms
    requests: ChatRequests
    talk: Talk
    redact: Redactor
    spool_dir: Path
    _formatting: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Exports take turns, so that many at once cost everyone else no more than one does."""

    @Command("export", group="conversation", position=8)
    def command(self, request: ChatRequest, _: str) -> None:
        conversation = self.talk.main(request)
        if not conversation.messages:
            raise Refusal("export.empty")
        zone = request.account.notify.timezone or request.settings.timezone
        order = ExportOrder(conversation.id, request.language, request.act, zone)
        EXPORT.schedule(request.tx, f"{request.place.key} {request.act.key}", order)

    @on_due(EXPORT)
    async def write(self, order: ExportOrder, _: int) -> Finish:
        number, act = order.conversation, order.act
        if act.place.platform not in self.platforms:
            return None
        limit = self.platforms[act.place.platform].adapter.capabilities.upload_limit
        try:
            file = await spool.keep(self.spool_dir, f"conversation-{number}.md", self._pages(order, limit))
        except _TooLarge:
            return partial(self._tell, act, "export.too_large", limit=f"{limit / 1e6:.3g}")
        except OSError as error:
            return partial(self._tell, act, "export.no_room", cause=error.strerror)

        def finish(tx: Tx) -> None:
            conversation, request = tx.conversations.find(number), self.requests.of(tx, act)
            if not (conversation and request and request.may_read(conversation)):
                return tx.after(partial(spool.discard, file))
            envelope = Payload(place=act.place, language=request.language)
            self.outbox.post(tx, envelope, "", file=file, interaction=request.interaction)

        return finish

    async def _pages(self, order: ExportOrder, limit: int) -> AsyncIterator[bytes]:
        """Yields the export page by page, and ends early if the conversation is erased meanwhile."""
        position = size = 0
        decisions = deque(await self.store.read(lambda tx: tx.audit.of_conversation(order.conversation)))
        while True:
            async with self._formatting:
                await asyncio.sleep(0)
                conversation, entries = await self.store.read(partial(_page, order.conversation, position))
                if not (conversation and (entries or decisions)):
                    break
                title = [] if position else [f"# {escape(conversation.title)}"]
                sections = [*title, *filter(None, _sections(entries, decisions, order))]
                page = self.redact("".join(f"\n\n{each}" for each in sections))
            position = entries[-1].position if entries else position
            encoded = (page.lstrip() if title else page).encode()
            if (size := size + len(encoded)) >= limit:
                raise _TooLarge
            yield encoded
        yield b"\n"

    def _tell(self, act: Act, key: str, tx: Tx, **values: object) -> None:
        if request := self.requests.of(tx, act):
            request.tell(key, **values)


def _page(number: int, position: int, tx: Tx) -> tuple[Conversation | None, list[Entry]]:
    conversation = tx.conversations.find(number)
    return conversation, tx.log.after(conversation, position, _PAGE) if conversation else []


def _sections(entries: list[Entry], decisions: deque[AuditEntry], order: ExportOrder) -> Iterator[str]:
    """Yields the entries' sections, with each decision at its time.

    With no entries left, it yields the remaining decisions.
    """
    for entry in entries:
        while decisions and _precedes(decisions[0], entry):
            yield _decision(decisions.popleft(), order)
        yield _section(entry, order)
    while decisions and not entries:
        yield _decision(decisions.popleft(), order)


def _precedes(decision: AuditEntry, entry: Entry) -> bool:
    """Whether the decision comes before the entry.

    Within one instant, a call's result follows its approval.
    """
    at = entry.at or 0
    return decision.at < at or (decision.at == at and isinstance(entry.event, Returned))


def _time(at: float | None, order: ExportOrder) -> str:
    """Formats a time for a heading. Events from format 1 have none."""
    return "" if at is None else f" · {local_time(at, order.timezone).isoformat(' ', 'seconds')}"


def _decision(entry: AuditEntry, order: ExportOrder) -> str:
    heading = f"### {texts.text(order.language, 'export.approval')}{_time(entry.at, order)}"
    what = texts.text(order.language, f"audited.{entry.action}", subject=entry.subject)
    parts = heading, f"{escape(entry.name)} {what}", entry.detail and fenced(entry.detail)
    return "\n\n".join(filter(None, parts))


def _section(entry: Entry, order: ExportOrder) -> str:
    heading, time = partial(texts.text, order.language), _time(entry.at, order)
    match entry.event:
        case Told(text=text, speaker=speaker, by_person=by_person):
            who = escape(speaker) or (heading("export.you") if by_person else "Sidegate")
            return f"## {who}{time}\n\n{text}"
        case Replied(reply=reply):
            calls = (fenced(f"{call.name} {call.arguments}") for call in reply.calls)
            return "\n\n".join(filter(None, (f"## {heading('export.agent')}{time}", reply.text, *calls)))
        case Returned(text=text):
            return f"### {heading('export.result')}{time}\n\n{fenced(text)}"
        case Compacted(summary=summary):
            return f"## {heading('export.summary')}{time}\n\n{summary}"
    return ""
