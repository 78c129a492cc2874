"""`/export`: a conversation as a Markdown file."""

from dataclasses import dataclass
from functools import partial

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
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.features.talk import Talk
from gateway.support.deferred import Finish, WorkKind

_PAGE = 250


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

    @Command("export")
    def command(self, request: ChatRequest, _: str) -> None:
        conversation = self.talk.main(request)
        if not conversation.messages:
            raise Refusal("export.empty")
        order = ExportOrder(conversation.id, request.language, request.act)
        EXPORT.schedule(request.tx, f"{request.place.key} {request.act.key}", order)

    @on_due(EXPORT)
    async def write(self, order: ExportOrder, _: int) -> Finish:
        number, language, act = order.conversation, order.language, order.act
        conversation = await self.store.run(lambda tx: tx.conversations.find(number))
        if not conversation or act.place.platform not in self.platforms:
            return None
        limit = self.platforms[act.place.platform].adapter.capabilities.upload_limit
        sections, position, size = [f"# {escape(conversation.title)}"], 0, 0
        while size <= limit and (entries := await self.store.run(partial(_page, conversation, position))):
            page = self.redact("\n\n".join(filter(None, (_section(entry, language) for entry in entries))))
            sections.append(page)
            position, size = entries[-1].position, size + len(page.encode()) + 1000

        def finish(tx: Tx) -> None:
            if not (request := self.requests.of(tx, act)):
                return None
            if size > limit:
                return request.tell("export.too_large", limit=f"{limit / 1e6:.3g}")
            document = f"conversation-{conversation.id}.md", "\n\n".join(sections) + "\n"
            envelope = Payload(place=act.place, language=request.language, document=document)
            self.outbox.post(tx, envelope, "", interaction=request.interaction)

        return finish


def _page(conversation: Conversation, position: int, tx: Tx) -> list[Entry]:
    return tx.log.after(conversation, position, _PAGE)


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
