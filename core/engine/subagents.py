"""How a subagent's report reaches its parent: as a call's result if that still waits, else as a message."""

from core.engine.inputs import Inputs
from core.engine.ports import Notice
from core.engine.transcript import clip
from core.store.conversations import Conversation, Turn
from core.store.transaction import Tx


def report(
    inputs: Inputs, tx: Tx, subagent: Conversation, turn: Turn, text: str, notice: Notice | None, limit: int
) -> None:
    assert subagent.parent
    if notice:
        details = "".join(f"; {name}: {value}" for name, value in notice.details.items())
        text = f"{text}\n[It ended unfinished: {notice.kind.replace('_', ' ')}{details}]".lstrip()
    if subagent.awaited_by:
        tx.conversations.change(subagent.id, report=clip(text, limit), awaited_by="")
        tx.signal(f"subagent:{subagent.id}")
    else:
        news = f"[Subagent {subagent.id} ({subagent.title}) reports:]\n{clip(text, limit)}"
        inputs.wake(tx, subagent.parent, news, turn.actor, turn.origin)


def release(tx: Tx, parent: int) -> None:
    """Stops awaiting the subagents after their calls were cut off, so their reports come as messages."""
    for subagent in tx.conversations.children(parent, "subagent"):
        if subagent.awaited_by:
            tx.conversations.change(subagent.id, awaited_by="")
