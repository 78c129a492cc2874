"""Counts what people spend, against their daily caps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

from core.engine.ports import Notice
from core.model.types import Model, Usage
from core.store.conversations import Actor
from core.store.people import Spent
from core.store.transaction import Tx
from core.support.clock import local_time
from gateway.people.access import Access
from gateway.settings import Settings

_Whose = Literal["own", "overall"]

_WARN_AT = 0.8


@dataclass(frozen=True, slots=True)
class Cap:
    whose: _Whose
    unit: Literal["tokens", "money"]
    used: float
    allowance: float
    """The settings allow this much, or the cap that an owner has set for the person."""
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


class Spending:
    def __init__(self, settings: Settings, access: Access) -> None:
        self._settings, self._access = settings, access
        self.on_cap_reached: list[Callable[[Tx, str, Cap], None]] = []

    def charge(self, tx: Tx, actor: Actor, model: Model, usage: Usage) -> list[Notice]:
        cost = (
            (usage.input - usage.cached - usage.cache_written) * model.input_price
            + usage.cached * model.cached_price
            + usage.cache_written * model.cache_write_price
            + usage.output * model.output_price
        )
        spent = Spent(usage.input + usage.output, cost / 1e6)  # Prices are for a million tokens.
        tx.spending.add(self.day(tx), actor.account, spent)
        caps = list(self.caps(tx, actor.account))
        for reached in {cap.whose: cap for cap in caps if cap.reached_by(spent)}.values():
            for listener in self.on_cap_reached:
                listener(tx, actor.account, reached)
        return [Notice(f"{cap.whose}_cap_near", cap.details()) for cap in caps if cap.neared_by(spent)]

    def caps(self, tx: Tx, account: str) -> Iterator[Cap]:
        settings = self._settings
        known = self._access.account(tx, account)
        is_owner = self._access.role(known) == "owner"
        usual = settings.daily_tokens_per_person or (None if is_owner else settings.daily_tokens_per_user)
        tokens = usual if known.cap is None else known.cap
        if tokens or settings.daily_cost_per_person:
            spent, raised = tx.spending.with_raises(self.day(tx), self._sharing_a_cap(tx, account))
            yield from _caps_of("own", spent, raised, tokens, settings.daily_cost_per_person)
        if settings.daily_tokens_overall or settings.daily_cost_overall:
            spent = tx.spending.total(self.day(tx))
            yield from _caps_of(
                "overall", spent, Spent(), settings.daily_tokens_overall, settings.daily_cost_overall
            )

    def raise_cap(self, tx: Tx, account: str) -> None:
        """Gives the person a whole allowance again, for today."""
        for each in self._sharing_a_cap(tx, account):
            tx.spending.raise_cap(self.day(tx), each)

    def set_cap(self, tx: Tx, account: str, tokens: int | None) -> None:
        """Sets the person's tokens a day: 0 for no cap, and None for the settings'. Today's raises lapse."""
        for each in set(self._sharing_a_cap(tx, account)):
            tx.accounts.add(replace(self._access.account(tx, each), cap=tokens), replace=True)
            tx.spending.drop_raise(self.day(tx), each)

    def periods(self, tx: Tx) -> list[dict[str, Spent]]:
        """Returns what each account has spent today, since Monday, and since the first of the month."""
        today = date.fromisoformat(self.day(tx))
        starts = today, today - timedelta(today.weekday()), today.replace(day=1)
        return [tx.spending.since(each.isoformat()) for each in starts]

    def spent(self, tx: Tx, account: str) -> Spent:
        """Returns what all of the person's accounts have spent today."""
        return tx.spending.with_raises(self.day(tx), self._sharing_a_cap(tx, account))[0]

    def _sharing_a_cap(self, tx: Tx, account: str) -> list[str]:
        return [account, *(each.id for each in self._access.person(tx, account))]

    def day(self, tx: Tx) -> str:
        return local_time(tx.now, self._settings.timezone).date().isoformat()


def _caps_of(
    whose: _Whose, spent: Spent, raised: Spent, tokens: int | None, cost: float | None
) -> Iterator[Cap]:
    if tokens:
        yield Cap(whose, "tokens", spent.tokens, tokens, raised.tokens)
    if cost:
        yield Cap(whose, "money", spent.cost, cost, raised.cost)


def money(amount: float) -> str:
    """Formats a cost, with four decimals if it is small, since a day's use can be under a cent."""
    return f"{amount:.4f}" if 0 < amount < 0.1 else f"{amount:,.2f}"
