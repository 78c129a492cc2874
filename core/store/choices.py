"""What the numbers in a message stand for, on a platform without buttons."""

from dataclasses import dataclass

from core.store.table import Table

_ENDED = """slot IN (
    SELECT slot FROM choices JOIN messages USING (slot) WHERE json_extract(about, '$.id') > 0 AND CASE
        WHEN json_extract(about, '$.kind') = 'question' THEN NOT EXISTS (
            SELECT 1 FROM questions
            WHERE id = json_extract(about, '$.id') AND (state = 'open' OR asked_at > ?))
        WHEN json_extract(about, '$.kind') IN ('main', 'side', 'aside') THEN NOT EXISTS (
            SELECT 1 FROM conversations WHERE id = json_extract(about, '$.id'))
    END
)"""
"""A research answer is left out, because its Send to main outlives its conversation."""
_NEVER_SHOWN = """slot GLOB 'choices:*'
    AND NOT EXISTS (SELECT 1 FROM messages WHERE messages.slot = choices.slot)
    AND slot NOT IN (SELECT slot FROM outbox)"""
"""Only these slots are written just once. Another may be a progress message's, which is yet to be shown."""


@dataclass(frozen=True, slots=True)
class OfferedChoices:
    slot: str
    buttons: tuple[str, ...]
    """These are the ids of all buttons that the message has ever had, in the order of their numbers."""
    place: str = ""
    offered_at: float = 0


class ChoiceTable(Table[OfferedChoices]):
    name = "choices"
    key = "slot"
    record = OfferedChoices

    def latest_in(self, place: str) -> OfferedChoices | None:
        """Returns the newest that is on the screen. In one moment, progress comes first and then a card."""
        shown = "EXISTS (SELECT 1 FROM messages WHERE messages.slot = choices.slot)"
        order = "offered_at DESC, slot GLOB 'status:*', slot GLOB 'card:*'"
        return self._one(f"place = ? AND {shown} ORDER BY {order}", place)

    def forget_useless(self, asked_before: float) -> None:
        """Drops those of erased conversations, of old closed questions, and of messages that never went out.

        Age alone is no reason: buttons don't expire, and a redrawn message would number its choices anew.
        """
        self._delete(_ENDED, asked_before)
        self._delete(_NEVER_SHOWN)
