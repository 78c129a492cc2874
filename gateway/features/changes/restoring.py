"""Restoring files after `/undo` and before `/retry`, and taking that back."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from adapters.contract import Act, Button
from core.engine.checkpoints import Author, Checkpoints
from core.engine.engine import Engine
from core.git.carrying import carry
from core.host.snapshots.restoring import Outcomes, RestoreOutcome
from core.model.text import valid
from core.store.checkpoints import Checkpoint
from core.store.conversations import Input, Origin
from core.store.events import Told
from core.store.places import About
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.tools.tool import Tool
from core.workspace.protocols import Workspace
from gateway import texts
from gateway.chat.declare import OnButton, on_due
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import usable
from gateway.delivery import spool
from gateway.delivery.outbox import Rows
from gateway.features.changes import rights
from gateway.people.policy import RightsPolicy
from gateway.support.deferred import Finish, WorkKind

_NAMED = 10
_HELD_SECONDS = 7 * 24 * 3600
_LINES: Mapping[RestoreOutcome, str] = {
    "restored": "restore.restored",
    "removed": "restore.removed",
    "merged": "restore.merged",
    "only_copy": "restore.only_copy",
    "changed": "restore.changed",
    "not_kept": "restore.not_kept",
    "protected": "restore.protected",
    "failed": "restore.unwritable",
    "shared": "restore.shared",
}


@dataclass(frozen=True, slots=True)
class RestoreOrder:
    conversation: int
    first: int
    last: int
    """The checkpoints from `first` to this one are taken back."""
    act: Act
    redo: bool = False
    """An earlier restoring of them is taken back instead."""
    then: tuple[Input, ...] = ()
    """These begin a turn afterwards."""
    doubtful_too: bool = False
    """The person has seen which files may hold someone else's work, and wants those restored as well."""
    turns: int = 0
    """A retry was held when the conversation had had so many turns."""


RESTORE = WorkKind("restore", RestoreOrder)
HELD_RETRY = WorkKind("held_retry", RestoreOrder, timed=True)
"""This retry waits to hear what becomes of the doubtful files, since it could change them twice."""


def offer(request: ChatRequest, undone: list[Checkpoint]) -> Rows:
    first, last = undone[0], undone[-1]
    diff = Button(f"diff:{first.conversation}:{first.turn}", request.plain("button.diff"))
    back = Button(f"restore:{first.conversation}:{first.id}:{last.id}", request.plain("button.restore"))
    return ((diff, back),)


def before_retrying(request: ChatRequest, undone: list[Checkpoint], inputs: Sequence[Input]) -> None:
    """Schedules a restore and then the retry, since a turn that ran at once would make each change twice."""
    order = RestoreOrder(undone[0].conversation, undone[0].id, undone[-1].id, request.act, then=tuple(inputs))
    RESTORE.schedule(request.tx, order.conversation, order, conversation=order.conversation)


def check_none_under_way(tx: Tx, conversation: int) -> None:
    if any(each.conversation == conversation for each in RESTORE.pending(tx)):
        raise Refusal("restore.under_way")


@dataclass(frozen=True)
class Restoring:
    engine: Engine
    checkpoints: Checkpoints
    policy: RightsPolicy
    requests: ChatRequests
    tools: Sequence[Tool]
    spool: Path
    redact: Callable[[str], str]

    @OnButton("restore", int, int, int)
    def pressed(self, request: ChatRequest, number: int, first: int, last: int) -> None:
        self._order(request, RestoreOrder(number, first, last, request.act))

    @OnButton("unrestore", int, int, int)
    def undo_pressed(self, request: ChatRequest, number: int, first: int, last: int) -> None:
        self._order(request, RestoreOrder(number, first, last, request.act, redo=True))

    @OnButton("doubtful", int, int, int, "restore|leave")
    def doubtful_pressed(self, request: ChatRequest, number: int, first: int, last: int, how: str) -> None:
        tx, order = request.tx, RestoreOrder(number, first, last, request.act, doubtful_too=True)
        self._check(request, order)
        asked = number, first, tx.conversations[number].turns
        held = [
            each for each in HELD_RETRY.pending(tx) if (each.conversation, each.first, each.turns) == asked
        ]
        if held:
            HELD_RETRY.cancel(tx, number)
        if how == "restore":
            RESTORE.schedule(
                tx, number, replace(order, then=held[0].then if held else ()), conversation=number
            )
        elif not held:
            raise Refusal("refusal.stale")
        else:
            request.say("rewind.retrying")
            for each in held[0].then:
                self.engine.inputs.send(tx, each)

    @on_due(HELD_RETRY)
    def lapse(self, tx: Tx, order: RestoreOrder) -> None:
        """Lets a retry go that nobody has decided on."""

    def _order(self, request: ChatRequest, order: RestoreOrder) -> None:
        self._check(request, order)
        RESTORE.schedule(request.tx, order.conversation, order, conversation=order.conversation)

    def _check(self, request: ChatRequest, order: RestoreOrder) -> None:
        conversation = rights.pressed_in(request, order.conversation)
        usable.check(self.policy, request, conversation)
        if not self._chosen(order, request.tx):
            raise Refusal("changes.not_kept")
        usable.check_rank(self.engine, request, conversation)
        if conversation.turn:
            raise Refusal("refusal.busy")
        check_none_under_way(request.tx, conversation.id)

    @on_due(RESTORE)
    async def carry_out(self, order: RestoreOrder, attempts: int) -> Finish:
        outcomes: Outcomes = {}
        failure = None
        try:
            if found := await self.checkpoints.settled(partial(self._chosen, order)):
                workspace = Path(found[0].workspace)
                snapshots = self.checkpoints.folder(workspace).snapshots
                if not await snapshots.has_workspace():
                    raise Refusal("restore.gone")
                async with self.checkpoints.changing(workspace, Author(order.conversation, 0)):
                    restore = partial(snapshots.restore, doubtful_too=order.doubtful_too)
                    apply = snapshots.redo if order.redo else restore
                    outcomes = await apply(found, resumed=attempts > 0)
                if own := await self.engine.store.read(partial(self._workspace, order)):
                    with suppress(ToolError):  # A restored ignore file can uncover a repository.
                        await carry(own, settle=True)
        except Refusal as refusal:
            failure = refusal
        except (ToolError, OSError) as error:
            failure = Refusal("restore.failed", cause=error)
        file = await self._whole_list(order, outcomes)

        def report(tx: Tx) -> None:
            if not (request := self.requests.of(tx, order.act)):
                return tx.after(partial(spool.discard, file)) if file else None
            text = request.text(failure.key, **failure.values) if failure else _report(request, outcomes)
            acted = (
                failure.key == "restore.failed" if failure else {"restored", "removed"} & {*outcomes.values()}
            )
            if acted:
                self._tell_outside_agent(request, order)
            buttons = _way_back(request, order) if acted else ()
            is_unsure, number = "shared" in outcomes.values(), order.conversation
            text += f"\n\n{request.text('restore.ask')}" if is_unsure else ""
            if is_unsure and order.then:
                held = replace(order, turns=tx.conversations[number].turns)
                HELD_RETRY.schedule(tx, number, held, delay=_HELD_SECONDS, conversation=number)
                text += f"\n{request.text('restore.retry_waits')}"
            buttons = (*_choices(request, order), *buttons) if is_unsure else buttons
            request.post(text, about=About("aside", number), buttons=buttons, file=file)
            for each in () if is_unsure else order.then:
                self.engine.inputs.send(tx, each)

        return report

    async def _whole_list(self, order: RestoreOrder, outcomes: Outcomes) -> Path | None:
        """Writes every name to a file if the report has no room for all, so that none goes unnamed."""

        def listing(tx: Tx) -> str:
            request = self.requests.of(tx, order.act)
            return "\n\n".join(
                "\n".join([request.plain(key, names="").replace("**", ""), *paths])
                for key, paths in groups.items()
                if request
            )

        groups = _grouped(outcomes)
        if any(len(paths) > _NAMED for paths in groups.values()):
            text = self.redact(await self.engine.store.read(listing))
            with suppress(OSError):
                return await spool.keep(self.spool, "restore-list.txt", f"{text}\n".encode())
        return None

    def _workspace(self, order: RestoreOrder, tx: Tx) -> Workspace | None:
        request, conversation = self.requests.of(tx, order.act), tx.conversations.find(order.conversation)
        if not (request and conversation) or (
            conversation.task and tx.tasks[conversation.task].state != "open"
        ):
            return None
        return self.engine.workspace(tx, conversation, request.actor)

    def _tell_outside_agent(self, request: ChatRequest, order: RestoreOrder) -> None:
        """Tells an outside agent, which still remembers the turn."""
        if not self.policy.abilities(request.tx.conversations[order.conversation]).shares_history:
            when = "after" if order.redo else "before"
            told = Told(f"[Files that you changed were put back as they were {when} that turn.]")
            note = Input(
                conversation=order.conversation, told=told, actor=request.actor, origin=Origin(), mode="note"
            )
            self.engine.inputs.send(request.tx, note)

    def _chosen(self, order: RestoreOrder, tx: Tx) -> list[Checkpoint]:
        if not (request := self.requests.of(tx, order.act)):
            return []
        found = tx.checkpoints.of(order.conversation)
        undone = [each for each in found if each.undone and order.first <= each.id <= order.last]
        changing = [each.name for each in self.tools if each.changes_files]
        return rights.permitted(self.policy, request, undone, changing)


def _choices(request: ChatRequest, order: RestoreOrder) -> Rows:
    name = f"doubtful:{order.conversation}:{order.first}:{order.last}"
    too = Button(f"{name}:restore", request.plain("button.restore_doubtful"))
    leave = Button(f"{name}:leave", request.plain("button.leave_doubtful"))
    return ((too,), (leave,)) if order.then else ((too,),)


def _way_back(request: ChatRequest, order: RestoreOrder) -> Rows:
    name, label = ("restore", "button.restore") if order.redo else ("unrestore", "button.unrestore")
    return ((Button(f"{name}:{order.conversation}:{order.first}:{order.last}", request.plain(label)),),)


def _grouped(outcomes: Outcomes) -> dict[str, list[str]]:
    """Returns the names for each line of a report.

    In a long one, those with the fewest of their kind come first, or a formatter's would hide a person's.
    """
    groups = {}
    for outcome, key in _LINES.items():
        if paths := sorted(valid(path) for path, each in outcomes.items() if each == outcome):
            kinds = {path: (path.rpartition("/")[0], Path(path).suffix) for path in paths}
            counts = Counter(kinds.values() if len(paths) > _NAMED else ())
            groups[key] = [path for _, path in sorted((counts[kinds[path]], path) for path in paths)]
    return groups


def _report(request: ChatRequest, outcomes: Outcomes) -> str:
    lines = []
    for key, paths in _grouped(outcomes).items():
        names = ", ".join(texts.shorten(path, 100) for path in paths[:_NAMED])
        if len(paths) > _NAMED:
            names = request.plain("restore.more", names=names, count=len(paths) - _NAMED)
        lines.append(request.text(key, names=names))
    return "\n\n".join(lines) or request.text("restore.nothing")
