"""A daily cap, and how much of it is used."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core.store.people import Spent

_Whose = Literal["own", "overall"]

_WARN_AT = 0.8


@dataclass(frozen=True, slots=True)
class Cap:
    whose: _Whose
    unit: Literal["tokens", "money"]
    used: float
    allowance: float
    """The settings allow this much."""
    raised: float
    """An owner has added this much for today."""

    @property
    def limit(self) -> float:
        return self.raised + self.allowance

    @property
    def reached(self) -> bool:
        return self.used >= self.limit

    def neared_by(self, spent: Spent) -> bool:
        return self._before(spent) < self.raised + self.allowance * _WARN_AT <= self.used

    def reached_by(self, spent: Spent) -> bool:
        return self._before(spent) < self.limit <= self.used

    def details(self) -> dict[str, object]:
        used = f"{self.used:,}" if self.unit == "tokens" else money(self.used)
        return {"used": used, "limit": self.amount(self.limit)}

    def amount(self, number: float) -> str:
        return f"{number:,} tokens" if self.unit == "tokens" else money(number)

    def _before(self, spent: Spent) -> float:
        return self.used - (spent.tokens if self.unit == "tokens" else spent.cost)


def caps_of(
    whose: _Whose, spent: Spent, raised: Spent, tokens: int | None, cost: float | None
) -> Iterator[Cap]:
    if tokens:
        yield Cap(whose, "tokens", spent.tokens, tokens, raised.tokens)
    if cost:
        yield Cap(whose, "money", spent.cost, cost, raised.cost)


def money(amount: float) -> str:
    """A day's use of a cheap model can be under a cent."""
    return f"{amount:.4f}" if 0 < amount < 0.1 else f"{amount:,.2f}"
