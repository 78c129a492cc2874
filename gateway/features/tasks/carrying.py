"""Carries commits over while jobs and outside agents make them, and looks the files over after a turn."""

import asyncio
import itertools
import logging
from contextlib import suppress
from dataclasses import dataclass, field

from core.engine.engine import Engine
from core.engine.ports import Notice
from core.git.carrying import carry
from core.host.errors import ToolError
from core.host.policy import Command
from core.host.repositories.operations import look_over
from core.store.conversations import Actor, Conversation, Turn
from core.store.transaction import Tx
from core.workspace.protocols import Process
from core.workspace.workspaces import Binding
from gateway.chat.declare import on_due
from gateway.conversation import hooks
from gateway.people.access import Access
from gateway.settings import Settings
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)

_PAUSE_SECONDS, _PAUSES_BETWEEN_LOOKS = 3, 3


@dataclass(frozen=True, slots=True)
class CarryOrder:
    conversation: int
    actor: Actor


CARRY = WorkKind("carry", CarryOrder)


@dataclass(frozen=True)
class Carrier:
    engine: Engine
    access: Access
    _unseen: dict[Binding, bool] = field(default_factory=dict)
    """These wait for their turn's end. Each has whether a command has ended since the last look."""

    def attach(self, settings: Settings) -> None:
        def is_operator(account: str) -> bool:
            """Whether the account is the first owner that the settings list for its platform."""
            platform = f"{account.partition(':')[0]}:"
            listed = (each for each in settings.owners if each.startswith(platform) and ":role:" not in each)
            return next(listed, account) == account

        self.engine.workspaces.is_operator = is_operator
        self.engine.jobs.on_rejoined.append(self._rejoined)

    @hooks.on_command_start
    def _started(self, binding: Binding, command: Command, process: Process) -> None:
        if command.where == "sandbox" and binding.main:
            self.engine.tasks.start(self._follow(binding, process, is_agent=bool(command.program)))

    def _rejoined(self, tx: Tx, conversation: Conversation, actor: Actor, process: Process) -> None:
        binding = self._binding(tx, conversation, actor)
        tx.after(lambda: self.engine.tasks.start(self._follow(binding, process, is_agent=False)))

    @hooks.on_turn_end
    def _ended(self, tx: Tx, conversation: Conversation, turn: Turn, _: Notice | None) -> bool:
        """Stores the last carry, so that a kill doesn't lose it.

        File tools count too, since a change to an ignore rule can uncover a repository.
        """
        may_follow_job = not turn.by_person and tx.jobs.of(conversation.id)
        has_changes = turn.steps and tx.checkpoints.of_turn(conversation.id, turn.number)
        if conversation.agent or may_follow_job or has_changes:
            subject, order = (
                f"{conversation.id} {turn.actor.account}",
                CarryOrder(conversation.id, turn.actor),
            )
            CARRY.schedule(tx, subject, order, conversation=conversation.id)
        return False

    @on_due(CARRY)
    async def _carry_after_turn(self, order: CarryOrder, _: int) -> Finish:
        def find(tx: Tx) -> Binding | None:
            conversation = tx.conversations.find(order.conversation)
            return self._binding(tx, conversation, order.actor) if conversation else None

        if binding := await self.engine.store.read(find):
            await self._carry(binding, settle=True)
        return None

    def _binding(self, tx: Tx, conversation: Conversation, actor: Actor) -> Binding:
        rights = self.engine.policy.rights(tx, conversation, actor)
        return rights.binding(actor, tx.conversations.lineage(conversation))

    async def _follow(self, binding: Binding, process: Process, *, is_agent: bool) -> None:
        ended = self.engine.tasks.start(_end_of(process))
        turns = self.engine.tasks.start(self._follow_turns(binding)) if is_agent else None
        looks = itertools.cycle([True, *[False] * (_PAUSES_BETWEEN_LOOKS - 1)])
        while not (await asyncio.wait([ended], timeout=_PAUSE_SECONDS))[0]:
            if not is_agent or await self.engine.store.read(lambda tx: _is_at_work(tx, binding)):
                await self._carry(binding, look=next(looks))
        if turns:
            turns.cancel()
        await self._settle(binding)

    async def _settle(self, binding: Binding) -> None:
        """Looks the files over soon after a command, and deals with what it finds once the turn has ended."""
        is_waiting, self._unseen[binding] = binding in self._unseen, True
        if is_waiting:
            return
        idle = self.engine.tasks.start(self._until_idle(binding))
        try:
            while not (await asyncio.wait([idle], timeout=_PAUSE_SECONDS))[0]:
                if self._unseen[binding]:
                    self._unseen[binding] = False
                    await self._carry(binding, look=True)
        finally:
            del self._unseen[binding]
        await self._carry(binding, settle=True)

    async def _follow_turns(self, binding: Binding) -> None:
        """Carries commits over around each turn, since an outside agent's process outlasts its turns."""
        while True:
            await self._until_idle(binding)
            await self._carry(binding, settle=True)
            await self.engine.store.until("*", lambda tx: _is_at_work(tx, binding) or None)
            await self._carry(binding, look=True)

    async def _until_idle(self, binding: Binding) -> None:
        await self.engine.store.until("*", lambda tx: not _is_at_work(tx, binding) or None)

    async def _carry(self, binding: Binding, *, settle: bool = False, look: bool = False) -> None:
        def is_open(tx: Tx) -> bool:
            main = tx.conversations.find(binding.main)
            task = tx.tasks.find(main.task) if main else None
            return bool(main) and (not task or task.state == "open")

        def tell(tx: Tx) -> None:
            if main := tx.conversations.find(binding.main):
                account = self.access.account(tx, binding.account)
                language = self.access.language(account, account.heard_language)
                for each in news:
                    notice = Notice(f"git_{each.kind}", {"subject": each.subject, "branch": each.branch})
                    self.engine.listener.noticed(tx, main, language, notice)

        # Opening the workspace would bring back a folder or a home that has been erased.
        if not await self.engine.store.read(is_open):
            return None
        try:
            workspace = self.engine.workspaces.open(binding)
            if look:
                await workspace.call(look_over)
            news = await carry(workspace, settle=settle)
        except ToolError as error:
            return log.warning("The repositories in %s were not looked over: %s", binding.id.path, error)
        if news:
            await self.engine.store.run(tell)


def _is_at_work(tx: Tx, binding: Binding) -> bool:
    return bool((main := tx.conversations.find(binding.main)) and main.turn)


async def _end_of(process: Process) -> None:
    with suppress(ToolError):
        await process.wait()
