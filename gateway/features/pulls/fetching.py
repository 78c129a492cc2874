"""Refreshes what `git fetch` finds in a task's sandbox, which has neither the network nor a key."""

import asyncio
import logging
import re
from contextlib import suppress
from dataclasses import dataclass

from core.engine.engine import Engine
from core.git.remotes import Remotes
from core.host.policy import Command
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Process
from core.workspace.workspaces import Binding
from gateway.conversation import hooks

log = logging.getLogger(__name__)

_FETCHES = re.compile(r"\bgit\b[^\n;&|]{0,200}\s(fetch|pull|remote update)\b")
_SECONDS = 45


@dataclass(frozen=True)
class SandboxFetches:
    engine: Engine
    remotes: Remotes

    async def before_command(self, binding: Binding, command: Command) -> None:
        if binding.origin and command.where == "sandbox" and _FETCHES.search(command.text):
            await self._fetch(binding)

    @hooks.on_command_start
    def started(self, binding: Binding, command: Command, process: Process) -> None:
        """Keeps the remote fetched while an outside agent runs.

        Sidegate doesn't start an outside agent's commands, so it fetches as each of its turns begins.
        """
        if binding.origin and binding.main and command.program:
            self.engine.tasks.start(self._while_running(binding, process))

    async def _while_running(self, binding: Binding, process: Process) -> None:
        turns = self.engine.tasks.start(self._at_each_turn(binding))
        with suppress(ToolError):
            await process.wait()
        turns.cancel()

    async def _at_each_turn(self, binding: Binding) -> None:
        last = 0

        def next_turn(tx: Tx) -> int | None:
            main = tx.conversations.find(binding.main)
            return main.turn.number if main and main.turn and main.turn.number != last else None

        while True:
            last = await self.engine.store.until("*", next_turn) or last
            await self._fetch(binding)

    async def _fetch(self, binding: Binding) -> None:
        """Fetches the workspace's remote, and only logs a failure. Git then finds what was fetched last."""
        assert binding.origin
        try:
            async with asyncio.timeout(_SECONDS):
                if remote := await self.remotes.of(binding.origin):
                    await remote.fetch()
        except (ToolError, OSError) as error:
            log.warning(
                "The remote of %s was not fetched: %s", binding.origin, str(error) or "it took too long"
            )
