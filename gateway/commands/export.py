"""`/export`: a conversation as a Markdown file."""

from functools import partial
from typing import Annotated

from pydantic import Field, TypeAdapter

from adapters.contract import Act
from adapters.markdown import escape, fenced
from core.store.conversations import Conversation
from core.store.events import Compacted, Entry, Replied, Returned, Told
from core.store.traffic import Errand
from core.store.transaction import Tx
from gateway import texts
from gateway.delivery.parcel import Parcel
from gateway.errands import Finish
from gateway.features import talk
from gateway.services import Services
from gateway.visit import Refusal, Visit

_PAGE = 250
_ORDER: TypeAdapter[tuple[int, str, Act]] = TypeAdapter(
    tuple[int, str, Annotated[Act, Field(discriminator="kind")]]
)
"""An export's conversation, language and command. The current conversation may change meanwhile."""


def command(visit: Visit, _: str) -> None:
    conversation = talk.main(visit)
    if not conversation.messages:
        raise Refusal("export.empty")
    order = _ORDER.dump_json((conversation.id, visit.language, visit.act)).decode()
    visit.app.errands.schedule(visit.tx, "export", f"{visit.place.key} {visit.act.key}", detail=order)


async def write(app: Services, errand: Errand) -> Finish:
    number, language, act = _ORDER.validate_json(errand.detail)
    conversation = await app.store.run(lambda tx: tx.conversations.find(number))
    if not conversation or act.place.platform not in app.platforms:
        return lambda tx: None
    limit = app.platforms[act.place.platform].adapter.capabilities.upload_limit
    sections, position, size = [f"# {escape(conversation.title)}"], 0, 0
    while size <= limit and (entries := await app.store.run(partial(_page, conversation, position))):
        page = app.redact("\n\n".join(filter(None, (_section(entry, language) for entry in entries))))
        sections.append(page)
        position, size = entries[-1].position, size + len(page.encode()) + 1000

    def finish(tx: Tx) -> None:
        if not (visit := Visit.of(app, tx, act)):
            return None
        if size > limit:
            return visit.tell("export.too_large", limit=f"{limit / 1e6:.3g}")
        document = f"conversation-{conversation.id}.md", "\n\n".join(sections) + "\n"
        envelope = Parcel(place=act.place, language=visit.language, document=document)
        app.outbox.post(tx, envelope, "", interaction=visit.interaction)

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
