"""Pure chat: a conversation with no tools.

The command only sets `Conversation.pure`. `core/agents/builtin/profile.py` reads that before every call.
"""

from gateway.features.pure_chat.command import PureChat
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    return Wiring(features=[PureChat(parts.engine, base.policy, parts.talk)])
