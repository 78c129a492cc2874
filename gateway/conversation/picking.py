"""Picks one of a conversation's settings, by a typed name or a button."""

from collections.abc import Sequence

from adapters.contract import Button
from core.store.conversations import Conversation
from gateway.chat.declare import tag_of
from gateway.chat.parse import pick
from gateway.chat.request import ChatRequest, Refusal
from gateway.texts import Markdown

_MOST_BUTTONS = 20


def pressed_for(request: ChatRequest, number: int) -> Conversation:
    """Returns the conversation that a button names, which must be of the place of the press."""
    conversation = request.tx.conversations.find(number)
    if (
        not conversation
        or conversation.kind not in ("main", "side")
        or conversation.place != request.place.key
    ):
        raise Refusal("refusal.stale")
    return conversation


def choose(
    request: ChatRequest,
    what: str,
    argument: str,
    names: Sequence[str],
    current: str,
    conversation: Conversation,
) -> str | None:
    """Returns the name that was typed or pressed. With no argument, it shows the choices instead."""
    tags = {tag_of(name): name for name in names}
    if argument:
        if name := pick(argument, names) or tags.get(argument):
            return name
        raise Refusal(f"{what}.unknown", names=", ".join(names))
    # A press replies to nothing, so it must name any conversation that is not the place's current main one.
    is_current = request.tx.places[request.place.key].conversation == conversation.id
    suffix = "" if is_current and conversation.kind == "main" else f":{conversation.id}"
    buttons = [(Button(f"{what}:{tag}{suffix}", name),) for tag, name in tags.items() if name != current]
    text = request.text(f"{what}.choose", name=current, names=", ".join(names))
    if what == "workspace" and request.actor.owner:
        text = Markdown(f"{text}\n\n{request.text('usage.workspace')}")
    request.post(text, personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))
    return None
