"""Files that people send: fetched, kept in the workspace, and described to the agent."""

import asyncio
import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from adapters.contract import Attachment, PlatformError, Quote, RetryAfter, Said, Unavailable
from core.engine.ports import Notice, Rights
from core.files import images
from core.files.workspace import keep
from core.model.speech import SpeechError
from core.model.text import valid
from core.model.types import Image, Model
from core.store.transaction import Tx
from core.tools.tool import ToolError
from gateway import places
from gateway.platform import adapter_for
from gateway.services import Services
from gateway.visit import TAKE_QUOTES, Visit, quoted

MAX_ATTEMPTS = 3
"""Files that have been fetched this often without an outcome may be what crashes the process."""
_DOWNLOAD_SECONDS = 300
_TRIES = 4
_CAUSES = {
    "crashed": "it could not be read",
    "failed": "it could not be fetched",
    "no_speech_service": "no speech service is set up",
    "too_large": "it is over the size limit",
    "unheard": "it could not be transcribed",
}


@dataclass(slots=True)
class Received:
    """What came of one file."""

    extra: str = ""
    omission: str = ""
    image: Image | None = None
    notices: list[Notice] = field(default_factory=list)


def wanted(visit: Visit) -> Sequence[Attachment]:
    """A message's own files, and those of what it replies to, forwards or begins a side chat from."""
    if not isinstance(said := visit.act, Said):
        return ()
    if visit.command and visit.command.name not in TAKE_QUOTES:
        return said.attachments
    anchor = None if visit.tx.places[said.place.key].conversation else said.anchor
    quotes = [quote for quote in (visit.quotable(), anchor) if quote and not quote.ours] + visit.forwards
    return list(dict.fromkeys([*said.attachments, *(each for quote in quotes for each in quote.attachments)]))


async def receive(app: Services, said: Said, *, skip: bool) -> list[Received]:
    """A file that fails costs only itself."""
    files, rights = await app.store.run(partial(_plan, app, said))
    if not (files and rights):
        return []
    if skip:
        return [_failed(each, "crashed") for each in files]
    adapter_for(app, said.place.platform)  # raises if it is too early
    return await asyncio.gather(*(_receive(app, said, each, rights) for each in files))


def hand_over(visit: Visit, received: Sequence[Received]) -> None:
    for each in received:
        visit.extras += filter(None, [each.extra])
        visit.omissions += filter(None, [each.omission])
        visit.images += filter(None, [each.image])
    lines = (
        visit.text(f"files.{notice.kind}", **notice.details) for each in received for notice in each.notices
    )
    if (text := "\n\n".join(dict.fromkeys(lines))) and visit.worth_saying("files"):
        visit.post(text)


def tidy(app: Services, said: Said) -> None:
    shutil.rmtree(app.spool / _name(said.key), ignore_errors=True)


def _name(opaque: str) -> str:
    return hashlib.sha256(opaque.encode()).hexdigest()[:32]


def _plan(app: Services, said: Said, tx: Tx) -> tuple[Sequence[Attachment], Rights | None]:
    """Nothing is fetched for a message that won't be taken."""
    visit = Visit.of(app, tx, said)
    if not (visit and (places.addresses_us(tx, said) or visit.command) and visit.keeps_pace()):
        return (), None
    known = tx.places[said.place.key]
    source = places.source_of(tx, said.place) if known.side_of or said.offshoot else said.place
    conversation = tx.conversations.find(known.conversation) or places.current(tx, source, visit.account.id)
    return wanted(visit), app.policy.rights(tx, conversation, visit.actor)


async def _receive(app: Services, said: Said, attachment: Attachment, rights: Rights) -> Received:
    adapter = adapter_for(app, said.place.platform)
    limit = min(app.settings.max_file_bytes, adapter.capabilities.download_limit)
    if (attachment.size or 0) > limit:
        return _failed(attachment, "too_large", limit=f"{limit / 1e6:.3g}")
    # Named for the attachment, so that an album which grows meanwhile finds what it has fetched already.
    folder = app.spool / _name(said.key) / _name(attachment.id)
    file = folder / f"file{Path(attachment.name).suffix[:8] if attachment.kind == 'voice' else ''}"
    try:
        if not file.exists():
            folder.mkdir(parents=True, exist_ok=True)
            await _download(app, said, attachment, folder / "part", limit)
            (folder / "part").rename(file)
        if attachment.kind == "voice":
            return await _hear(app, attachment, file, own=attachment in said.attachments)
        if (
            attachment.kind == "paste"
            and attachment in said.attachments
            and (pasted := await _paste(app, file))
        ):
            return Received(pasted)
        return await asyncio.to_thread(_keep, attachment, file, rights.workspace, rights.models[0])
    except TimeoutError:
        return _failed(attachment, "failed", cause=f"no end after {_DOWNLOAD_SECONDS} s")
    except SpeechError as error:
        return _failed(attachment, "unheard", cause=error)
    except (PlatformError, ToolError) as error:
        return _failed(attachment, "failed", cause=str(error).rstrip("."))
    except OSError as error:
        return _failed(attachment, "failed", cause=error.strerror)


async def _download(app: Services, said: Said, attachment: Attachment, target: Path, limit: int) -> None:
    async with app.clock.deadline(app.clock.now() + _DOWNLOAD_SECONDS):
        for tried in range(1, _TRIES + 1):
            try:
                return await adapter_for(app, said.place.platform).download(attachment, target, limit)
            except (RetryAfter, Unavailable) as error:
                if tried == _TRIES:
                    raise
                await app.clock.sleep(error.seconds if isinstance(error, RetryAfter) else 2**tried)


async def _hear(app: Services, attachment: Attachment, file: Path, *, own: bool) -> Received:
    if not app.transcriber:
        return _failed(attachment, "no_speech_service")
    words = app.redact(await app.transcriber.transcribe(file))
    extra = words if own else quoted("This is the transcript of", Quote("", attachment.name, words))
    return Received(extra, notices=[Notice("transcript", {"words": words})])


async def _paste(app: Services, file: Path) -> str:
    """The sender's own words. One that is too long for a message stays a file."""
    if (await asyncio.to_thread(file.stat)).st_size > app.settings.max_message_chars:
        return ""
    return app.redact(valid(await asyncio.to_thread(file.read_text, "utf-8-sig", "replace"))).strip()


def _keep(attachment: Attachment, file: Path, workspace: Path, model: Model) -> Received:
    kept = file.with_name("kept")
    if not kept.exists():
        workspace.mkdir(mode=0o700, parents=True, exist_ok=True)
        kept.write_text(
            keep(workspace, Path(shutil.copy(file, file.with_name("copy"))), attachment.name), "utf-8"
        )
    received = Received(f"[A file was sent, and is now {kept.read_text('utf-8')}]")
    if attachment.kind == "image" and not model.vision:
        received.notices.append(Notice("unseen", {"model": model.name}))
    elif attachment.kind == "image":
        try:
            received.image = images.load(file.read_bytes())
        except ToolError as error:
            received.notices.append(Notice("bad_image", {"name": attachment.name, "cause": error}))
    return received


def _failed(attachment: Attachment, kind: str, **details: object) -> Received:
    name = json.dumps(attachment.name, ensure_ascii=False)
    omission = f"[The file {name} was sent too, but is left out: {_CAUSES[kind]}. The sender has been told.]"
    return Received(omission=omission, notices=[Notice(kind, {"name": attachment.name, **details})])
