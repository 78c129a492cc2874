"""`/run`: a person's own command, in the sandbox. No model hears of it or of its output."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from adapters.contract import Act, Button
from adapters.markdown import fenced
from core.engine.checkpoints import BY_HAND, Checkpoints
from core.engine.engine import Engine
from core.host.policy import Command as ShellCommand
from core.model.text import valid
from core.store.conversations import Actor, Conversation
from core.store.places import About
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.support.secrets import Redactor
from core.workspace.protocols import Process, Workspace
from gateway import texts
from gateway.chat.declare import TAG, Command, OnButton, on_due, tag_of
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import usable
from gateway.conversation.talk import Talk
from gateway.delivery import spool
from gateway.delivery.outbox import Outbox
from gateway.features.changes import rights
from gateway.support.deferred import Finish, WorkKind

MAX_SECONDS = 600
MAX_RUNS = 3

_ANNOUNCED_AFTER_SECONDS = 2
_INLINE_CHARACTERS = 1700
_AS_CODE = re.compile(r"```(?:\w*\n)?(.*?)```|`([^`]*)`", re.DOTALL)
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True, slots=True)
class RunOrder:
    conversation: int
    command: str
    actor: Actor
    language: str
    act: Act

    @property
    def subject(self) -> str:
        return tag_of(f"{self.act.place.key} {self.act.key}")

    @property
    def slot(self) -> str:
        return f"run:{self.subject}"

    def is_pending(self, tx: Tx) -> bool:
        return tx.deferred.of(RUN.name, self.subject) is not None

    def ordered_at(self, tx: Tx) -> float:
        work = tx.deferred.of(RUN.name, self.subject)
        return work.due if work else tx.now


RUN = WorkKind("run", RunOrder)


@dataclass(frozen=True)
class RunCommand:
    engine: Engine
    checkpoints: Checkpoints
    requests: ChatRequests
    outbox: Outbox
    talk: Talk
    spool: Path
    redact: Redactor

    @Command("run", "command", group="work", position=2, required=True)
    def command(self, request: ChatRequest, argument: str) -> None:
        as_code = _AS_CODE.fullmatch(argument.strip())
        if not (command := ((as_code[1] or as_code[2] or "") if as_code else argument).strip()):
            raise Refusal("usage.run")
        tx, conversation = request.tx, self.talk.main(request)
        self.talk.check(request, conversation)
        self._workspace(request, conversation)
        usable.check_rank(self.engine, request, conversation)
        if sum(each.actor.account == request.account.id for each in RUN.pending(tx)) >= MAX_RUNS:
            raise Refusal("run.too_many", limit=MAX_RUNS)
        order = RunOrder(
            conversation.id, command.replace("\r\n", "\n"), request.actor, request.language, request.act
        )
        RUN.schedule(tx, order.subject, order, conversation=conversation.id)

    @OnButton("stoprun", int, TAG, throttled=False)
    def stop_pressed(self, request: ChatRequest, number: int, subject: str) -> None:
        if not stop_runs(request, rights.pressed_in(request, number), subject):
            raise Refusal("run.not_stopped")

    @on_due(RUN)
    async def run(self, order: RunOrder, earlier_attempts: int) -> Finish:
        """Runs the command and posts its result.

        The runner can't post it, since a stop cancels the stored work.
        """
        output, file = "", None
        try:
            if earlier_attempts:
                raise Refusal("run.interrupted", command=texts.shorten(order.command, 100))
            output, ending = await self._execute(order)
            if len(output) > _INLINE_CHARACTERS:
                file = await spool.keep(self.spool, "output.txt", output.encode())
        except Refusal as refusal:
            ending = texts.text(order.language, refusal.key, **refusal.values)
        except (ToolError, OSError) as error:
            ending = texts.text(order.language, "run.failed", cause=error)
        await self.engine.store.run(partial(self._report, order, output, ending, file))
        return None

    def _workspace(self, request: ChatRequest, conversation: Conversation) -> Workspace:
        """Returns the workspace to run in, and refuses what the agent could not do for this person either."""
        if not self.engine.policy.rights(request.tx, conversation, request.actor).has_any("bash"):
            raise Refusal("run.no_rights")
        if conversation.pure:
            raise Refusal("run.pure")
        return self.engine.workspace(request.tx, conversation, request.actor)

    def _rights_now(self, order: RunOrder, tx: Tx) -> tuple[Workspace, Actor]:
        request = self.requests.of(tx, order.act)
        if not (request and order.is_pending(tx)):
            raise Refusal("run.stopped")
        return self._workspace(request, tx.conversations[order.conversation]), request.actor

    async def _execute(self, order: RunOrder) -> tuple[str, str]:
        workspace, actor = await self.engine.store.read(partial(self._rights_now, order))
        # An owner who types a command has approved it.
        if (problem := await workspace.problem()) and not actor.owner:
            raise Refusal("run.no_sandbox")
        command = ShellCommand(
            order.command, where="bare" if problem else "sandbox", network=workspace.network
        )
        async with self.checkpoints.changing(workspace.id.path, BY_HAND):
            process = await workspace.start("run", command)
            watch = asyncio.create_task(self._watch(order, process))
            try:
                code = await process.wait_or_kill(self.engine.clock, MAX_SECONDS)
            finally:
                watch.cancel()
        output = self.redact(valid(_COLOURS.sub("", process.output.read()[0]))).rstrip()
        if code is None:
            return output, texts.text(order.language, "run.timed_out", minutes=MAX_SECONDS // 60)
        return output, texts.text(order.language, "run.ended", code=code)

    async def _watch(self, order: RunOrder, process: Process) -> None:
        """Ends the command once it is stopped, its conversation erased, or its person's rights gone."""
        store = self.engine.store

        def unwanted(tx: Tx) -> bool | None:
            try:
                self._rights_now(order, tx)
            except Refusal:
                return True
            return None

        if not await store.until("*", unwanted, self.engine.clock.now() + _ANNOUNCED_AFTER_SECONDS):
            await store.run(partial(self._announce, order))
            await store.until("*", unwanted)
        await store.run(lambda tx: RUN.cancel(tx, order.subject))
        await process.kill()

    def _announce(self, order: RunOrder, tx: Tx) -> None:
        if request := self.requests.of(tx, order.act):
            stop = Button(f"stoprun:{order.conversation}:{order.subject}", request.plain("button.stop_run"))
            text = request.text("run.running", command=texts.shorten(order.command, 100))
            request.post(
                text,
                slot=order.slot,
                buttons=((stop,),),
                quiet=True,
                about=About("aside", order.conversation),
            )

    def _report(self, order: RunOrder, output: str, ending: str, file: Path | None, tx: Tx) -> None:
        stopped, request = not order.is_pending(tx), self.requests.of(tx, order.act)
        RUN.cancel(tx, order.subject)
        self.outbox.retract(tx, order.act.place, order.slot)
        if not (request and tx.conversations.find(order.conversation)):
            return tx.after(partial(spool.discard, file)) if file else None
        shown = f"…{output[-_INLINE_CHARACTERS // 3 :]}" if file else output
        ending = request.text("run.stopped") if stopped else ending
        request.post(
            f"{fenced(shown)}\n{ending}" if shown else ending,
            file=file,
            about=About("aside", order.conversation),
        )


def stop_runs(request: ChatRequest, conversation: Conversation, subject: str = "") -> bool:
    """Stops the person's `/run` commands, or for an owner anyone's. Returns whether there were any."""
    meant = [
        each
        for each in RUN.pending(request.tx)
        if each.conversation == conversation.id
        and subject in ("", each.subject)
        and (request.actor.owner or each.actor.account in request.person())
    ]
    for each in meant:
        RUN.cancel(request.tx, each.subject)
    return bool(meant)
