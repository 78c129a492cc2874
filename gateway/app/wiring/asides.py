"""Side chats and research."""

from functools import partial

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.research import keep_answer
from gateway.features.side.answers import SendToMain, add_side_buttons


def wire(base: Base, parts: Parts) -> Wiring:
    parts.presenter.on_answer(partial(keep_answer, base.settings))
    parts.presenter.on_answer(partial(add_side_buttons, base.settings))
    return Wiring(
        features=[
            parts.opening,
            parts.closing,
            parts.forks,
            SendToMain(parts.engine.inputs, base.policy),
            parts.research,
        ]
    )
