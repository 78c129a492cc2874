"""How a subagent's report reaches its parent: as a call's result if that still waits, else as a message."""

from typing import TYPE_CHECKING

from core.engine.ports import Notice
from core.engine.transcript import clip
from core.store.conversations import Conversation, Turn
from core.store.transaction import Tx

if TYPE_CHECKING:
    from core.engine.engine import Engine


def report(
    engine: "Engine", tx: Tx, subagent: Conversation, turn: Turn, text: str, notice: Notice | None
) -> None:
    assert subagent.parent
    if notice:
        details = "".join(f"; {name}: {value}" for name, value in notice.details.items())
        text = f"{text}\n[It ended unfinished: {notice.kind.replace('_', ' ')}{details}]".lstrip()
    text = clip(text, engine.config.max_tool_output_chars)
    if subagent.awaited_by:
        tx.conversations.change(subagent.id, report=text, awaited_by="")
        engine.store.signal(tx, f"subagent:{subagent.id}")
    else:
        news = f"[Subagent {subagent.id} ({subagent.title}) reports:]\n{text}"
        engine.wake(tx, subagent.parent, news, turn.actor, turn.origin)


def release(tx: Tx, parent: int) -> None:
    """The calls that waited for reports have been cut off."""
    for subagent in tx.conversations.children(parent, "subagent"):
        if subagent.awaited_by:
            tx.conversations.change(subagent.id, awaited_by="")
