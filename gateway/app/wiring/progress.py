"""Following a turn while it runs."""

from core.tools.todos import todo_tool
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring


def wire(base: Base, parts: Parts) -> Wiring:
    return Wiring(tools=[todo_tool(parts.engine)])
