"""`/goal`: shows, sets, pauses, resumes or clears what the agent keeps working on."""

from dataclasses import dataclass, replace

from core.engine.engine import Engine
from core.store.conversations import Goal
from core.tools.goals import MAX_OBJECTIVE
from gateway import texts
from gateway.chat.declare import Command
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import usable
from gateway.conversation.talk import TITLE_CHARACTERS, Talk

_ACTIONS = {
    **dict.fromkeys(("pause", "stop", "暂停", "停止"), "pause"),
    **dict.fromkeys(("resume", "continue", "继续", "恢复"), "resume"),
    **dict.fromkeys(("clear", "cancel", "off", "清除", "取消"), "clear"),
}
"""Taken for an objective, one of these words would set the agent to work for round after round."""


@dataclass(frozen=True)
class GoalCommand:
    engine: Engine
    talk: Talk

    @Command("goal", "objective", group="work", position=3, prose=True)
    def command(self, request: ChatRequest, argument: str) -> None:
        conversation, tx = self.talk.main(request), request.tx
        old, action = conversation.goal, _ACTIONS.get(word(argument))
        if not word(argument) or (action and not old):
            return request.post(
                shown(request, old, self.engine.config.goal_rounds) if old else request.text("goal.none"),
                personal=True,
            )
        if len(argument) > MAX_OBJECTIVE:
            raise Refusal("refusal.too_long", limit=f"{MAX_OBJECTIVE:,}")
        usable.check_rank(
            self.engine, request, conversation, *([old.actor] if old and old.state != "complete" else [])
        )
        if action not in ("pause", "clear"):
            self.talk.check(request, conversation)
            usable.check_own_history(self.talk.policy, conversation)
        new: Goal | None = Goal(objective=argument, actor=request.actor, origin=request.origin)
        if old and action == "pause":
            new = replace(old, state="paused")
        elif old and action == "resume":
            new = replace(old, state="active", rounds=0, actor=request.actor)
        elif action == "clear":
            new = None
        title = conversation.title or texts.shorten(new.objective if new else "", TITLE_CHARACTERS)
        tx.conversations.change(conversation.id, goal=new, title=title)
        request.post(
            shown(request, new, self.engine.config.goal_rounds) if new else request.text("goal.cleared")
        )
        self.engine.goals.begin_round(tx, conversation.id)


def shown(request: ChatRequest, goal: Goal, max_rounds: int) -> str:
    return request.text(
        "goal.shown",
        objective=texts.shorten(goal.objective, 500),
        state=request.text(f"goal.{goal.state}"),
        rounds=goal.rounds,
        limit=max_rounds,
    )
