"""The built-in agent and the engine's own tools."""

from core.agents.builtin.briefing import Briefer
from core.agents.builtin.calls import CallRunner
from core.agents.builtin.loop import BuiltinAgent
from core.model.client import ModelClient
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.app.toolbox import builtin_tools


def wire(base: Base, parts: Parts) -> Wiring:
    return Wiring(tools=builtin_tools(base.settings, parts.engine, base.workers, base.http))


def build_agent(base: Base, parts: Parts) -> BuiltinAgent:
    briefer = Briefer(parts.profiles, base.workers, base.settings.skills_dir, base.redact)
    calls = CallRunner(parts.profiles, base.clock, base.redact)
    return BuiltinAgent(base.settings, ModelClient(base.http, base.clock), parts.profiles, briefer, calls)
