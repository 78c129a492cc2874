"""Makes a tool of work that fits in one transaction."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from core.store.conversations import Conversation, Turn
from core.store.database import Store
from core.store.transaction import Tx
from core.tools.tool import Context

A = TypeVar("A")


def stored(
    store: Store, work: Callable[[A, Tx, Conversation, Turn], str]
) -> Callable[[A, Context], Awaitable[str]]:
    def run(arguments: A, context: Context) -> Awaitable[str]:
        return store.run(lambda tx: work(arguments, tx, *context.current(tx)))

    return run
