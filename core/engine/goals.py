"""A goal keeps its agent at work, turn after turn."""

from dataclasses import replace
from typing import TYPE_CHECKING

from core.engine.ports import Notice
from core.store.conversations import Actor, Conversation, Input, Origin
from core.store.events import Told
from core.store.transaction import Tx

if TYPE_CHECKING:
    from core.engine.engine import Engine


def next_round(engine: "Engine", tx: Tx, conversation_id: int) -> Input | None:
    """What to tell an idle agent so that it goes on, if it should."""
    conversation = tx.conversations[conversation_id]
    goal, limit = conversation.goal, engine.config.goal_rounds
    if not goal or goal.state != "active":
        return None
    if any(child.turn for child in tx.conversations.children(conversation_id, "subagent")):
        return None  # its report will wake the agent
    if goal.rounds >= limit:
        tx.conversations.change(conversation_id, goal=replace(goal, state="spent"))
        engine.listener.noticed(
            tx, conversation, goal.origin.language, Notice("goal_spent", {"rounds": limit})
        )
        return None
    tx.conversations.change(conversation_id, goal=replace(goal, rounds=goal.rounds + 1))
    text = (
        f"[Goal, round {goal.rounds + 1} of {limit}. Work towards it. Call update_goal once you have checked "
        "that it is complete, or when you are blocked. Wait for a job with job_output, not by ending the "
        f"round.]\n{goal.objective}"
    )
    origin = Origin(language=goal.origin.language)
    return Input(conversation=conversation_id, told=Told(text), actor=goal.actor, origin=origin, mode="queue")


def pause(engine: "Engine", tx: Tx, conversation: Conversation, by: Actor | None) -> None:
    """Unless the goal is that of someone with more rights than `by`."""
    goal = conversation.goal
    if goal and goal.state == "active" and not (by and engine.outranks(tx, conversation, goal.actor, by)):
        tx.conversations.change(conversation.id, goal=replace(goal, state="paused"))
        engine.listener.noticed(tx, conversation, goal.origin.language, Notice("goal_paused"))
