"""Gives each turn to the agent that its conversation has."""

from collections.abc import Callable
from dataclasses import dataclass

from core.engine.agent import Agent, TurnHandle


@dataclass(frozen=True)
class AgentChoice:
    builtin: Agent
    outside: Agent
    has_outside: Callable[[], bool]
    """Without any outside agent in the settings, a turn is spared the look at its conversation."""

    async def run(self, turn: TurnHandle) -> None:
        await (await self._chosen(turn)).run(turn)

    async def compact(self, turn: TurnHandle) -> bool:
        return await (await self._chosen(turn)).compact(turn)

    def release(self, conversation: int) -> None:
        self.builtin.release(conversation)
        self.outside.release(conversation)

    async def _chosen(self, turn: TurnHandle) -> Agent:
        if not (self.has_outside() and (await turn.rights()).agent):
            return self.builtin
        await turn.log.stored()  # An outside agent runs its tools without us.
        return self.outside
