"""`/memory` and `/search`, and the line that tells people of a change to the notes."""

from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Act, Button
from adapters.markdown import escape
from core.engine.engine import Engine
from core.memory import scope
from core.memory.search import Found, HistorySearch, Recollection, hits
from core.store.conversations import Conversation, Turn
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
        allowed = _scope(request)
        if not (notes := allowed.notes(request.tx)):
            return request.tell("memory.none")
        heading = [request.text("memory.yours" if request.place.private else "memory.shared")]
        for start in range(0, len(notes), _NOTES_IN_A_MESSAGE):
            page = [*enumerate(notes, 1)][start : start + _NOTES_IN_A_MESSAGE]
            lines = [request.text("memory.line", number=number, text=each.text) for number, each in page]
            buttons = [
                Button(f"unnote:{each.id}", request.plain("button.delete_note", number=number))
                for number, each in page
                if each.audience in allowed.changes
            ]
            rows = tuple(tuple(buttons[first : first + 3]) for first in range(0, len(buttons), 3))
            request.post("\n".join(lines if start else heading + lines), personal=True, buttons=rows)

    @OnButton("unnote", int)
    def delete(self, request: ChatRequest, number: int) -> None:
        if not (
            note := next((each for each in _scope(request).changeable(request.tx) if each.id == number), None)
        ):
            raise Refusal("refusal.stale")
        request.tx.notes.change(note.id, removed=True)
        request.post(request.text("memory.removed", old=note.text), quiet=True)

    def announce(self, tx: Tx, conversation: Conversation, turn: Turn, old: str, new: str) -> None:
        key = "memory.replaced" if old and new else "memory.added" if new else "memory.removed"
        envelope = Payload(place=places.where(tx, conversation), language=turn.origin.language)
        self.outbox.post(tx, envelope, texts.text(envelope.language, key, old=old, new=new), quiet=True)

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
        """A conversation can be reopened only in its own place, so the title of one elsewhere links there."""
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


def _title(request: ChatRequest, hit: Recollection) -> str:
    return hit.title or request.plain("label.untitled")
