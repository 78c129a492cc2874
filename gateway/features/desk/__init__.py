"""The desk: terminals that have joined the running gateway with `sidegate attach`."""

from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    return Wiring()
