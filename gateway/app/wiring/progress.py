"""Following a turn while it runs."""

from core.tools.todos import todo_tool
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.side_button import SideButton


def wire(base: Base, parts: Parts) -> Wiring:
    return Wiring(features=[SideButton(parts.opening)], tools=[todo_tool(parts.engine)])
