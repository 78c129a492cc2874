"""`/pure-chat`, `/model` and `/workspace`: what a conversation's agent works with."""

import hashlib
from collections.abc import Sequence

from adapters.contract import Button
from gateway.commands import ranks
from gateway.commands.parse import pick, word
from gateway.features import talk
from gateway.features.side import forks
from gateway.visit import Refusal, Visit

_SWITCH = {"": True, "on": True, "true": True, "开": True, "off": False, "false": False, "关": False}
_MOST_BUTTONS = 20


def pure_chat(visit: Visit, argument: str) -> None:
    if (on := _SWITCH.get(word(argument))) is None:
        raise Refusal("usage.pure-chat")
    conversation = talk.meant(visit)
    sides = visit.tx.conversations.children(conversation.id, "side")  # these lose their tools too
    ranks.check(visit, conversation, *(each.turn.actor for each in sides if each.turn))
    if not on and any(each.pure for each in visit.tx.conversations.lineage(conversation)[1:]):
        raise Refusal("pure.parent")
    visit.tx.conversations.change(conversation.id, pure=on, toolless="")
    visit.say("pure.on" if on else "pure.off")


def model(visit: Visit, argument: str, side: str | None = None) -> None:
    """A press replies to nothing, so a button that was offered in a side chat carries that chat's number."""
    conversation = forks.pressed(visit, int(side)) if side else talk.meant(visit)
    names = visit.app.policy.models(visit.actor)
    current = visit.app.policy.rights(visit.tx, conversation, visit.actor).models[0].name
    suffix = f":{conversation.id}" if conversation.kind == "side" else ""
    if name := _choose(visit, "model", argument, names, current, suffix):
        ranks.check(visit, conversation)
        visit.tx.conversations.change(conversation.id, model=name)
        visit.say("model.set", name=name)


def workspace(visit: Visit, argument: str) -> None:
    conversation, listed = talk.main(visit), visit.app.policy.workspaces(visit.tx, visit.actor)
    current = conversation.workspace if conversation.workspace in listed else "default"
    if name := _choose(visit, "workspace", argument, list(dict.fromkeys(["default", *listed])), current):
        ranks.check(visit, conversation)
        if conversation.turn:
            raise Refusal("refusal.busy")
        # With no context measured, the next turn puts this workspace's instructions in the system prompt.
        visit.tx.conversations.change(conversation.id, workspace=name if name in listed else "", context=0)
        visit.say("workspace.set", name=name)


def _choose(
    visit: Visit, what: str, argument: str, names: Sequence[str], current: str, suffix: str = ""
) -> str | None:
    """The name that was typed or pressed. With no argument, this shows the choices instead."""
    tags = {hashlib.sha256(name.encode()).hexdigest()[:16]: name for name in names}  # these fit in a button
    if argument:
        if name := pick(argument, names) or tags.get(argument):
            return name
        raise Refusal(f"{what}.unknown", names=", ".join(names))
    buttons = [(Button(f"{what}:{tag}{suffix}", name),) for tag, name in tags.items() if name != current]
    text = visit.text(f"{what}.choose", name=current, names=", ".join(names))
    visit.post(text, personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))
    return None
