"""`/memory` and `/search`, and the line that tells people of a change to the notes."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from adapters.contract import Act, Button
from adapters.markdown import escape
from core.engine.engine import Engine
from core.memory import scope
from core.memory.search import Found, HistorySearch, Recollection, hits
from core.store.conversations import Conversation, Turn
from core.store.notes import Note
from core.store.search_file import SearchUnavailable
from core.store.transaction import Tx
from core.support.clock import local_time
from gateway import texts
from gateway.chat.declare import Command, OnButton, on_due
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import hooks
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.settings import Settings
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

_NOTES_IN_A_MESSAGE = 10
_LABEL_CHARACTERS = 32


@dataclass(frozen=True)
class Notes:
    outbox: Outbox

    @Command("memory", group="work", position=7)
    def command(self, request: ChatRequest, _: str) -> None:
        allowed = _notes_scope(request)
        if not (notes := sorted(allowed.notes(request.tx), key=lambda each: bool(each.workspace))):
            return request.tell("memory.none")
        changeable = allowed.changeable(request.tx, request.actor)
        own = request.text("memory.yours" if request.place.private else "memory.shared")
        for workspace, group in groupby(enumerate(notes, 1), lambda each: each[1].workspace):
            heading, numbered = (
                request.text("memory.of_workspace", name=workspace) if workspace else own,
                [*group],
            )
            for start in range(0, len(numbered), _NOTES_IN_A_MESSAGE):
                page = numbered[start : start + _NOTES_IN_A_MESSAGE]
                lines = [_line(request, number, each) for number, each in page]
                buttons = [
                    Button(f"unnote:{each.id}", request.plain("button.delete_note", number=number))
                    for number, each in page
                    if each in changeable
                ]
                rows = tuple(tuple(buttons[first : first + 3]) for first in range(0, len(buttons), 3))
                request.post("\n".join(lines if start else [heading, *lines]), personal=True, buttons=rows)

    @OnButton("unnote", int)
    def delete(self, request: ChatRequest, number: int) -> None:
        changeable = _notes_scope(request).changeable(request.tx, request.actor)
        if not (note := next((each for each in changeable if each.id == number), None)):
            raise Refusal("refusal.stale")
        request.tx.notes.change(note.id, removed=True)
        request.post(request.text("memory.removed", old=note.text), quiet=True)

    def announce(
        self, tx: Tx, conversation: Conversation, turn: Turn, old: Note | None, new: Note | None
    ) -> None:
        key = "memory.replaced" if old and new else "memory.added" if new else "memory.removed"
        envelope = Payload(place=places.where(tx, conversation), language=turn.origin.language)
        lines = [texts.text(envelope.language, key, old=old and old.text, new=new and new.text)]
        if new and new.workspace:
            lines.append(texts.text(envelope.language, "memory.for_all", name=new.workspace))
        self.outbox.post(tx, envelope, "\n".join(lines), quiet=True)

    @hooks.on_forget
    def forget_shared(self, tx: Tx, account: str) -> None:
        tx.notes.forget_shared_by(account)

    @hooks.on_forget_linked
    def forget(self, tx: Tx, account: str) -> None:
        tx.notes.forget(account)


@dataclass(frozen=True, slots=True)
class SearchOrder:
    query: str
    act: Act


SEARCH = WorkKind("search", SearchOrder)


@dataclass(frozen=True)
class SearchCommand:
    engine: Engine
    search: HistorySearch
    requests: ChatRequests
    platforms: Platforms
    settings: Settings

    @Command("search", "words", group="conversation", position=7, required=True)
    def command(self, request: ChatRequest, query: str) -> None:
        SEARCH.schedule(request.tx, f"{request.place.key} {request.act.key}", SearchOrder(query, request.act))

    @on_due(SEARCH)
    async def look(self, order: SearchOrder, _: int) -> Finish:
        def audiences(tx: Tx) -> frozenset[str]:
            request = self.requests.of(tx, order.act)
            return _scope(request).reads if request else frozenset()

        try:
            found = await self.search.find(order.query, await self.engine.store.read(audiences))
        except SearchUnavailable:
            found = None
        return partial(self._show, order.act, found)

    @hooks.in_background
    async def keep_indexed(self) -> None:
        await self.search.run()

    @hooks.on_wipe
    async def wipe(self) -> None:
        await self.search.wipe()

    def _show(self, act: Act, found: Found | None, tx: Tx) -> None:
        if act.place.platform not in self.platforms or not (request := self.requests.of(tx, act)):
            return None
        if not found:
            return request.tell("search.unavailable")
        kept = [
            each for each in hits(tx, found, _scope(request).reads) if request.may_read(each.conversation)
        ]
        parts = [self._passage(request, each) for each in kept] or [request.text("search.nothing")]
        if not found.complete:
            parts.append(request.text("search.incomplete"))
        here = tx.places[act.place.key]
        others = {
            each.conversation.id: texts.shorten(_title(request, each), _LABEL_CHARACTERS)
            for each in kept
            if each.conversation.place == here.key and each.conversation.id != here.conversation
        }
        buttons = tuple(
            (Button(f"session:{number}", request.plain("button.reopen", title=title)),)
            for number, title in others.items()
        )
        request.post("\n\n".join(parts), personal=True, buttons=buttons)

    def _passage(self, request: ChatRequest, hit: Recollection) -> str:
        """Formats one hit of a search.

        A conversation can be reopened only in its own place, so the title of one elsewhere links there.
        """
        place = places.where(request.tx, hit.conversation)
        platform = self.platforms.get(place.platform) if place != request.place else None
        title = texts.link(_title(request, hit), platform.adapter.link(place) if platform else None)
        date = local_time(hit.pieces[0].at, request.account.notify.timezone or self.settings.timezone).date()
        lines: list[str] = [request.text("search.heading", title=title, date=date)]
        for index, piece in enumerate(hit.pieces):
            text = " ".join(piece.text.split())
            if index and piece.position == hit.pieces[index - 1].position:
                lines[-1] += " " + escape(text)
            else:
                who = piece.speaker or request.plain("export.you" if piece.by_person else "export.agent")
                lines.append(request.text("search.line", who=who, text=text))
        return "\n".join(lines)


def _scope(request: ChatRequest) -> scope.Scope:
    here = request.place.key
    return replace(
        scope.of_place(request.tx, here, request.account.id), admits=partial(request.may_see, here)
    )


def _notes_scope(request: ChatRequest) -> scope.Scope:
    """Returns the person's scope, with the notes on the workspace of the place's conversation."""
    tx, own = request.tx, _scope(request)
    known = tx.places[request.place.key]
    if not (conversation := tx.conversations.find((tx.places.find(known.side_of) or known).conversation)):
        return own
    # Everyone in a shared place sees the list, so it has nothing from a workspace that is not in use there.
    held = None if request.place.private else tx.conversations.workspaces_held(conversation)
    return replace(own.with_workspace(conversation.workspace), shares=held)


def _line(request: ChatRequest, number: int, note: Note) -> str:
    key = "memory.line_by" if note.workspace else "memory.line"
    return request.text(key, number=number, text=note.text, name=note.author and note.author.name)


def _title(request: ChatRequest, hit: Recollection) -> str:
    return hit.title or request.plain("label.untitled")
