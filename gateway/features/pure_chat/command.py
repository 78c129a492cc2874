"""`/pure-chat`: takes a conversation's tools away, or gives them back."""

from dataclasses import dataclass

from core.engine.engine import Engine
from gateway.chat.declare import Command
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import usable
from gateway.conversation.talk import Talk
from gateway.people.policy import RightsPolicy

_SWITCH = {"": True, "on": True, "true": True, "开": True, "off": False, "false": False, "关": False}


@dataclass(frozen=True)
class PureChat:
    engine: Engine
    policy: RightsPolicy
    talk: Talk

    @Command("pure-chat", "mode", group="features", position=4, choices=("on", "off"))
    def pure_chat(self, request: ChatRequest, argument: str) -> None:
        if (on := _SWITCH.get(word(argument))) is None:
            raise Refusal("usage.pure-chat")
        usable.check_model(self.talk.settings)
        conversation = self.talk.meant(request)
        sides = request.tx.conversations.children(conversation.id, "side")  # These lose their tools too.
        usable.check_rank(
            self.engine, request, conversation, *(each.turn.actor for each in sides if each.turn)
        )
        if not on and any(each.pure for each in request.tx.conversations.lineage(conversation)[1:]):
            raise Refusal("pure.parent")
        if on and not self.policy.abilities(conversation).drops_tools:
            self.engine.stop(request.tx, conversation.id, dropping="", by=request.actor)
        request.tx.conversations.change(conversation.id, pure=on, toolless="")
        request.say("pure.on" if on else "pure.off")
