"""What the numbers in a message stand for, on a platform without buttons."""

from dataclasses import dataclass

from core.store.table import Table


@dataclass(frozen=True, slots=True)
class OfferedChoices:
    slot: str
    buttons: tuple[str, ...]
    """These are the ids of all buttons that the message has ever had, in the order of their numbers."""


class ChoiceTable(Table[OfferedChoices]):
    name = "choices"
    key = "slot"
    record = OfferedChoices
