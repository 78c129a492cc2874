"""Files that go out: the `send_file` tool, and `/export`."""

import asyncio
import os
import secrets
import shutil
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter

from adapters.contract import Act
from adapters.markdown import escape, fenced
from core.events import Compacted, Entry, Replied, Returned, Told
from core.files.workspace import load, resolve
from core.store.conversations import Conversation
from core.store.traffic import Errand
from core.store.transaction import Tx
from core.tools.tool import Context, Tool, ToolError, tool
from gateway import places, texts
from gateway.delivery.parcel import Parcel
from gateway.errands import Finish
from gateway.features import talk
from gateway.services import Services
from gateway.visit import Refusal, Visit

_PAGE = 250
_ORDER: TypeAdapter[tuple[int, str, Act]] = TypeAdapter(
    tuple[int, str, Annotated[Act, Field(discriminator="kind")]]
)
"""An export's conversation, language and command."""


class _Send(BaseModel):
    file_path: str
    caption: str | None = Field(None, max_length=800)


def send_file_tool(app: Services) -> Tool:
    async def send(arguments: _Send, context: Context) -> str:
        place = await app.store.run(
            lambda tx: places.where(tx, app.engine.current(tx, context.conversation, context.turn)[0])
        )
        limit = app.platforms[place.platform].adapter.capabilities.upload_limit
        copy = await asyncio.to_thread(_spool, app.spool, context.workspace, arguments.file_path, limit)

        def post(tx: Tx) -> None:
            _, turn = app.engine.current(tx, context.conversation, context.turn)
            envelope = Parcel(place=place, language=turn.origin.language, recipient=turn.actor.account)
            app.outbox.post(tx, envelope, arguments.caption or "", about=places.ANSWER, file=copy)

        await app.store.run(post)
        return f"{copy.name} is on its way."

    return tool("send_file", "Send a file from the workspace to the chat.", _Send, send)


def _spool(spool: Path, workspace: Path, path: str, limit: int) -> Path:
    """A copy, so that what is sent is the file as it is now, whatever the agent does next."""
    if not (data := load(workspace, path, limit)):
        raise ToolError(f"{path} is empty, and chat platforms refuse empty files.")
    copy = spool / secrets.token_hex(16) / resolve(workspace, path).name.encode(errors="replace").decode()
    copy.parent.mkdir()
    try:
        with copy.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        shutil.rmtree(copy.parent)
        raise ToolError(f"{path} can't be copied for sending: {error.strerror}.") from None
    return copy


def export_command(visit: Visit, _: str) -> None:
    conversation = talk.main(visit)
    if not conversation.messages:
        raise Refusal("export.empty")
    order = _ORDER.dump_json((conversation.id, visit.language, visit.act)).decode()
    visit.app.errands.schedule(visit.tx, "export", f"{visit.place.key} {visit.act.key}", detail=order)


async def export(app: Services, errand: Errand) -> Finish:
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
