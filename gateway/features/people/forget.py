"""`/forget`: erasing what is one's own."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from adapters.contract import Button, Place
from core.engine.checkpoint_sweeps import are_swept, sweeps_due
from core.engine.engine import Engine
from core.store.database import Store
from core.store.transaction import Tx
from core.support.clock import Clock
from core.workspace.far.placing import machine_at
from core.workspace.protocols import LOCAL
from core.workspace.workspaces import Workspaces
from gateway import texts
from gateway.chat.declare import Command, Hooks, OnButton, on_due
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation.hooks import on_forget, on_forget_linked, on_wipe
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.features.files.export import EXPORT
from gateway.features.machines.erasing import still_to_erase
from gateway.features.side.closing import SideClosing
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

_OFFER_SECONDS = 600
_PATIENCE_SECONDS = 3


@dataclass(frozen=True, slots=True)
class WipeOrder:
    place: Place
    language: str
    count: int
    home: str
    """This names the person's own workspace."""
    in_transit: tuple[int, ...]
    """These rows of the outbox may hold erased text, or a file of it."""
    account: str = ""


WIPE = WorkKind("wipe", WipeOrder)


@dataclass(frozen=True)
class Forget:
    engine: Engine
    outbox: Outbox
    closing: SideClosing
    hooks: Hooks

    @Command("forget", group="people", position=4, private_only=True)
    def offer(self, request: ChatRequest, _: str) -> None:
        button = Button(f"forget:{int(request.tx.now)}", request.plain("button.forget"))
        also = request.text("people.forget_also")
        if linked := _linked(request):
            also = request.text("people.forget_linked", accounts=", ".join(linked))
        request.post(f"{request.text('forget.sure')}\n\n{also}", personal=True, buttons=((button,),))

    @OnButton("forget", int)
    def confirmed(self, request: ChatRequest, offered_at: int) -> None:
        tx, me = request.tx, request.account.id
        if not (request.place.private and 0 <= tx.now - offered_at <= _OFFER_SECONDS):
            raise Refusal("refusal.stale")
        erased = [each for each in tx.conversations.created_by(me, "main") if tx.places[each.place].private]
        sides = tx.conversations.created_by(me, "side")
        chats = {places.chat_of(places.place_of(tx.places[each.place])) for each in (*erased, *sides)}
        for each in erased:
            self.engine.erase(tx, each)
        for each in tx.conversations.created_by(me, "side"):
            self.closing.close(tx, each, request.language, "side.closed")
        for each in tx.conversations.created_by(me, "research"):
            self.engine.stop(tx, each.id)
        tx.asides.forget(me)
        for forget in self.hooks[on_forget]:
            forget(tx, me)
        for account in (me, *_linked(request)):
            for forget in self.hooks[on_forget_linked]:
                forget(tx, account)
        tx.audit.note(request.actor, "forgot")
        tx.scrub()
        in_transit = tuple(row.id for row in tx.outbox.everything() if row.chat in chats)
        home = places.home(request.place, me)
        order = WipeOrder(request.place, request.language, len(erased), home, in_transit, me)
        WIPE.schedule(tx, f"{me} {request.act.key}", order)


@dataclass(frozen=True)
class Wiping:
    """Says "Erased" once what `Forget` made unreachable is also off the disk."""

    store: Store
    clock: Clock
    outbox: Outbox
    workspaces: Workspaces
    own_folders: Path
    hooks: Hooks

    @on_due(WIPE)
    async def wipe(self, order: WipeOrder, _: int) -> Finish:
        say = partial(self._say, order)
        slow = self.clock.call_at(
            self.clock.now() + _PATIENCE_SECONDS, lambda: self.store.run(partial(say, "forget.underway"))
        )
        try:
            await self.workspaces.erase(self.own_folders / order.home)
            if order.account:
                await self.workspaces.empty_homes(order.account)
            await self.store.until("*", partial(_nothing_in_transit, order))
            await self.store.until("*", partial(are_swept, await self.store.read(partial(sweeps_due, LOCAL))))
            await self.store.until("*", partial(_machines_tried, order))
            await self.store.scrubbed()
            for wipe in self.hooks[on_wipe]:
                await wipe()
        finally:
            slow.cancel()
        return partial(say, "forget.done")

    def _say(self, order: WipeOrder, key: str, tx: Tx) -> None:
        envelope = Payload(place=order.place, language=order.language)
        lines = [texts.text(order.language, key, count=order.count)]
        if key == "forget.done" and (away := [each.machine for each in still_to_erase(tx, order.account)]):
            lines.append(
                texts.text(
                    order.language, "machine.erased_later", names=", ".join(sorted({*map(machine_at, away)}))
                )
            )
        self.outbox.post(tx, envelope, "\n\n".join(lines))


def _linked(request: ChatRequest) -> list[str]:
    me = request.account
    return [each.id for each in request.tx.accounts.of_person(me.person) if each.id != me.id]


def _machines_tried(order: WipeOrder, tx: Tx) -> bool | None:
    return all(each.put_off for each in still_to_erase(tx, order.account)) or None


def _nothing_in_transit(order: WipeOrder, tx: Tx) -> bool | None:
    exporting = any(not tx.conversations.find(each.conversation) for each in EXPORT.pending(tx))
    return None if exporting or any(map(tx.outbox.find, order.in_transit)) else True
