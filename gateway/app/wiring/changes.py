"""Seeing what the agent did, and taking it back."""

from core.engine.agent import Agent
from core.engine.runner import TurnRunner
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.conversations import Conversations


def wire(base: Base, parts: Parts) -> Wiring:
    return Wiring(features=[Conversations(parts.engine, parts.talk)])


def build_runner(base: Base, parts: Parts, agent: Agent) -> TurnRunner:
    return TurnRunner(parts.engine, agent)
