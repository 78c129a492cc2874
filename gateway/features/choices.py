"""`/pure-chat`, `/model` and `/workspace`: what a conversation's agent works with."""

from collections.abc import Sequence
from dataclasses import dataclass

from adapters.contract import Button
from core.engine.engine import Engine
from gateway.chat.declare import TAG, Command, OnButton, tag_of
from gateway.chat.parse import pick, word
from gateway.chat.request import ChatRequest, Refusal
from gateway.features import ranks
from gateway.features.side import forks
from gateway.features.talk import Talk
from gateway.people.policy import RightsPolicy

_SWITCH = {"": True, "on": True, "true": True, "开": True, "off": False, "false": False, "关": False}
_MOST_BUTTONS = 20


@dataclass(frozen=True)
class Choices:
    engine: Engine
    policy: RightsPolicy
    talk: Talk

    @Command("pure-chat", "mode", choices=("on", "off"))
    def pure_chat(self, request: ChatRequest, argument: str) -> None:
        if (on := _SWITCH.get(word(argument))) is None:
            raise Refusal("usage.pure-chat")
        conversation = self.talk.meant(request)
        sides = request.tx.conversations.children(conversation.id, "side")  # These lose their tools too.
        ranks.check(self.engine, request, conversation, *(each.turn.actor for each in sides if each.turn))
        if not on and any(each.pure for each in request.tx.conversations.lineage(conversation)[1:]):
            raise Refusal("pure.parent")
        request.tx.conversations.change(conversation.id, pure=on, toolless="")
        request.say("pure.on" if on else "pure.off")

    @Command("model", "name")
    @OnButton("model", TAG)
    @OnButton("model", TAG, int)
    def model(self, request: ChatRequest, argument: str, side: int = 0) -> None:
        """A press replies to nothing, so a button offered in a side chat carries that chat's number."""
        conversation = forks.pressed(request, side) if side else self.talk.meant(request)
        names = self.policy.models(request.actor)
        current = self.policy.rights(request.tx, conversation, request.actor).models[0].name
        suffix = f":{conversation.id}" if conversation.kind == "side" else ""
        if name := _choose(request, "model", argument, names, current, suffix):
            ranks.check(self.engine, request, conversation)
            request.tx.conversations.change(conversation.id, model=name)
            request.say("model.set", name=name)

    @Command("workspace", "name")
    @OnButton("workspace", TAG)
    def workspace(self, request: ChatRequest, argument: str) -> None:
        conversation, listed = self.talk.main(request), self.policy.workspaces(request.tx, request.actor)
        current = conversation.workspace if conversation.workspace in listed else "default"
        if name := _choose(
            request, "workspace", argument, list(dict.fromkeys(["default", *listed])), current
        ):
            ranks.check(self.engine, request, conversation)
            if conversation.turn:
                raise Refusal("refusal.busy")
            # With no context measured, the next turn puts this workspace's instructions in the system prompt.
            request.tx.conversations.change(
                conversation.id, workspace=name if name in listed else "", context=0
            )
            request.say("workspace.set", name=name)


def _choose(
    request: ChatRequest, what: str, argument: str, names: Sequence[str], current: str, suffix: str = ""
) -> str | None:
    """Returns the name that was typed or pressed. With no argument, it shows the choices instead."""
    tags = {tag_of(name): name for name in names}
    if argument:
        if name := pick(argument, names) or tags.get(argument):
            return name
        raise Refusal(f"{what}.unknown", names=", ".join(names))
    buttons = [(Button(f"{what}:{tag}{suffix}", name),) for tag, name in tags.items() if name != current]
    text = request.text(f"{what}.choose", name=current, names=", ".join(names))
    request.post(text, personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))
    return None
