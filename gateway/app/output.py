"""The parts that bring messages to the screen."""

from gateway.app.base import Base
from gateway.delivery.outbox import Outbox
from gateway.present.presenter import Presenter


def build_output(base: Base) -> tuple[Outbox, Presenter]:
    outbox = Outbox(base.store, base.clock, base.platforms, base.spool, base.redact)
    return outbox, Presenter(outbox, base.platforms, base.clock, base.redact, base.settings)
