"""Sets a request aside while the platforms are asked which places its person is in. Nobody else waits."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Act, Pressed
from core.model.types import Image
from core.store.transaction import Tx
from gateway.chat.declare import on_due
from gateway.chat.request import ChatRequest, ChatRequests
from gateway.people.members import Members, Memberships
from gateway.support.deferred import Finish, WorkKind

_MOST_WAITING = 20


@dataclass(frozen=True, slots=True)
class Waiting:
    """A request, with all that was gathered for it."""

    act: Act
    messages: tuple[str, ...]
    extras: tuple[str, ...]
    omissions: tuple[str, ...]
    images: tuple[Image, ...]
    shelves: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Line:
    """One person's requests in one place share a piece of work, so that their presses stay in order."""

    name: str
    waiting: tuple[Waiting, ...]


VET = WorkKind("vet", Line)


class _TakeBack(Exception):
    pass


class Unvetted(Exception):
    """Takes back work that asked about a membership, so that it can run again with the answer."""

    def __init__(self, waiting: Waiting) -> None:
        self.waiting = waiting


def vetted(work: Callable[[ChatRequest], None], request: ChatRequest) -> None:
    """Runs the work, and raises `Unvetted` if it asked about a membership that is not known yet.

    Even a refusal may only be for want of that answer, so it is replaced too.
    """
    omissions = tuple(request.omissions)
    try:
        work(request)
    finally:
        if request.memberships.unasked:
            files = tuple(request.images), tuple(request.shelves)
            raise Unvetted(Waiting(request.act, (*request.messages,), (*request.extras,), omissions, *files))


def set_aside(request: ChatRequest, last: Waiting) -> None:
    request.toast, name = "", f"{request.place.key} {request.account.id}"
    ahead = [each for line in VET.pending(request.tx) if line.name == name for each in line.waiting]
    if len(ahead) >= _MOST_WAITING:
        return request.tell_once("refusal.queue_full", limit=_MOST_WAITING)
    VET.schedule(request.tx, name, Line(name, (*ahead, last)))
    request.set_aside = True


@dataclass(frozen=True)
class Vetting:
    members: Members
    requests: ChatRequests
    handle: Callable[[ChatRequest], None]
    toast: Callable[[ChatRequest], None]

    @on_due(VET)
    async def resume(self, line: Line, _: int) -> Finish:
        return partial(self._run, line, await self.members.needed_by(partial(self._rehearse, line)))

    def _rehearse(self, line: Line, tx: Tx, known: Memberships) -> None:
        """Runs the waiting requests and takes them back, only to learn which memberships they ask about."""
        for each in line.waiting:
            with suppress(_TakeBack), tx.attempt():
                if request := self._restored(tx, each, known):
                    self.handle(request)
                raise _TakeBack

    def _run(self, line: Line, known: Memberships, tx: Tx) -> None:
        for each in line.waiting:
            if not (request := self._restored(tx, each, replace(known, unasked=set()))):
                continue
            self.handle(request)
            if request.set_aside:
                continue
            if known.failures:
                request.tell("readers.unsure", cause=known.failures[0])
            if isinstance(each.act, Pressed):
                self.toast(request)

    def _restored(self, tx: Tx, waiting: Waiting, known: Memberships) -> ChatRequest | None:
        request = self.requests.of(tx, waiting.act)
        return request and replace(
            request,
            memberships=known,
            messages=[*waiting.messages],
            extras=[*waiting.extras],
            omissions=[*waiting.omissions],
            images=[*waiting.images],
            shelves=[*waiting.shelves],
        )
