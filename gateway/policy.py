"""What each person may use and spend."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from core.engine.ports import Notice, Rights
from core.model.types import Model, Usage
from core.store.conversations import Actor, Conversation, Turn
from core.store.people import Spent
from core.store.transaction import Tx
from gateway.services import Services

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


class Policy:
    def __init__(self, app: Services) -> None:
        self._app = app
        self._settings = settings = app.settings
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
        names = {"users", actor.account, *self._app.access.account(tx, actor.account).roles}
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
            rank=2 if actor.owner else int(listed),
            tools=None if actor.owner else self._user_tools,
            shared=not tx.places[conversation.place].private,
            models=[self._models[name] for name in order],
            workspace=self._listed[conversation.workspace] if listed else self._homes / conversation.home,
        )

    def refusal(self, tx: Tx, actor: Actor) -> Notice | None:
        role = self._app.access.role(self._app.access.account(tx, actor.account))
        if not role or (actor.owner and role != "owner"):
            return Notice("rights_lost", {"name": actor.name})
        for cap in self.caps(tx, actor.account):
            if cap.used >= cap.limit:
                return Notice(f"{cap.whose}_cap_reached", cap.details())
        return None

    def charge(self, tx: Tx, conversation: Conversation, turn: Turn, model: Model, usage: Usage) -> None:
        fresh = usage.input - usage.cached - usage.cache_written
        cost = (
            fresh * model.input_price
            + usage.cached * model.cached_price
            + usage.cache_written * model.cache_write_price
            + usage.output * model.output_price
        )
        spent = Spent(usage.input + usage.output, cost / 1e6)  # prices are by the million
        tx.spending.add(self.day(tx), turn.actor.account, spent)
        for cap in self.caps(tx, turn.actor.account):
            before = cap.used - (spent.tokens if cap.unit == "tokens" else spent.cost)
            if before < cap.limit * _WARN_AT <= cap.used and tx.conversations.find(conversation.id):
                notice = Notice(f"{cap.whose}_cap_near", cap.details())
                self._app.engine.listener.noticed(tx, conversation, turn.origin.language, notice)

    def caps(self, tx: Tx, account: str) -> Iterator[Cap]:
        settings = self._settings
        if settings.daily_tokens_per_person or settings.daily_cost_per_person:
            spent = self.spent(tx, account)
            yield from _caps("own", spent, settings.daily_tokens_per_person, settings.daily_cost_per_person)
        if settings.daily_tokens_overall or settings.daily_cost_overall:
            spent = tx.spending.total(self.day(tx))
            yield from _caps("overall", spent, settings.daily_tokens_overall, settings.daily_cost_overall)

    def spent(self, tx: Tx, account: str) -> Spent:
        """Today, by all of the person's accounts."""
        return tx.spending.total(
            self.day(tx), [account, *(each.id for each in self._app.access.person(tx, account))]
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


def local_time(moment: float, timezone: str | None) -> datetime:
    return datetime.fromtimestamp(moment, ZoneInfo(timezone) if timezone else None)
