"""What each person may use and spend."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from core.engine.ports import Notice, Rights
from core.model.types import Model, Usage
from core.store.conversations import Actor, Conversation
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
    limit: float

    def details(self) -> dict[str, object]:
        if self.unit == "tokens":
            return {"used": f"{self.used:,}", "limit": f"{self.limit:,} tokens"}
        return {"used": money(self.used), "limit": money(self.limit)}


class RightsPolicy:
    def __init__(self, settings: Settings, access: Access) -> None:
        self._settings = settings
        self._access = access
        self.reload()

    def reload(self) -> None:
        """Takes in changed settings. What a turn needs is worked out here, so that no turn pays for it."""
        settings = self._settings
        self._models = settings.named_models()
        self._user_tools = None if settings.user_tools is None else frozenset(settings.user_tools)
        self._homes = Path(os.path.realpath(settings.data_dir / "workspaces"))
        self._listed = {name: Path(os.path.realpath(each.path)) for name, each in settings.workspaces.items()}

    def models(self, actor: Actor) -> list[str]:
        entries = self._settings.models
        return [
            name
            for name in self._models
            if actor.owner or not (name in entries and entries[name].owners_only)
        ]

    def workspaces(self, tx: Tx, actor: Actor) -> list[str]:
        if not self._listed:
            return []
        names = {"users", actor.account, *self._access.account(tx, actor.account).roles}
        return [
            name for name, each in self._settings.workspaces.items() if actor.owner or names & set(each.allow)
        ]

    def rights(self, tx: Tx, conversation: Conversation, actor: Actor) -> Rights:
        """Where the conversation's model or workspace is not for this person, the default stands in."""
        allowed = self.models(actor)
        first = conversation.model if conversation.model in allowed else self._settings.model
        order = dict.fromkeys([first, *(name for name in self._settings.fallback_models if name in allowed)])
        listed = conversation.workspace in self.workspaces(tx, actor)
        return Rights(
            tools=None if actor.owner else self._user_tools,
            shared=not tx.places[conversation.place].private,
            models=[self._models[name] for name in order],
            workspace=self._listed[conversation.workspace] if listed else self._homes / conversation.home,
        )

    def outranks(self, tx: Tx, conversation: Conversation, one: Actor, other: Actor) -> bool:
        def rank(actor: Actor) -> int:
            return 2 if actor.owner else conversation.workspace in self.workspaces(tx, actor)

        return one != other and rank(one) > rank(other)

    def refusal(self, tx: Tx, actor: Actor, conversation: Conversation | None = None) -> Notice | None:
        role = self._access.role(self._access.account(tx, actor.account))
        if not role or (actor.owner and role != "owner"):
            return Notice("rights_lost", {"name": actor.name})
        for cap in self.caps(tx, actor.account):
            if cap.used >= cap.limit:
                return Notice(f"{cap.whose}_cap_reached", cap.details())
        return None

    def charge(self, tx: Tx, actor: Actor, model: Model, usage: Usage) -> list[Notice]:
        cost = (
            (usage.input - usage.cached - usage.cache_written) * model.input_price
            + usage.cached * model.cached_price
            + usage.cache_written * model.cache_write_price
            + usage.output * model.output_price
        )
        spent = Spent(usage.input + usage.output, cost / 1e6)  # Prices are for a million tokens.
        tx.spending.add(self.day(tx), actor.account, spent)
        return [
            Notice(f"{cap.whose}_cap_near", cap.details())
            for cap in self.caps(tx, actor.account)
            if cap.used - (spent.tokens if cap.unit == "tokens" else spent.cost)
            < cap.limit * _WARN_AT
            <= cap.used
        ]

    def caps(self, tx: Tx, account: str) -> Iterator[Cap]:
        settings = self._settings
        if settings.daily_tokens_per_person or settings.daily_cost_per_person:
            spent = self.spent(tx, account)
            yield from _caps("own", spent, settings.daily_tokens_per_person, settings.daily_cost_per_person)
        if settings.daily_tokens_overall or settings.daily_cost_overall:
            spent = tx.spending.total(self.day(tx))
            yield from _caps("overall", spent, settings.daily_tokens_overall, settings.daily_cost_overall)

    def spent(self, tx: Tx, account: str) -> Spent:
        """Returns what all of the person's accounts have spent today."""
        return tx.spending.total(
            self.day(tx), [account, *(each.id for each in self._access.person(tx, account))]
        )

    def day(self, tx: Tx) -> str:
        return local_time(tx.now, self._settings.timezone).date().isoformat()


def _caps(whose: _Whose, spent: Spent, tokens: int | None, cost: float | None) -> Iterator[Cap]:
    if tokens:
        yield Cap(whose, "tokens", spent.tokens, tokens)
    if cost:
        yield Cap(whose, "money", spent.cost, cost)


def money(amount: float) -> str:
    """A day's use of a cheap model can be under a cent."""
    return f"{amount:.4f}" if 0 < amount < 0.1 else f"{amount:,.2f}"
