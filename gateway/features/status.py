"""`/status` and `/jobs`: what a conversation's agent is doing."""

from dataclasses import dataclass

from core.agents.builtin.profile import Profiles
from core.engine.engine import Engine
from core.tools.mcp import McpServers
from gateway.chat.declare import Command
from gateway.chat.request import ChatRequest
from gateway.features import goal
from gateway.features.talk import Talk


@dataclass(frozen=True)
class Status:
    engine: Engine
    profiles: Profiles
    mcp: McpServers
    talk: Talk

    @Command("status", urgent=True)
    def status(self, request: ChatRequest, _: str) -> None:
        tx = request.tx
        conversation = self.talk.meant(request)
        rights = self.engine.policy.rights(tx, conversation, request.actor)
        profile = self.profiles.of(tx.conversations.lineage(conversation), rights)
        model, usage, turn = rights.models[0], conversation.usage, conversation.turn
        tools = 0 if conversation.toolless == model.name else len(profile.tools)
        mode = "status.pure" if profile.pure else f"status.{conversation.kind}"
        untitled = "label.side" if conversation.kind == "side" else "label.untitled"
        if blocked := self.engine.questions.blocked(tx, conversation):
            state = request.text("status.blocked", number=blocked[0].id)
        else:
            state = (
                request.text("status.working", step=turn.steps + 1) if turn else request.text("status.idle")
            )
        summary = request.text(
            "status.summary",
            title=conversation.title or request.plain(untitled),
            state=state,
            queued=tx.inputs.waiting(conversation.id),
            model=model.name,
            mode=request.text(mode, tools=tools),
            workspace=rights.workspace.name,
            context=_context(request, conversation.context, model.window),
            input=f"{usage.input:,}",
            cached=f"{usage.cached / max(usage.input, 1):.0%}",
            output=f"{usage.output:,}",
            questions=len(tx.questions.open_in(conversation.id)),
        )
        lines: list[str] = [summary]
        if conversation.goal:
            lines.append(goal.shown(request, conversation.goal, self.engine.config.goal_rounds))
        if request.actor.owner:
            lines += [
                request.text("status.mcp_down", name=name, cause=cause)
                for name, cause in self.mcp.problems().items()
            ]
        request.post("\n".join(lines), personal=True)

    @Command("jobs")
    def jobs(self, request: ChatRequest, _: str) -> None:
        lines = [
            request.text(f"jobs.{job.state}", number=job.id, description=job.description, code=job.exit_code)
            for job in self.engine.jobs.seen_from(request.tx, self.talk.meant(request))
        ]
        request.post("\n".join(lines) or request.text("jobs.none"), personal=True)


def _context(request: ChatRequest, used: int, window: int) -> str:
    if not used:
        return request.text("status.unmeasured", window=f"{window:,}")
    return request.text("status.context", used=f"{used:,}", window=f"{window:,}", full=f"{used / window:.0%}")
