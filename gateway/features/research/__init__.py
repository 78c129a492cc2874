"""Research that never enters the main context: `/single-turn` and `/multi-turn`.

Its answers are in `gateway/conversation/asides.py`, and `core/agents/builtin/profile.py` picks its tools.
"""

from gateway.features.research.command import Research
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    return Wiring(features=[Research(parts.engine, parts.talk, base.settings)])
