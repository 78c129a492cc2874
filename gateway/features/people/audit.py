"""`/audit`: who allowed or changed what, in pages or as a file."""

import csv
import io
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from adapters.contract import Act, Button
from adapters.markdown import fenced
from core.store.audit import AuditEntry
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.transaction import Tx
from core.support.clock import local_time
from core.support.secrets import Redactor
from gateway.chat.declare import Command, OnButton, on_due
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import hooks
from gateway.delivery import spool
from gateway.delivery.platforms import Platforms
from gateway.people.access import named, room_place
from gateway.people.members import Members, Memberships
from gateway.support.deferred import Finish, WorkKind

_ON_A_PAGE = 10
_DETAIL_CHARACTERS = 200
_ROWS_AT_ONCE = 100
_COLUMNS = ("number", "time", "account", "name", "action", "subject", "detail", "detail_state")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

AUDIT_EXPORT: WorkKind[Act] = WorkKind("audit_export", Act)


@dataclass(frozen=True)
class Audit:
    store: Store
    members: Members
    platforms: Platforms
    requests: ChatRequests
    redact: Redactor
    spool_dir: Path

    @hooks.in_background
    async def mask_secrets(self) -> None:
        await self.store.read(lambda tx: setattr(tx.audit, "mask", self.redact))

    @hooks.on_forget
    def forget(self, tx: Tx, account: str) -> None:
        """Erases the words of an account's private work.

        Its entries stay, so that nobody can hide having acted.
        """
        tx.audit.erase_details(account)

    @hooks.on_erase
    def erase(self, tx: Tx, conversation: Conversation, _: Conversation | None) -> None:
        """What was approved in a conversation goes with it."""
        tx.audit.erase_details_of(conversation.id)

    @Command("audit", "export", group="people", position=8, owners_only=True, private_only=True)
    def command(self, request: ChatRequest, argument: str) -> None:
        if word(argument) == "export":
            return self.export(request)
        if argument:
            raise Refusal("audit.usage")
        return self.page(request, 0)

    @OnButton("audit", int)
    def page(self, request: ChatRequest, before: int) -> None:
        _check(request)
        if not (entries := request.tx.audit.before(before, _ON_A_PAGE + 1)):
            return request.tell("audit.empty")
        shown = entries[:_ON_A_PAGE]
        buttons = [Button("audit-export", request.plain("audit.export"))]
        if len(entries) > len(shown):
            buttons.insert(0, Button(f"audit:{shown[-1].id}", request.plain("audit.older")))
        parts = [request.text("audit.heading"), *(self._paragraph(request, each) for each in shown)]
        return request.post("\n\n".join(parts), personal=True, buttons=(tuple(buttons),))

    def _paragraph(self, request: ChatRequest, entry: AuditEntry) -> str:
        zone = request.account.notify.timezone or request.settings.timezone
        subject, detail = (self.redact(_with_name(request, each)) for each in (entry.subject, entry.detail))
        line = request.text(
            "audit.line",
            time=f"{local_time(entry.at, zone):%Y-%m-%d %H:%M}",
            who=f"{entry.name} ({entry.account})" if entry.account else request.plain("audit.operator"),
            what=request.text(f"audited.{entry.action}", subject=subject),
        )
        if state := _withheld(request, entry):
            why = request.text("audit.erased" if state == "erased" else "audit.withheld")
            return f"{line}\n{why}"
        if len(detail) > _DETAIL_CHARACTERS:
            return f"{line}\n{fenced(detail[:_DETAIL_CHARACTERS])}\n{request.text('audit.cut')}"
        return f"{line}\n{fenced(detail)}" if detail else line

    @OnButton("audit-export")
    def export(self, request: ChatRequest) -> None:
        _check(request)
        if not request.tx.audit.before(0, 1):
            return request.tell("audit.empty")
        return AUDIT_EXPORT.schedule(request.tx, f"{request.place.key} {request.act.key}", request.act)

    @on_due(AUDIT_EXPORT)
    async def write(self, act: Act, _: int) -> Finish:
        if act.place.platform not in self.platforms:
            return None
        known = await self.members.needed_by(partial(self._look, act))
        limit = self.platforms[act.place.platform].adapter.capabilities.upload_limit
        files: list[Path] = []
        last = 0

        async def rows() -> AsyncIterator[bytes]:
            """Yields CSV lines up to the platform's limit. The next file goes on from there."""
            nonlocal last
            yield (head := _line(_COLUMNS))
            size = len(head)
            while lines := await self.store.run(partial(self._lines, act, known, last)):
                for number, line in lines:
                    if size + len(line) >= limit and size > len(head):
                        return
                    last, size = number, size + len(line)
                    yield line

        try:
            while await self.store.run(partial(self._lines, act, known, last)):
                name = f"audit-{len(files) + 1}.csv"
                files.append(await spool.keep(self.spool_dir, name, rows()))
        except OSError as error:
            for file in files:
                spool.discard(file)
            return partial(self._no_room, act, error)
        return partial(self._send, act, files)

    def _owners_request(self, tx: Tx, act: Act, known: Memberships) -> ChatRequest | None:
        request = self.requests.of(tx, act)
        return replace(request, memberships=known) if request and request.actor.owner else None

    def _look(self, act: Act, tx: Tx, known: Memberships) -> None:
        if request := self._owners_request(tx, act, known):
            for entry in tx.audit.one_of_each_place():
                _withheld(request, entry)

    def _lines(self, act: Act, known: Memberships, after: int, tx: Tx) -> list[tuple[int, bytes]]:
        if not (request := self._owners_request(tx, act, known)):
            return []
        lines = []
        for each in tx.audit.after(after, _ROWS_AT_ONCE):
            time = datetime.fromtimestamp(each.at, UTC).isoformat(timespec="seconds")
            state = _withheld(request, each)
            cells = (each.account, each.name, each.action, each.subject, "" if state else each.detail, state)
            lines.append((each.id, _line((str(each.id), time, *map(self.redact, cells)))))
        return lines

    def _send(self, act: Act, files: list[Path], tx: Tx) -> None:
        request = self._owners_request(tx, act, Memberships())
        for file in files:
            if request:
                request.post("", file=file)
            else:
                tx.after(partial(spool.discard, file))

    def _no_room(self, act: Act, error: OSError, tx: Tx) -> None:
        if request := self.requests.of(tx, act):
            request.post(request.text("export.no_room", cause=error.strerror))


def _with_name(request: ChatRequest, text: str) -> str:
    """Puts an account's id or a room's grant into words, and leaves any other text as it is."""
    if room := room_place(text):
        return request.plain("grants.members", chat=f"{room.platform}:{room.chat}")
    account = request.tx.accounts.find(text)
    return named(account) if account else text


def _check(request: ChatRequest) -> None:
    if not request.actor.owner:
        raise Refusal("refusal.owners_only")
    if not request.place.private:
        raise Refusal("refusal.stale")


def _withheld(request: ChatRequest, entry: AuditEntry) -> str:
    """Returns why this owner is not shown the entry's detail, or nothing."""
    if entry.erased:
        return "erased"
    if not (entry.place and entry.detail):
        return ""
    readable = request.tx.places.find(entry.place) and request.readers.may_see(
        request.tx, request.viewer, entry.place, (), entry.private_to
    )
    return "" if readable else "withheld"


def _line(cells: tuple[str, ...]) -> bytes:
    """Encodes one CSV row.

    A spreadsheet would run a cell that begins like a formula, so such a cell gets an apostrophe.
    """
    line = io.StringIO()
    csv.writer(line).writerow(f"'{each}" if each.startswith(_FORMULA_STARTS) else each for each in cells)
    return line.getvalue().encode()
