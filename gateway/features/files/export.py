"""`/export`: a conversation as a Markdown file."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from adapters.contract import Act
from adapters.markdown import escape, fenced
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.events import Compacted, Entry, Replied, Returned, Told
from core.store.transaction import Tx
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
        order = ExportOrder(conversation.id, request.language, request.act)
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
        """This ends early if the conversation is erased meanwhile."""
        position = size = 0
        while True:
            async with self._formatting:
                await asyncio.sleep(0)
                conversation, entries = await self.store.read(partial(_page, order.conversation, position))
                if not (conversation and entries):
                    break
                title = [] if position else [f"# {escape(conversation.title)}"]
                sections = [*title, *filter(None, (_section(entry, order.language) for entry in entries))]
                page = self.redact("".join(f"\n\n{each}" for each in sections))
            position, encoded = entries[-1].position, (page.lstrip() if title else page).encode()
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


def _section(entry: Entry, language: str) -> str:
    heading = partial(texts.text, language)
    match entry.event:
        case Told(text=text, speaker=speaker, by_person=by_person):
            return f"## {escape(speaker) or (heading('export.you') if by_person else 'Sidegate')}\n\n{text}"
        case Replied(reply=reply):
            calls = (fenced(f"{call.name} {call.arguments}") for call in reply.calls)
            return "\n\n".join(filter(None, (f"## {heading('export.agent')}", reply.text, *calls)))
        case Returned(text=text):
            return f"### {heading('export.result')}\n\n{fenced(text)}"
        case Compacted(summary=summary):
            return f"## {heading('export.summary')}\n\n{summary}"
    return ""
