"""Gives files to the conversation that their message went to, and erases them with it.

Files are fetched before that conversation is known, or even exists. So they wait on a shelf of their own,
and the transaction that delivers the message stores where they go.
"""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from core.engine.engine import Engine
from core.engine.ports import shelves_of, topic_shelf
from core.host import housekeeping
from core.host.files import upload_copies, uploads
from core.store.conversations import Conversation
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Unreachable
from gateway.chat.declare import on_due
from gateway.chat.request import ChatRequest
from gateway.conversation import forks, hooks
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Shelving:
    sources: tuple[str, ...]
    target: str = ""
    """With no target, the files are erased."""
    named_in: str = ""
    """If this is set, the files that it names are copied. Otherwise all are moved."""
    back_to: int | None = None
    """If this is set, the target's files are put back as they were at that position of its log."""


SHELVE = WorkKind("shelve", Shelving)
SWEEP = WorkKind("sweep_shelves", int)


class Uploads:
    def __init__(self, engine: Engine) -> None:
        self._store, self._workspaces = engine.store, engine.workspaces
        self._awaited: set[str] | None = None
        """Files are on their way to these shelves. After a start, only the store knows."""
        self._lock = asyncio.Lock()

    def deliver(self, request: ChatRequest) -> None:
        """Orders a handled request's files moved to its conversation.

        A task also gets the files that its first words name.
        """
        tx, sent = request.tx, tuple(dict.fromkeys(request.shelves))
        if request.set_aside:
            return
        begins_task = request.command and request.command.name == "task"
        if not (sent or begins_task):
            return
        recipient = tx.conversations.find(request.recipient)
        target = shelves_of(tx.conversations.lineage(recipient))[0] if recipient else ""
        if sent:
            self._order(tx, Shelving(sent, target))
        if recipient and begins_task:
            sources = shelves_of(tx.conversations.lineage(forks.nearest(request)))
            if any(self._workspaces.machine.may_hold(self._workspaces.shelf(each)) for each in sources):
                words = "\n".join(each.told.text for each in tx.inputs.of(recipient.id))
                self._order(tx, Shelving(sources, target, words or " "))

    @hooks.on_erase
    def erasing(self, tx: Tx, conversation: Conversation, heir: Conversation | None) -> None:
        if heir:
            self._order(tx, Shelving((str(conversation.id),), str(heir.id)))
        SWEEP.schedule(tx, "", 0)

    @hooks.on_rewind
    def rewound(self, tx: Tx, conversation: Conversation, position: int) -> bool:
        name = str(conversation.id)
        if has_copies := self._workspaces.machine.may_hold(f"{self._workspaces.shelf_copies(name)}/[0-9]*"):
            self._order(tx, Shelving((f"turn-{position}",), name, back_to=position))
        return has_copies

    async def shelved(self, shelves: Sequence[str]) -> None:
        if self._awaited is None or not self._awaited.isdisjoint(shelves):
            async with self._lock:
                await self._carry_out()

    @on_due(SHELVE)
    async def shelve(self, _: Shelving, __: int) -> Finish:
        async with self._lock:
            await self._carry_out()
        return None

    @on_due(SWEEP)
    async def sweep(self, _: int = 0, __: int = 0) -> None:
        """Erases whatever is kept for a conversation that is gone."""
        async with self._lock:
            if not (kept := await self._workspaces.kept_for_conversations()):
                return
            await self._carry_out()
            if gone := await self._store.run(partial(unowned, kept)):
                await self._workspaces.everywhere().call(housekeeping.erase, gone)

    @hooks.on_wipe
    async def wipe(self) -> None:
        await self.sweep()

    def _order(self, tx: Tx, order: Shelving) -> None:
        SHELVE.schedule(tx, f"{order.sources[0]} {order.target}", order)
        SWEEP.schedule(tx, "", 0)  # The conversation may be erased before its files are there.
        tx.after(partial(self._await, order.target))

    def _await(self, shelf: str) -> None:
        if self._awaited is not None:
            self._awaited.add(shelf)

    async def _carry_out(self) -> None:
        """Runs the stored orders in the order given, since one may move on what another brought."""
        done = None
        while order := await self._store.run(partial(self._next, done)):
            done = order[0]
            await self._run(order[1])

    async def _run(self, order: Shelving) -> None:
        host, shelf = self._workspaces.everywhere(), self._workspaces.shelf
        sources = [*map(shelf, order.sources)]
        if not order.target:
            return await host.call(housekeeping.erase, sources)
        copies = self._workspaces.shelf_copies(order.target)
        if not order.named_in and order.back_to is None:
            for source in sources:
                await host.call(upload_copies.receive, source, shelf(order.target), copies)
            return None
        try:
            if order.back_to is None:
                await host.call(uploads.copy_named, sources, shelf(order.target), order.named_in)
            else:
                await host.call(upload_copies.put_back, shelf(order.target), copies, order.back_to)
        except Unreachable:
            raise
        except ToolError as error:  # The originals stay, and nobody else's files may wait for this.
            log.warning("A conversation did not get its files: %s", error)

    def _next(self, done: int | None, tx: Tx) -> tuple[int, Shelving] | None:
        if done:
            tx.deferred.remove(done)
        waiting = sorted(tx.deferred.of_kind(SHELVE.name), key=lambda work: work.id)
        orders = [(work.id, SHELVE.codec.validate_json(work.detail)) for work in waiting]
        tx.after(partial(setattr, self, "_awaited", {order.target for _, order in orders}))
        return next(iter(orders), None)


def unowned(kept: Sequence[str], tx: Tx) -> list[str]:
    leaving = {source for order in SHELVE.pending(tx) for source in order.sources}
    names = {path: path.rpartition("/")[2] for path in kept}
    return [path for path, name in names.items() if name not in leaving and not _is_owned(tx, name)]


def _is_owned(tx: Tx, name: str) -> bool:
    number, _, topic = name.partition("-")
    if not (number.isdecimal() and (conversation := tx.conversations.find(int(number)))):
        return False
    if not topic:
        return True
    running = [shelves_of([each])[0] for each in tx.conversations.children(conversation.id, "research")]
    topics = tx.research_topics.beside(conversation.id)
    return name in (*running, *(topic_shelf(each.conversation, each.account, each.number) for each in topics))
