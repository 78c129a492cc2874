"""A goal keeps its agent at work, turn after turn."""

from dataclasses import dataclass, replace

from core.engine.inputs import Inputs
from core.engine.ports import Config, Notice, Policy, TurnListener
from core.store.conversations import Actor, Conversation, Input, Origin
from core.store.events import Told
from core.store.transaction import Tx

_MAX_IDLE_ROUNDS = 5
"""A weak model can spend every round on words alone, each a message in the chat and a whole request."""


@dataclass(frozen=True)
class Goals:
    inputs: Inputs
    policy: Policy
    listener: TurnListener
    config: Config

    def begin_round(self, tx: Tx, conversation_id: int) -> None:
        """Tell an idle agent to go on, if it has an active goal."""
        conversation = tx.conversations[conversation_id]
        goal, limit = conversation.goal, self.config.goal_rounds
        if conversation.turn or not goal or goal.state != "active":
            return
        if any(child.turn for child in tx.conversations.children(conversation_id, "subagent")):
            return  # The subagent's report will wake the agent.
        origin = Origin(language=goal.origin.language)
        if goal.rounds >= limit:
            tx.conversations.change(conversation_id, goal=replace(goal, state="spent"))
            self.listener.noticed(tx, conversation, origin.language, Notice("goal_spent", {"rounds": limit}))
            return
        idle = 0 if not goal.rounds or tx.log.had_success(conversation_id) else goal.idle_rounds + 1
        if idle >= _MAX_IDLE_ROUNDS:
            tx.conversations.change(conversation_id, goal=replace(goal, state="paused", idle_rounds=0))
            self.listener.noticed(tx, conversation, origin.language, Notice("goal_idle", {"rounds": idle}))
            return
        tx.conversations.change(conversation_id, goal=replace(goal, rounds=goal.rounds + 1, idle_rounds=idle))
        told = Told(
            f"[Goal, round {goal.rounds + 1} of {limit}. Work towards it. Call update_goal once you have "
            "checked that it is complete, or when you are blocked. Wait for a job with job_output, not by "
            f"ending the round.]\n{goal.objective}"
        )
        self.inputs.send(tx, Input(conversation=conversation_id, told=told, actor=goal.actor, origin=origin))

    def pause(self, tx: Tx, conversation: Conversation, by: Actor | None) -> None:
        """Pauses an active goal, unless it is that of someone with more rights than `by`."""
        goal = conversation.goal
        if (
            goal
            and goal.state == "active"
            and not (by and self.policy.outranks(tx, conversation, goal.actor, by))
        ):
            tx.conversations.change(conversation.id, goal=replace(goal, state="paused"))
            self.listener.noticed(tx, conversation, goal.origin.language, Notice("goal_paused"))
