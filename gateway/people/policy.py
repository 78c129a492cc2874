"""What each person may use and spend."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from core.engine.ports import Abilities, Notice, Rights
from core.model.types import Model, Usage
from core.store.conversations import Actor, Conversation
from core.store.people import Spent
from core.store.tasks import Task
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
        self._homes = Path(os.path.realpath(settings.data_dir / "workspaces"))
        self.clones = self._homes / "clones"
        self.added_folders: Sequence[Path] = ()
        """The sandbox reads these in its own threads, where it can't ask the database."""
        self.reload()

    def reload(self) -> None:
        """Takes in changed settings. What a turn needs is worked out here, so that no turn pays for it."""
        settings = self._settings
        self._models = settings.named_models()
        self._user_tools = None if settings.user_tools is None else frozenset(settings.user_tools)
        self._listed = {name: Path(os.path.realpath(each.path)) for name, each in settings.workspaces.items()}

    def models(self, actor: Actor) -> list[str]:
        entries = self._settings.models
        return [
            name
            for name in self._models
            if actor.owner or not (name in entries and entries[name].owners_only)
        ]

    def folders(self, tx: Tx) -> dict[str, Path]:
        """Returns every named workspace. One in the settings wins over an added one of the same name."""
        return {each.name: Path(each.path) for each in tx.added_workspaces.every()} | self._listed

    def note_added(self, tx: Tx) -> None:
        folders = [Path(each.path) for each in tx.added_workspaces.every()]
        tx.after(partial(setattr, self, "added_folders", folders))

    def workspaces(self, tx: Tx, actor: Actor) -> list[str]:
        """Returns the names of those that this person may use."""
        if actor.owner:
            return list(self.folders(tx))
        names = {"users", actor.account, *self._access.account(tx, actor.account).roles}
        allowed = {name for name, each in self._settings.workspaces.items() if names & set(each.allow)}
        allowed.update(*(tx.workspace_grants.of(each.id) for each in self._access.person(tx, actor.account)))
        return [name for name in self.folders(tx) if name in allowed]

    def may_use(self, tx: Tx, conversation: Conversation, actor: Actor) -> bool:
        return not conversation.workspace or conversation.workspace in self.workspaces(tx, actor)

    def workspace_folder(self, tx: Tx, conversation: Conversation) -> Path:
        """For a task, this is the repository and not its worktree."""
        name = conversation.workspace
        return self.folders(tx)[name] if name else self._homes / conversation.home

    def worktree(self, task: Task) -> Path:
        return self._homes / "tasks" / task.name

    def rights(self, tx: Tx, conversation: Conversation, actor: Actor) -> Rights:
        """The default model stands in for one that is not for this person. Nothing does for a workspace."""
        allowed = self.models(actor)
        first = conversation.model if conversation.model in allowed else self._settings.model
        order = dict.fromkeys([first, *(name for name in self._settings.fallback_models if name in allowed)])
        tools, task = None if actor.owner else self._user_tools, task_of(tx, conversation)
        if not self.may_use(tx, conversation, actor):
            tools, folder = frozenset(), self._homes / conversation.home
        else:
            folder = (
                self.worktree(task) if task and task.has_worktree else self.workspace_folder(tx, conversation)
            )
        return Rights(
            tools=frozenset() if task and task.state != "open" else tools,
            shared=not tx.places[conversation.place].private,
            models=[self._models[name] for name in order],
            workspace=folder,
            agent=self.agent(conversation),
        )

    def agents(self, tx: Tx, actor: Actor) -> list[str]:
        """Returns the names of the outside agents that this person may use."""
        names = {"users", actor.account, *self._access.account(tx, actor.account).roles}
        return [
            name for name, each in self._settings.agents.items() if actor.owner or names & set(each.allow)
        ]

    def agent(self, conversation: Conversation) -> str:
        """Returns the outside agent that its turns go to just now."""
        return "" if conversation.pure else self.chosen_agent(conversation)

    def chosen_agent(self, conversation: Conversation) -> str:
        """Returns its outside agent, also in pure chat. With no model, the first is everyone's default."""
        if conversation.kind != "main":
            return ""
        return conversation.agent or ("" if self._settings.has_model else next(iter(self._settings.agents)))

    def abilities(self, conversation: Conversation) -> Abilities:
        builtin, session = not self.agent(conversation), conversation.session
        return Abilities(
            shares_history=not self.chosen_agent(conversation),
            steers=builtin or bool(session and session.steers),
            drops_tools=builtin,
            own_models=not builtin,
        )

    def agent_refusal(self, tx: Tx, conversation: Conversation, actor: Actor) -> Notice | None:
        """Pure chat is no way around this, since the agent is told afterwards what was said."""
        name, runs = self.chosen_agent(conversation), bool(self.agent(conversation))
        if not (runs or self._settings.has_model):
            return Notice("no_model")
        if not name or (actor.owner and not runs):
            return None
        if name not in self._settings.agents:
            return Notice("agent_gone", {"agent": name})
        return None if name in self.agents(tx, actor) else Notice("agent_barred", {"agent": name})

    def may_address(self, tx: Tx, account: str, agent: str) -> bool:
        """Whether this account's words may reach that outside agent."""
        known = self._access.account(tx, account)
        actor = Actor(account=account, name=known.name, owner=self._access.role(known) == "owner")
        return agent in self.agents(tx, actor)

    def outranks(self, tx: Tx, conversation: Conversation, one: Actor, other: Actor) -> bool:
        def rank(actor: Actor) -> int:
            return 2 if actor.owner else self.may_use(tx, conversation, actor)

        return one != other and rank(one) > rank(other)

    def workspace_refusal(self, tx: Tx, conversation: Conversation, actor: Actor) -> Notice | None:
        if self.may_use(tx, conversation, actor):
            return None
        details = {"name": conversation.workspace, "person": actor.name}
        exists = conversation.workspace in self.folders(tx)
        return Notice("workspace_barred" if exists else "workspace_gone", details)

    def task_refusal(self, tx: Tx, conversation: Conversation) -> Notice | None:
        if not (task := task_of(tx, conversation)) or task.state == "open":
            return None
        return Notice("task_opening" if task.state == "opening" else "task_closed")

    def refusal(self, tx: Tx, actor: Actor, conversation: Conversation | None = None) -> Notice | None:
        role = self._access.role(self._access.account(tx, actor.account))
        if not role or (actor.owner and role != "owner"):
            return Notice("rights_lost", {"name": actor.name})
        for cap in self.caps(tx, actor.account):
            if cap.used >= cap.limit:
                return Notice(f"{cap.whose}_cap_reached", cap.details())
        if not conversation:
            return None
        return (
            self.workspace_refusal(tx, conversation, actor)
            or self.task_refusal(tx, conversation)
            or self.agent_refusal(tx, conversation, actor)
        )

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


def task_of(tx: Tx, conversation: Conversation) -> Task | None:
    number = tx.conversations.lineage(conversation)[-1].task
    return tx.tasks[number] if number else None


def _caps(whose: _Whose, spent: Spent, tokens: int | None, cost: float | None) -> Iterator[Cap]:
    if tokens:
        yield Cap(whose, "tokens", spent.tokens, tokens)
    if cost:
        yield Cap(whose, "money", spent.cost, cost)


def money(amount: float) -> str:
    """A day's use of a cheap model can be under a cent."""
    return f"{amount:.4f}" if 0 < amount < 0.1 else f"{amount:,.2f}"
