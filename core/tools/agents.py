"""`subagent`, `list_agents` and `inspect`."""

import asyncio
import json
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial

from pydantic import BaseModel, Field

from core.agents.builtin.profile import Profile
from core.engine.engine import Engine
from core.files.skills import discover
from core.store.conversations import Conversation, Turn
from core.store.transaction import Tx
from core.tools.stored import stored
from core.tools.tool import Context, NoArguments, Tool, ToolError, tool

_LISTED = 30


class _Delegate(BaseModel):
    description: str = Field(description="A few words")
    prompt: str = Field(min_length=1, description="The whole task; it sees nothing else")
    run_in_background: bool | None = None


def agent_tools(engine: Engine) -> list[Tool]:
    delegating = "Give a task to a fresh agent with your tools and workspace, and get its report."
    inspecting = "Show your model, mode, tools, skills and usage, and the time."
    return [
        tool("subagent", delegating, _Delegate, partial(_delegate, engine), repeatable=True, timeout=None),
        tool("list_agents", "List subagents.", NoArguments, stored(engine, _list), read_only=True),
        tool("inspect", inspecting, NoArguments, partial(_inspect, engine), read_only=True),
    ]


async def _delegate(engine: Engine, arguments: _Delegate, context: Context) -> str:
    child = await engine.store.run(partial(_start, engine, arguments, context))
    if arguments.run_in_background:
        return f"Started subagent {child}. Its report will come as a message."

    def report(tx: Tx) -> str | None:
        engine.current(tx, context.conversation, context.turn)
        subagent = tx.conversations[child]
        return None if subagent.awaited_by else subagent.report

    return await engine.store.until(f"subagent:{child}", report) or "The subagent reported nothing."


def _start(engine: Engine, arguments: _Delegate, context: Context, tx: Tx) -> int:
    parent, turn = engine.current(tx, context.conversation, context.turn)
    if started := tx.facts.get(f"subagent:{context.call}"):  # before a restart
        return int(started)
    family = tx.conversations.descendants(tx.conversations.lineage(parent)[-1].id)
    limit = engine.config.max_subagents
    if sum(each.kind == "subagent" and bool(each.turn) for each in family) >= limit:
        raise ToolError(
            f"{limit} subagents are at work, which is the limit. Wait for one, or do it yourself."
        )
    title = " ".join(arguments.description.split())[:80]
    child = engine.child(tx, parent, "subagent", turn.actor.account, title)
    if not arguments.run_in_background:
        tx.conversations.change(child.id, awaited_by=context.call)
    tx.facts.set(f"subagent:{context.call}", str(child.id), child.id)
    engine.wake(tx, child.id, arguments.prompt, turn.actor, turn.origin)
    return child.id


def _list(_: NoArguments, tx: Tx, conversation: Conversation, turn: Turn) -> str:
    family = tx.conversations.descendants(tx.conversations.lineage(conversation)[-1].id)
    lines = [
        f"Subagent {each.id} ({each.title}): "
        + (f"at work, step {each.turn.steps + 1}" if each.turn else "idle")
        for each in family
        if each.kind == "subagent"
    ]
    return "\n".join(lines[-_LISTED:]) or "No subagents."


async def _inspect(engine: Engine, _: NoArguments, context: Context) -> str:
    def look(tx: Tx) -> tuple[Conversation, Profile]:
        conversation, turn = engine.current(tx, context.conversation, context.turn)
        return conversation, engine.profile(tx, conversation, turn.actor)

    conversation, profile = await engine.store.run(look)
    catalogue = await asyncio.to_thread(discover, context.workspace, engine.config.skills_dir)
    facts = {
        "model": context.model.name,
        "mode": conversation.kind,
        "tools": list(profile.tools),
        "skills": [skill.name for skill in catalogue.skills],
        "usage": asdict(conversation.usage),
        "context": {"tokens": conversation.context, "window": context.model.window},
        "time": datetime.fromtimestamp(engine.clock.now(), UTC).isoformat(timespec="seconds"),
    }
    return json.dumps(facts, ensure_ascii=False)
