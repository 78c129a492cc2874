"""The result of one check of an installation."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""
    """The next step, for anything that is not ok."""
