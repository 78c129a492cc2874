"""Other machines: their lines in `/status`, and the erasing that waits for them."""

from gateway.features.machines.erasing import FarErasing
from gateway.features.machines.status import MachineStatus
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    erasing = FarErasing(parts.engine)
    base.workspaces.identify = erasing.identity
    return Wiring(features=[erasing, MachineStatus(parts.engine)])
