"""`/goal`: shows, sets, pauses, resumes or clears what the agent keeps working on."""

from dataclasses import replace

from core.engine import goals
from core.store.conversations import Goal
from core.tools.goals import MAX_OBJECTIVE
from gateway import texts
from gateway.commands import ranks
from gateway.commands.parse import word
from gateway.features import talk
from gateway.visit import Refusal, Visit

_ACTIONS = {
    **dict.fromkeys(("pause", "stop", "暂停", "停止"), "pause"),
    **dict.fromkeys(("resume", "continue", "继续", "恢复"), "resume"),
    **dict.fromkeys(("clear", "cancel", "off", "清除", "取消"), "clear"),
}
"""Taken for an objective, one of these words would set the agent to work for round after round."""


def command(visit: Visit, argument: str) -> None:
    conversation, tx, engine = talk.main(visit), visit.tx, visit.app.engine
    old, action = conversation.goal, _ACTIONS.get(word(argument))
    if not word(argument) or (action and not old):
        return visit.post(shown(visit, old) if old else visit.text("goal.none"), personal=True)
    if len(argument) > MAX_OBJECTIVE:
        raise Refusal("refusal.too_long", limit=f"{MAX_OBJECTIVE:,}")
    ranks.check(visit, conversation, *([old.actor] if old and old.state != "complete" else []))
    new: Goal | None = Goal(objective=argument, actor=visit.actor, origin=visit.origin)
    if old and action == "pause":
        new = replace(old, state="paused")
    elif old and action == "resume":
        new = replace(old, state="active", rounds=0, actor=visit.actor)
    elif action == "clear":
        new = None
    title = conversation.title or texts.shorten(new.objective if new else "", talk.TITLE_CHARACTERS)
    tx.conversations.change(conversation.id, goal=new, title=title)
    visit.post(shown(visit, new) if new else visit.text("goal.cleared"))
    if not conversation.turn and (first := goals.next_round(engine, tx, conversation.id)):
        engine.send(tx, first)


def shown(visit: Visit, goal: Goal) -> str:
    return visit.text(
        "goal.shown",
        objective=texts.shorten(goal.objective, 500),
        state=visit.text(f"goal.{goal.state}"),
        rounds=goal.rounds,
        limit=visit.app.settings.goal_rounds,
    )
