"""`get_goal`, `create_goal` and `update_goal`."""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field

from core.engine.engine import Engine
from core.store.conversations import Conversation, Goal, Turn
from core.store.transaction import Tx
from core.tools.tool import NoArguments, Tool, ToolError, stored, tool

MAX_OBJECTIVE = 8000


class _Create(BaseModel):
    objective: str = Field(min_length=1, max_length=MAX_OBJECTIVE)


class _Update(BaseModel):
    action: Literal["complete", "blocked", "pause", "resume", "edit"]
    objective: str | None = Field(None, max_length=MAX_OBJECTIVE, description="For edit")


def goal_tools(engine: Engine) -> list[Tool]:
    def get(_: NoArguments, tx: Tx, conversation: Conversation, turn: Turn) -> str:
        goal = tx.conversations.lineage(conversation)[-1].goal
        if not goal:
            return "There is no goal."
        return f"{goal.state}, after {goal.rounds} of {engine.config.goal_rounds} rounds: {goal.objective}"

    def check_rights(tx: Tx, conversation: Conversation, turn: Turn, goal: Goal) -> None:
        if engine.policy.outranks(tx, conversation, goal.actor, turn.actor):
            raise ToolError("the goal was set by someone with more rights, so this turn can't change it.")

    def create(arguments: _Create, tx: Tx, conversation: Conversation, turn: Turn) -> str:
        old = conversation.goal
        if old and old.state != "complete":
            check_rights(tx, conversation, turn, old)
        if old and old.state == "active":
            raise ToolError("a goal is active already. Use update_goal.")
        rounds = old.rounds if old and not turn.by_person else 0  # An agent can't grant itself more.
        goal = Goal(objective=arguments.objective, actor=turn.actor, origin=turn.origin, rounds=rounds)
        tx.conversations.change(conversation.id, goal=goal)
        return "The goal is set. You will be woken to go on until you mark it complete or blocked."

    def update(arguments: _Update, tx: Tx, conversation: Conversation, turn: Turn) -> str:
        if not (goal := conversation.goal):
            raise ToolError("there is no goal. Use create_goal.")
        check_rights(tx, conversation, turn, goal)
        match arguments.action:
            case "edit" if not arguments.objective:
                raise ToolError("edit needs an objective.")
            case "edit":
                goal = replace(goal, objective=arguments.objective or "")
            case "resume":
                goal = replace(goal, state="active", rounds=0 if turn.by_person else goal.rounds)
            case "pause":
                goal = replace(goal, state="paused")
            case "complete" | "blocked" as state:
                goal = replace(goal, state=state)
        tx.conversations.change(conversation.id, goal=goal)
        return f"The goal is {goal.state}."

    creating = "Set a goal that you keep working on, turn after turn. Only for long work that was asked for."
    return [
        tool(
            "get_goal", "Show the goal and its state.", NoArguments, stored(engine.store, get), read_only=True
        ),
        tool(
            "create_goal",
            creating,
            _Create,
            stored(engine.store, create),
            repeatable=True,
            changes_files=False,
            main_only=True,
        ),
        tool(
            "update_goal",
            "Change the goal or its state.",
            _Update,
            stored(engine.store, update),
            repeatable=True,
            changes_files=False,
            main_only=True,
        ),
    ]
