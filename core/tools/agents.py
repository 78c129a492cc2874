"""`subagent`, `list_agents` and `inspect`."""

import json
from dataclasses import asdict
from functools import partial

from pydantic import BaseModel, Field

from core.engine.engine import Engine
from core.files.catalogue import catalogue_of
from core.store.conversations import Conversation, Turn
from core.store.transaction import Tx
from core.support.clock import local_time
from core.tools.tool import Context, NoArguments, Tool, ToolError, stored, tool
from core.workers.pool import Workers

_LISTED = 30


class _Delegate(BaseModel):
    description: str = Field("", description="A few words")
    prompt: str = Field(min_length=1, description="All that it is told")
    run_in_background: bool | None = None


def agent_tools(engine: Engine, workers: Workers) -> list[Tool]:
    delegating = "Hand part of your work to a fresh agent in this same folder, and get its report."
    inspecting = "Show your model, mode, tools, skills and usage, and the time."
    return [
        tool(
            "subagent",
            delegating,
            _Delegate,
            partial(_delegate, engine),
            repeatable=True,
            timeout=None,
            changes_files=False,
            delegates=True,
        ),
        tool("list_agents", "List subagents.", NoArguments, stored(engine.store, _list), read_only=True),
        tool("inspect", inspecting, NoArguments, partial(_inspect, engine, workers), read_only=True),
    ]


async def _delegate(engine: Engine, arguments: _Delegate, context: Context) -> str:
    child = await engine.store.run(partial(_start, engine, arguments, context))
    if arguments.run_in_background:
        return f"Started subagent {child}. Its report will come as a message."

    def report(tx: Tx) -> str | None:
        context.current(tx)
        subagent = tx.conversations[child]
        return None if subagent.awaited_by else subagent.report

    return await engine.store.until(f"subagent:{child}", report) or "The subagent reported nothing."


def _start(engine: Engine, arguments: _Delegate, context: Context, tx: Tx) -> int:
    parent, turn = context.current(tx)
    for earlier in tx.conversations.children(parent.id, "subagent"):
        if earlier.started_by == context.call:  # A restart has repeated the call.
            return earlier.id
    family = tx.conversations.descendants(tx.conversations.lineage(parent)[-1].id)
    limit = engine.config.max_subagents
    if sum(each.kind == "subagent" and bool(each.turn) for each in family) >= limit:
        raise ToolError(
            f"{limit} subagents are at work, which is the limit. Wait for one, or do it yourself."
        )
    title = " ".join((arguments.description.strip() or arguments.prompt).split())[:80]
    child = engine.child(tx, parent, "subagent", turn.actor.account, title)
    awaited_by = "" if arguments.run_in_background else context.call
    tx.conversations.change(child.id, started_by=context.call, awaited_by=awaited_by)
    engine.inputs.wake(tx, child.id, arguments.prompt, turn.actor, turn.origin)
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


async def _inspect(engine: Engine, workers: Workers, _: NoArguments, context: Context) -> str:
    conversation, _turn = await engine.store.run(context.current)
    catalogue = await catalogue_of(workers, context.account, context.workspace, engine.config.skills_dir)
    zone = await engine.store.read(lambda tx: tx.accounts.timezone(context.account))
    facts = {
        "model": context.model.name,
        "mode": conversation.kind,
        "tools": [name for name in context.tools if context.model.vision or name != "read_image"],
        "skills": [skill.name for skill in catalogue.skills],
        "usage": asdict(conversation.usage),
        "context": {"tokens": conversation.context, "window": context.model.window},
        "time": local_time(engine.clock.wall(), zone or engine.config.timezone).isoformat(timespec="seconds"),
    }
    return json.dumps(facts, ensure_ascii=False)
