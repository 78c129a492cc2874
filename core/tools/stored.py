"""For tools that do all their work in one transaction."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from core.engine.engine import Engine
from core.store.conversations import Conversation, Turn
from core.store.transaction import Tx
from core.tools.tool import Context

A = TypeVar("A")


def stored(
    engine: Engine, work: Callable[[A, Tx, Conversation, Turn], str]
) -> Callable[[A, Context], Awaitable[str]]:
    def run(arguments: A, context: Context) -> Awaitable[str]:
        return engine.store.run(
            lambda tx: work(arguments, tx, *engine.current(tx, context.conversation, context.turn))
        )

    return run
