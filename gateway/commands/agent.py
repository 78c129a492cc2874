"""Commands that show or set how a conversation's agent works."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from adapters.contract import Button
from adapters.markdown import escape
from core import goals
from core.skills import discover
from core.store.conversations import Actor, Conversation, Goal
from core.store.traffic import Errand
from core.store.transaction import Tx
from core.tools.goals import MAX_OBJECTIVE
from gateway import texts
from gateway.commands.parse import pick, word
from gateway.errands import Finish
from gateway.features import talk
from gateway.services import Services
from gateway.visit import ACT, Refusal, Visit

_SWITCH = {"": True, "on": True, "true": True, "开": True, "off": False, "false": False, "关": False}
_GOAL_ACTIONS = {
    **dict.fromkeys(("pause", "stop", "暂停", "停止"), "pause"),
    **dict.fromkeys(("resume", "continue", "继续", "恢复"), "resume"),
    **dict.fromkeys(("clear", "cancel", "off", "清除", "取消"), "clear"),
}
"""Taken for an objective, one of these words would set the agent to work for round after round."""
_MOST_BUTTONS = 20


def pure_chat(visit: Visit, argument: str) -> None:
    if (on := _SWITCH.get(word(argument))) is None:
        raise Refusal("usage.pure-chat")
    conversation = _changeable(visit, talk.meant(visit))
    if not on and any(each.pure for each in visit.tx.conversations.lineage(conversation)[1:]):
        raise Refusal("pure.parent")
    visit.tx.conversations.change(conversation.id, pure=on, toolless="")
    visit.say("pure.on" if on else "pure.off")


def status(visit: Visit, _: str) -> None:
    app, tx = visit.app, visit.tx
    conversation = talk.meant(visit)
    profile = app.engine.profile(tx, conversation, visit.actor)
    model, usage, turn = profile.models[0], conversation.usage, conversation.turn
    tools = 0 if conversation.toolless == model.name else len(profile.tools)
    mode = "status.pure" if profile.pure else f"status.{conversation.kind}"
    untitled = "label.side" if conversation.kind == "side" else "label.untitled"
    if blocked := app.engine.questions.blocked(tx, conversation):
        state = visit.text("status.blocked", number=blocked[0].id)
    else:
        state = visit.text("status.working", step=turn.steps + 1) if turn else visit.text("status.idle")
    summary = visit.text(
        "status.summary",
        title=conversation.title or visit.plain(untitled),
        state=state,
        queued=tx.inputs.waiting(conversation.id),
        model=model.name,
        mode=visit.text(mode, tools=tools),
        workspace=profile.workspace.name,
        context=_context(visit, conversation.context, model.window),
        input=f"{usage.input:,}",
        cached=f"{usage.cached / max(usage.input, 1):.0%}",
        output=f"{usage.output:,}",
        questions=len(tx.questions.open_in(conversation.id)),
    )
    lines = [summary, *([_goal(visit, conversation.goal)] if conversation.goal else [])]
    if visit.actor.owner:
        lines += [
            visit.text("status.mcp_down", name=name, cause=cause)
            for name, cause in app.mcp.problems().items()
        ]
    visit.post("\n".join(lines), personal=True)


def jobs(visit: Visit, _: str) -> None:
    lines = [
        visit.text(f"jobs.{job.state}", number=job.id, description=job.description, code=job.exit_code)
        for job in visit.app.engine.jobs.seen_from(visit.tx, talk.meant(visit))
    ]
    visit.post("\n".join(lines) or visit.text("jobs.none"), personal=True)


def goal(visit: Visit, argument: str) -> None:
    conversation, tx, engine = talk.main(visit), visit.tx, visit.app.engine
    old, action = conversation.goal, _GOAL_ACTIONS.get(word(argument))
    if not word(argument) or (action and not old):
        return visit.post(_goal(visit, old) if old else visit.text("goal.none"), personal=True)
    if len(argument) > MAX_OBJECTIVE:
        raise Refusal("refusal.too_long", limit=f"{MAX_OBJECTIVE:,}")
    _changeable(visit, conversation, *([old.actor] if old and old.state != "complete" else []))
    new: Goal | None = Goal(objective=argument, actor=visit.actor, origin=visit.origin)
    if old and action == "pause":
        new = replace(old, state="paused")
    elif old and action == "resume":
        new = replace(old, state="active", rounds=0, actor=visit.actor)
    elif action == "clear":
        new = None
    title = conversation.title or texts.shorten(new.objective if new else "", talk.TITLE_CHARACTERS)
    tx.conversations.change(conversation.id, goal=new, title=title)
    visit.post(_goal(visit, new) if new else visit.text("goal.cleared"))
    if not conversation.turn and (first := goals.next_round(engine, tx, conversation.id)):
        engine.send(tx, first)


def model(visit: Visit, argument: str) -> None:
    conversation, names = talk.meant(visit), visit.app.policy.models(visit.actor)
    current = visit.app.policy.rights(visit.tx, conversation, visit.actor).models[0].name
    if name := _choose(visit, "model", argument, names, current):
        visit.tx.conversations.change(_changeable(visit, conversation).id, model=name)
        visit.say("model.set", name=name)


def workspace(visit: Visit, argument: str) -> None:
    conversation, listed = talk.main(visit), visit.app.policy.workspaces(visit.tx, visit.actor)
    current = conversation.workspace if conversation.workspace in listed else "default"
    if name := _choose(visit, "workspace", argument, list(dict.fromkeys(["default", *listed])), current):
        if conversation.turn:
            raise Refusal("refusal.busy")
        # With no context measured, the next turn puts this workspace's instructions in the system prompt.
        visit.tx.conversations.change(conversation.id, workspace=name if name in listed else "", context=0)
        visit.say("workspace.set", name=name)


def skills_command(visit: Visit, _: str) -> None:
    talk.here(visit)
    visit.later("skills")


async def skills(app: Services, errand: Errand) -> Finish:
    act = ACT.validate_json(errand.detail)

    def folder(tx: Tx) -> Path | None:
        visit = Visit.of(app, tx, act)
        return app.policy.rights(tx, talk.here(visit), visit.actor).workspace if visit else None

    if not (workspace := await app.store.run(folder)):
        return lambda tx: None
    catalogue = await asyncio.to_thread(discover, workspace, app.settings.skills_dir)

    def finish(tx: Tx) -> None:
        if visit := Visit.of(app, tx, act):
            found = [f"- **{escape(each.name)}**: {escape(each.description)}" for each in catalogue.skills]
            problems = [visit.text("skills.problem", problem=problem) for problem in catalogue.problems]
            visit.post("\n\n".join(["\n".join(found) or visit.text("skills.none"), *problems]), personal=True)

    return finish


def _choose(visit: Visit, what: str, argument: str, names: Sequence[str], current: str) -> str | None:
    """The name that was typed or pressed. With no argument, this shows the choices instead."""
    tags = {hashlib.sha256(name.encode()).hexdigest()[:16]: name for name in names}  # these fit in a button
    if argument:
        if name := pick(argument, names) or tags.get(argument):
            return name
        raise Refusal(f"{what}.unknown", names=", ".join(names))
    buttons = [(Button(f"{what}:{tag}", name),) for tag, name in tags.items() if name != current]
    text = visit.text(f"{what}.choose", name=current, names=", ".join(names))
    visit.post(text, personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))
    return None


def _changeable(visit: Visit, conversation: Conversation, *others: Actor) -> Conversation:
    """Nobody changes the ground under the work of someone with more rights."""
    actors = (*others, *([conversation.turn.actor] if conversation.turn else []))
    if any(visit.app.engine.outranks(visit.tx, conversation, actor, visit.actor) for actor in actors):
        raise Refusal("refusal.outranked")
    return conversation


def _context(visit: Visit, used: int, window: int) -> str:
    if not used:
        return visit.text("status.unmeasured", window=f"{window:,}")
    return visit.text("status.context", used=f"{used:,}", window=f"{window:,}", full=f"{used / window:.0%}")


def _goal(visit: Visit, goal: Goal) -> str:
    return visit.text(
        "goal.shown",
        objective=texts.shorten(goal.objective, 500),
        state=visit.text(f"goal.{goal.state}"),
        rounds=goal.rounds,
        limit=visit.app.settings.goal_rounds,
    )
