"""The built-in agent: ask the model, run the tools that it calls, and repeat until it answers."""

from dataclasses import dataclass, field

from core.agents.builtin.briefing import Briefer
from core.agents.builtin.calls import CallRunner
from core.agents.builtin.outage import Outage
from core.agents.builtin.profile import Profiles
from core.agents.builtin.requests import Learned, ModelRequests
from core.engine.agent import TurnHandle
from core.engine.ports import Config
from core.model.types import Completer


@dataclass(frozen=True)
class BuiltinAgent:
    config: Config
    completer: Completer
    profiles: Profiles
    briefer: Briefer
    calls: CallRunner
    learned: Learned = field(default_factory=Learned)

    async def run(self, turn: TurnHandle) -> None:
        model = self._requests(turn)
        state = await turn.state()
        if turn.resumed:
            await self.calls.run_open(turn, state, model.chosen, after_crash=True)
        await self.briefer.brief(turn, state)
        while True:
            state = await turn.next_step()
            if not (reply := await model.ask(state)):
                continue  # The history was summarised, or another model takes over.
            await turn.say(reply, model.chosen(state))
            if not reply.calls:
                return
            await self.calls.run_open(turn, state, model.chosen, after_crash=False)

    async def compact(self, turn: TurnHandle) -> bool:
        return await self._requests(turn).compact_on_request()

    def release(self, conversation: int) -> None:
        """Does nothing, since it keeps nothing running between turns."""

    def _requests(self, turn: TurnHandle) -> ModelRequests:
        return ModelRequests(
            turn,
            self.completer,
            self.profiles,
            self.config,
            self.learned,
            Outage(turn.clock),
            turn.clock.now(),
        )
