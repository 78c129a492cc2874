"""Who may see and restore what a conversation has changed."""

from collections.abc import Collection
from dataclasses import replace

from core.store.checkpoints import Checkpoint
from core.store.conversations import Conversation
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation.picking import pressed_for
from gateway.people.policy import RightsPolicy


def pressed_in(request: ChatRequest, number: int) -> Conversation:
    """Returns the main conversation that a button names, which must be of the place of the press."""
    conversation = pressed_for(request, number)
    if conversation.kind != "main":
        raise Refusal("refusal.stale")
    return conversation


def permitted(
    policy: RightsPolicy, request: ChatRequest, found: list[Checkpoint], tools: Collection[str]
) -> list[Checkpoint]:
    """Returns the checkpoints of the latest workspace, if the person has it and one of these tools."""
    if not found:
        return []
    tx, actor, workspace = request.tx, request.actor, found[-1].workspace
    conversation = tx.conversations[found[-1].conversation]
    # The conversation may have moved on since. A task can't, and has its folder under any name.
    earlier = () if conversation.task else ("", *policy.workspaces.usable_by(tx, actor))
    for name in (conversation.workspace, *earlier):
        rights = policy.rights(tx, replace(conversation, workspace=name), actor)
        if str(rights.workspace) == workspace and rights.has_any(*tools):
            return [each for each in found if each.workspace == workspace]
    raise Refusal("changes.no_rights")
