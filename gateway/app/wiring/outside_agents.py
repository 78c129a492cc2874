"""Outside agents, and the commands that begin and switch conversations, which list theirs too."""

import asyncio

from core.agents.acp.agent import AcpAgent
from core.agents.acp.pool import AgentPool
from core.agents.acp.tool_server import ToolServer
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.delivery.agent_posts import AgentPosts
from gateway.features.agents.choosing import AgentCommand
from gateway.features.agents.desk import DeskSessions
from gateway.features.conversations import Conversations


def build(base: Base, parts: Parts) -> tuple[AcpAgent, Wiring]:
    settings = base.settings
    pool = AgentPool(base.workspaces, base.clock, lambda: settings.max_agent_processes)
    server = ToolServer(lambda: parts.tools)
    agent = AcpAgent(
        settings.agent_programs,
        base.policy.may_address,
        pool,
        server,
        parts.profiles,
        base.clock,
        base.redact,
        base.workspaces,
        AgentPosts(base.store, parts.outbox, base.redact, base.spool).post,
    )
    desk = DeskSessions(base.store, agent, base.policy, parts.requests)

    async def close_at_stop() -> None:
        try:
            await asyncio.Event().wait()
        finally:
            await pool.close()
            await server.close()

    features = [
        Conversations(parts.engine, parts.talk, desk),
        AgentCommand(base.policy, parts.talk, settings),
        desk,
    ]
    return agent, Wiring(features=features, background=[close_at_stop])
