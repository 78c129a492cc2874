"""Notes, and searching earlier conversations."""

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring


def wire(base: Base, parts: Parts) -> Wiring:
    return Wiring()
