"""Seeing what the agent did, and taking it back."""

from core.engine.agent import Agent
from core.engine.checkpoint_sweeps import CheckpointSweeper
from core.engine.runner import TurnRunner
from core.tools.changes import changes_tool
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.changes.restoring import Restoring
from gateway.features.changes.running import RunCommand
from gateway.features.changes.showing import Diffs


def wire(base: Base, parts: Parts) -> Wiring:
    engine, requests, talk, checkpoints = parts.engine, parts.requests, parts.talk, parts.checkpoints
    sweeper = CheckpointSweeper(base.store, base.clock, checkpoints)
    diffs = Diffs(
        base.store,
        checkpoints,
        base.policy,
        requests,
        talk,
        base.workers,
        base.platforms,
        base.spool,
        base.redact,
    )
    parts.presenter.on_answer(diffs.add_totals)
    parts.on_forget.append(sweeper.wake)
    features = [
        diffs,
        Restoring(engine, checkpoints, base.policy, requests),
        RunCommand(engine, checkpoints, requests, parts.outbox, talk, base.spool, base.redact),
    ]
    return Wiring(features=features, tools=[changes_tool(checkpoints)], background=[sweeper.run])


def build_runner(base: Base, parts: Parts, agent: Agent) -> TurnRunner:
    return TurnRunner(parts.engine, agent, parts.checkpoints)
