"""Beginning, directing, rewinding and stopping conversations, and choosing their agent and model."""

from core.tools.todos import todo_tool
from gateway.features.sessions.agents import AgentCommand
from gateway.features.sessions.commands import Conversations
from gateway.features.sessions.desk import DeskSessions
from gateway.features.sessions.goal import GoalCommand
from gateway.features.sessions.models import ModelCommands
from gateway.features.sessions.queue import MessageQueue
from gateway.features.sessions.skills import Skills
from gateway.features.sessions.stop import Stop
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    engine, talk = parts.engine, parts.talk
    desk = DeskSessions(base.store, parts.outside_agent, base.policy, parts.requests)
    features = [
        Conversations(engine, talk, desk, parts.hooks),
        Stop(engine, talk, parts.outbox, parts.hooks),
        MessageQueue(talk),
        GoalCommand(engine, talk),
        Skills(engine, parts.requests, talk, base.workers, base.settings.skills_dir),
        ModelCommands(engine, base.policy, talk),
        AgentCommand(base.policy, talk, base.settings),
        desk,
    ]
    return Wiring(features=features, tools=[todo_tool(engine)])
