"""The plan of each running turn, kept so that its progress message still has it after a restart."""

from dataclasses import dataclass
from typing import Literal

from core.store.table import Table


@dataclass(frozen=True, slots=True)
class Todo:
    content: str
    status: Literal["pending", "in_progress", "completed"]


@dataclass(frozen=True, slots=True)
class Plan:
    conversation: int
    todos: tuple[Todo, ...]


class PlanTable(Table[Plan]):
    name = "plans"
    key = "conversation"
    record = Plan
