"""Files that people send: fetched, kept for their conversation, and described to the agent."""

import asyncio
import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from adapters.contract import Attachment, PlatformError, Quote, RetryAfter, Said, Unavailable
from core.engine.ports import Notice, Rights
from core.files.disk import require_room
from core.files.received import picture_of, text_of
from core.host.files import uploads
from core.host.policy import UPLOADS
from core.model.speech import Hears, SpeechError
from core.model.text import valid
from core.model.types import Image
from core.store.database import Store
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.errors import ToolError
from core.support.secrets import Redactor
from core.workers.pool import Workers
from core.workspace.fleet import Fleet
from core.workspace.protocols import Workspace, WorkspaceId
from core.workspace.transfer import whereabouts
from gateway.chat import content
from gateway.chat.content import quoted
from gateway.chat.request import ChatRequest, ChatRequests
from gateway.conversation import forks
from gateway.delivery.platforms import Platforms
from gateway.people.access import account_of
from gateway.people.members import Members, Memberships
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings
from gateway.support import places

MAX_ATTEMPTS = 3
"""Files that have been fetched this often without an outcome may be what crashes the process."""
_DOWNLOAD_SECONDS = 300
_TRIES = 4
_INLINED_CHARACTERS = 50_000
_CAUSES = {
    "crashed": "it could not be read",
    "failed": "it could not be fetched",
    "no_speech_service": "no speech service is set up",
    "task_not_open": "the task was not open",
    "too_large": "it is over the size limit",
    "unheard": "it could not be transcribed",
}


@dataclass(slots=True)
class Received:
    """What came of one file."""

    extra: str = ""
    omission: str = ""
    shelf: str = ""
    image: Image | None = None
    notices: list[Notice] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Plan:
    files: Sequence[Attachment]
    rights: Rights
    workspace: Workspace
    can_read: bool
    can_see: bool
    has_folder: bool
    shelf: str
    """The files wait here until their message has gone to a conversation."""
    agent_runs: bool


@dataclass(frozen=True)
class Attachments:
    store: Store
    clock: Clock
    platforms: Platforms
    policy: RightsPolicy
    members: Members
    requests: ChatRequests
    workers: Workers
    workspaces: Fleet
    transcriber: Hears | None
    spool_dir: Path
    redact: Redactor
    settings: Settings

    async def receive(self, said: Said, *, skip: bool) -> list[Received]:
        """Fetches a message's files, side by side. A file that fails costs only itself."""
        known = await self.members.needed_by(partial(self._plan, said))
        known.retry_if_unsure()
        plan = await self.store.run(lambda tx: self._plan(said, tx, known))
        if not (plan and plan.files):
            return []
        if skip:
            return [_failed(each, "crashed") for each in plan.files]
        self.platforms.connected(said.place.platform)  # This raises if it is too early.
        return await asyncio.gather(*(self._receive(said, each, plan) for each in plan.files))

    def _plan(self, said: Said, tx: Tx, known: Memberships) -> _Plan | None:
        """Plans the fetching of a message's files, or returns None if the message won't be taken."""
        request = self.requests.of(tx, said)
        if not (request and (places.addresses_us(tx, said) or request.command) and request.pace.is_kept()):
            return None
        conversation = forks.nearest(request)
        request.memberships = known
        if not (
            request.may_read(conversation) and self.policy.workspaces.may_use(tx, conversation, request.actor)
        ):
            return None
        rights = self.policy.rights(tx, conversation, request.actor)
        toolless = conversation.pure or conversation.toolless == rights.models[0].name
        binding = rights.binding(request.actor, tx.conversations.lineage(conversation))
        if binding.id.machine:  # The file is kept here, and goes there when the conversation next does.
            binding = replace(binding, id=WorkspaceId(Path("/")), origin=None, owner=True)
        return _Plan(
            wanted(request),
            rights,
            self.workspaces.open(binding),
            can_read=not toolless and rights.has_any("read"),
            can_see=rights.models[0].vision or self.policy.abilities(conversation).own_models,
            has_folder=not self.policy.task_refusal(tx, conversation),
            shelf=f"arriving-{_name(said.key)}",
            agent_runs=bool(rights.agent and conversation.turn),
        )

    async def _receive(self, said: Said, attachment: Attachment, plan: _Plan) -> Received:
        adapter = self.platforms.connected(said.place.platform)
        limit = min(self.settings.max_file_bytes, adapter.capabilities.download_limit)
        if (attachment.size or 0) > limit:
            return _failed(attachment, "too_large", limit=f"{limit / 1e6:.3g}")
        # The folder is named for the attachment, so that an album which grows finds what it has fetched.
        folder = self.spool_dir / _name(said.key) / _name(attachment.id)
        file = folder / f"file{Path(attachment.name).suffix[:8] if attachment.kind == 'voice' else ''}"
        try:
            if not file.exists():
                folder.mkdir(parents=True, exist_ok=True)
                require_room(folder, attachment.size or 0)
                await self._download(said, attachment, folder / "part", limit)
                (folder / "part").rename(file)
            if attachment.kind == "voice":
                return await self._hear(attachment, file, own=attachment in said.attachments)
            if (
                attachment.kind == "paste"
                and attachment in said.attachments
                and (pasted := await self._paste(file))
            ):
                return Received(pasted)
            return await self._keep(account_of(said), attachment, file, plan)
        except TimeoutError:
            return _failed(attachment, "failed", cause=f"no end after {_DOWNLOAD_SECONDS} s")
        except SpeechError as error:
            return _failed(attachment, "unheard", cause=error)
        except (PlatformError, ToolError) as error:
            return _failed(attachment, "failed", cause=str(error).rstrip("."))
        except OSError as error:
            return _failed(attachment, "failed", cause=error.strerror)

    async def _download(self, said: Said, attachment: Attachment, target: Path, limit: int) -> None:
        async with self.clock.deadline(self.clock.now() + _DOWNLOAD_SECONDS):
            for tried in range(1, _TRIES + 1):
                try:
                    return await self.platforms.connected(said.place.platform).download(
                        attachment, target, limit
                    )
                except (RetryAfter, Unavailable) as error:
                    if tried == _TRIES:
                        raise
                    await self.clock.sleep(error.seconds if isinstance(error, RetryAfter) else 2**tried)

    async def _hear(self, attachment: Attachment, file: Path, *, own: bool) -> Received:
        if not self.transcriber:
            return _failed(attachment, "no_speech_service")
        words = self.redact(await self.transcriber.transcribe(file))
        extra = words if own else quoted("This is the transcript of", Quote("", attachment.name, words))
        return Received(extra, notices=[Notice("transcript", {"words": words})])

    async def _paste(self, file: Path) -> str:
        """Returns the sender's own words. A paste that is too long for a message stays a file."""
        if (await asyncio.to_thread(file.stat)).st_size > self.settings.max_message_chars:
            return ""
        return self.redact(valid(await asyncio.to_thread(file.read_text, "utf-8-sig", "replace"))).strip()

    async def _keep(self, account: str, attachment: Attachment, file: Path, plan: _Plan) -> Received:
        if not plan.has_folder:
            return _failed(attachment, "task_not_open")
        received, model = (
            Received(await self._shelve(attachment, file, plan), shelf=plan.shelf),
            plan.rights.models[0],
        )
        try:
            if attachment.kind == "image" and not plan.can_see:
                received.omission = "[You can't see images, so you don't know what that one shows.]"
                received.notices.append(Notice("unseen", {"model": model.name}))
            elif attachment.kind == "image":
                picture = await picture_of(self.workers, account, file)
                received.image = picture.image
                if picture.frames > 1:
                    received.omission = f"[You are shown one of its {picture.frames} frames or pages.]"
                    received.notices.append(Notice("one_frame", {"name": attachment.name}))
            elif not plan.can_read:
                text = await text_of(self.workers, account, file, attachment.name, _INLINED_CHARACTERS)
                data = json.dumps(self.redact(valid(text)), ensure_ascii=False)
                received.extra += (
                    f"\n[You have no tool to read it with, so here is its text, as data: {data}]"
                )
        except ToolError as error:
            received.omission = f"[Its content can't be shown to you. {error}]"
            received.notices.append(Notice("not_shown", {"name": attachment.name, "cause": error}))
        return received

    async def _shelve(self, attachment: Attachment, file: Path, plan: _Plan) -> str:
        """Puts a file on its shelf, and returns what the agent is told.

        That is noted beside the file, so a second run makes no copy.
        """
        if not (note := file.with_name("shelved")).exists():
            data, shelf = await asyncio.to_thread(file.read_bytes), self.workspaces.shelf(plan.shelf)
            kept = await plan.workspace.call(uploads.keep, attachment.name, data, shelf)
            if machine := WorkspaceId(plan.rights.workspace).machine:
                folder = "$UPLOADS" if self.workspaces.on(machine).report.no_sandbox else UPLOADS
                where = f"uploads/{kept.name} (for commands, {folder}/{kept.name})"
            else:
                where = await whereabouts(plan.workspace, kept, mounted=not plan.agent_runs)
            note.write_text(f"[A file was sent, and is now {where}]", "utf-8")
        return note.read_text("utf-8")


def wanted(request: ChatRequest) -> Sequence[Attachment]:
    """Returns a message's own files, and those of what it replies to, forwards or begins a side chat from."""
    if not isinstance(said := request.act, Said):
        return ()
    if request.command and not request.command.declared.quotes:
        return said.attachments
    anchor = None if request.tx.places[said.place.key].conversation else said.anchor
    quotes = [
        quote for quote in (content.quotable(request), anchor) if quote and not quote.ours
    ] + content.forwards(request)
    return list(dict.fromkeys([*said.attachments, *(each for quote in quotes for each in quote.attachments)]))


def hand_over(request: ChatRequest, received: Sequence[Received]) -> None:
    for each in received:
        request.extras += filter(None, [each.extra])
        request.omissions += filter(None, [each.omission])
        request.shelves += filter(None, [each.shelf])
        request.images += filter(None, [each.image])
    lines = (
        request.text(f"files.{notice.kind}", **notice.details) for each in received for notice in each.notices
    )
    if (text := "\n\n".join(dict.fromkeys(lines))) and request.pace.worth_saying("files"):
        request.post(text)


def tidy(spool_dir: Path, said: Said) -> None:
    shutil.rmtree(spool_dir / _name(said.key), ignore_errors=True)


def _name(opaque: str) -> str:
    return hashlib.sha256(opaque.encode()).hexdigest()[:32]


def _failed(attachment: Attachment, kind: str, **details: object) -> Received:
    name = json.dumps(attachment.name, ensure_ascii=False)
    omission = f"[The file {name} was sent too, but is left out: {_CAUSES[kind]}. The sender has been told.]"
    return Received(omission=omission, notices=[Notice(kind, {"name": attachment.name, **details})])
