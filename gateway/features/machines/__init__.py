"""Other machines: their lines in `/status`, the erasing that waits for them, and their loss or removal."""

from gateway.features.machines.erasing import FarErasing
from gateway.features.machines.parting import Parting
from gateway.features.machines.pods import PodKeeper
from gateway.features.machines.returning import Returning
from gateway.features.machines.status import MachineStatus
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    erasing = FarErasing(parts.engine)
    base.workspaces.identify = erasing.identity
    parting = Parting(parts.engine, parts.direct, base.settings)
    returning = Returning(parts.engine, parts.direct, base.settings.data_dir)
    pods = PodKeeper(parts.engine, base.access, base.settings)
    return Wiring(features=[erasing, parting, returning, pods, MachineStatus(parts.engine)])
