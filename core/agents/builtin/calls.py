"""Runs the tool calls of the model's last reply, side by side, and records each result."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from core.agents.builtin.executor import execute
from core.agents.builtin.profile import Profile, Profiles
from core.engine import claims
from core.engine.agent import TurnHandle
from core.engine.ports import CallRef
from core.engine.turn_parts import TurnState
from core.model.types import Call, Model
from core.store.events import Returned
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.tools.tool import Context, Tool, TurnOver

MAX_CALLS = 32


@dataclass(frozen=True)
class CallRunner:
    profiles: Profiles
    clock: Clock
    redact: Redactor

    async def run_open(
        self, turn: TurnHandle, state: TurnState, model: Callable[[TurnState], Model], *, after_crash: bool
    ) -> None:
        async def run(index: int, call: Call) -> None:
            with suppress(TurnOver):
                ref = turn.calls.ref(f"{step}:{call.id}")
                if index >= MAX_CALLS:
                    text = f"Error: not run. Make at most {MAX_CALLS} calls in one step."
                    return await turn.calls.record_result(ref, Returned(call.id, text, failed=True))
                now = await turn.state()  # Pure chat holds from the next call, so each looks afresh.
                try:
                    result = await self._result(turn, now, model(now), call, calls, ref, after_crash)
                    await turn.calls.record_result(ref, result)
                finally:
                    turn.calls.release(ref)
                now.progress.called(call.id)

        history = await turn.log.history(state)
        step = history.step
        if calls := history.calls_out:
            state.progress.calling(calls)
        async with asyncio.TaskGroup() as group:
            for index, call in enumerate(calls):
                group.create_task(run(index, call))

    async def _result(
        self,
        turn: TurnHandle,
        state: TurnState,
        model: Model,
        call: Call,
        step: Sequence[Call],
        ref: CallRef,
        after_crash: bool,
    ) -> Returned:
        profile = self.profiles.of(state.lineage, state.rights)
        tool = profile.tools.get(call.name)
        if (
            after_crash
            and not (tool and tool.repeatable)
            and (outcome := await turn.calls.outcome_after_crash(ref))
        ):
            return Returned(call.id, outcome, failed=True)
        async with (
            turn.changing(state, claims.of_call(call.name, call.arguments))
            if _needs_checkpoint(tool, profile, step)
            else nullcontext(nullcontext) as pause
        ):
            context = Context(
                conversation=ref.conversation,
                turn=ref.turn,
                call=ref.call,
                workspace=turn.workspace(state),
                model=model,
                account=state.turn.actor.account,
                owner=state.turn.actor.owner,
                tools=profile.tools,
                pause=pause,
            )
            return await execute(
                call, profile, context, self.clock, self.redact, self.profiles.config.max_tool_output_chars
            )


def _needs_checkpoint(tool: Tool | None, profile: Profile, step: Sequence[Call]) -> bool:
    """Whether a call must wait for a checkpoint.

    A quick call waits with its step, or a read would overtake an earlier write.
    """
    if tool and tool.timeout and not tool.changes_files:
        return any(profile.tools[each.name].changes_files for each in step if each.name in profile.tools)
    return bool(tool and tool.changes_files)
