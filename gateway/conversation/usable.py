"""Refuses work in a conversation for its workspace, its task, its agent, or the rank of those at work."""

from core.engine.engine import Engine
from core.store.conversations import Actor, Conversation
from gateway.chat.request import ChatRequest, Refusal
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings


def check(policy: RightsPolicy, request: ChatRequest, conversation: Conversation) -> None:
    check_workspace(policy, request, conversation)
    if notice := policy.task_refusal(request.tx, conversation):
        raise Refusal(f"notice.{notice.kind}")


def check_workspace(policy: RightsPolicy, request: ChatRequest, conversation: Conversation) -> None:
    """Refuses a person who may not work in the conversation's workspace.

    An owner may still read a conversation whose workspace is gone, but nobody can work in it.
    """
    if notice := policy.workspaces.refusal(request.tx, request.read(conversation), request.actor):
        raise request.refusal(notice)


def check_agent_allowed(policy: RightsPolicy, request: ChatRequest, conversation: Conversation) -> None:
    """Refuses a person who may not address the conversation's agent.

    Their words then stay out of the log, where the agent would read them in another's turn.
    """
    if notice := policy.agents.refusal(request.tx, conversation, request.actor):
        raise Refusal(f"notice.{notice.kind}", **notice.details)


def check_own_history(policy: RightsPolicy, conversation: Conversation) -> None:
    """Refuses if the agent keeps its own history, which Sidegate can neither rewind nor summarise."""
    if not policy.abilities(conversation).shares_history:
        raise Refusal("notice.agent_cannot", agent=policy.agents.chosen(conversation))


def check_model(settings: Settings) -> None:
    if not settings.has_model:
        raise Refusal("notice.no_model")


def outranked(engine: Engine, request: ChatRequest, conversation: Conversation, *others: Actor) -> bool:
    """Whether anyone at work there has more rights, or any of the `others` whom the change would touch."""
    actors = {*engine.at_work(request.tx, conversation), *others}
    return any(engine.policy.outranks(request.tx, conversation, each, request.actor) for each in actors)


def check_rank(engine: Engine, request: ChatRequest, conversation: Conversation, *others: Actor) -> None:
    """Refuses a change to a conversation in which someone with more rights has work under way."""
    if outranked(engine, request, conversation, *others):
        raise Refusal("refusal.outranked")
