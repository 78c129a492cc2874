"""What each person may use and spend."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from core.engine.ports import Abilities, Notice, Rights
from core.model.types import Model, Usage
from core.store.conversations import Actor, Conversation
from core.store.people import Spent
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.clock import local_time
from gateway.people.access import Access
from gateway.people.caps import Cap, caps_of
from gateway.settings import Settings


class RightsPolicy:
    def __init__(self, settings: Settings, access: Access) -> None:
        self._settings = settings
        self._access = access
        self._homes = Path(os.path.realpath(settings.data_dir / "workspaces"))
        self.clones = self._homes / "clones"
        self.added_folders: Sequence[Path] = ()
        """A sandbox's policy is made from these, outside any transaction."""
        self.on_cap_reached: list[Callable[[Tx, str, Cap], None]] = []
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
        names = self._names(tx, actor)
        allowed = {name for name, each in self._settings.workspaces.items() if names & set(each.allow)}
        allowed.update(tx.workspace_grants.of(actor.account))
        return [name for name in self.folders(tx) if name in allowed]

    def _names(self, tx: Tx, actor: Actor) -> set[str]:
        """An `allow` list lets the actor in by any of these. A linked account's don't count."""
        return {"users", actor.account, *self._access.account(tx, actor.account).roles}

    def servers(self, tx: Tx, actor: Actor) -> frozenset[str] | None:
        """Returns the names of the MCP servers that this person may use, or None for all."""
        if actor.owner:
            return None
        entries = self._settings.mcp_servers.items()
        return frozenset(name for name, each in entries if self._names(tx, actor) & set(each.allow))

    def still_covers(self, tx: Tx, conversation: Conversation, actor: Actor) -> bool:
        """Whether the account still has the rights with which it began work there."""
        agent = self.agent(conversation)
        return (
            self._keeps_rank(tx, actor)
            and self.may_use(tx, conversation, actor)
            and (not agent or agent in self.agents(tx, actor))
        )

    def _keeps_rank(self, tx: Tx, actor: Actor) -> bool:
        role = self._access.role(self._access.account(tx, actor.account))
        return role == "owner" if actor.owner else bool(role)

    def may_use(self, tx: Tx, conversation: Conversation, actor: Actor) -> bool:
        return not self.workspace_refusal(tx, conversation, actor)

    def withheld(self, tx: Tx, workspaces: Collection[str], actor: Actor) -> list[str]:
        """Returns those whose contents the person may not see. One that is gone is for owners alone."""
        if actor.owner or not workspaces:
            return []
        return sorted(set(workspaces).difference(self.workspaces(tx, actor)))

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
        main, agent = tx.conversations.lineage(conversation)[-1], self.agent(conversation)
        return Rights(
            tools=frozenset() if task and task.state != "open" else tools,
            servers=self.servers(tx, actor),
            shared=not tx.places[conversation.place].private,
            models=[self._models[name] for name in order],
            workspace=folder,
            origin=Path(task.repository) if task and folder == self.worktree(task) else None,
            agent=agent,
            sharers=_sharers(tx, main, alone=folder == self._homes / conversation.home),
            open_to_users=bool(agent) and self._is_open_to_users(tx, main),
        )

    def _is_open_to_users(self, tx: Tx, main: Conversation) -> bool:
        if not (name := main.workspace):
            return not tx.places[main.place].private
        listed = self._settings.workspaces.get(name)
        granted = (name in tx.workspace_grants.of(each.id) for each in tx.accounts.everyone())
        return bool(listed and listed.allow) or any(granted)

    def agents(self, tx: Tx, actor: Actor) -> list[str]:
        """Returns the names of the outside agents that this person may use."""
        names = self._names(tx, actor)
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
        """Working in it takes its workspace, and every other whose contents its history holds."""
        name = conversation.workspace
        if name and name not in self.workspaces(tx, actor):
            details = {"name": name, "person": actor.name}
            return Notice("workspace_barred" if name in self.folders(tx) else "workspace_gone", details)
        if withheld := self.withheld(tx, tx.conversations.workspaces_held(conversation), actor):
            return Notice("history_barred", {"name": withheld[0], "person": actor.name})
        return None

    def task_refusal(self, tx: Tx, conversation: Conversation) -> Notice | None:
        if not (task := task_of(tx, conversation)) or task.state == "open":
            return None
        return Notice("task_opening" if task.state == "opening" else "task_closed")

    def refusal(self, tx: Tx, actor: Actor, conversation: Conversation | None = None) -> Notice | None:
        if not self._keeps_rank(tx, actor):
            return Notice("rights_lost", {"name": actor.name})
        for cap in self.caps(tx, actor.account):
            if cap.reached:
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
        caps = list(self.caps(tx, actor.account))
        for reached in {cap.whose: cap for cap in caps if cap.reached_by(spent)}.values():
            for listener in self.on_cap_reached:
                listener(tx, actor.account, reached)
        return [Notice(f"{cap.whose}_cap_near", cap.details()) for cap in caps if cap.neared_by(spent)]

    def caps(self, tx: Tx, account: str) -> Iterator[Cap]:
        settings = self._settings
        is_owner = self._access.role(self._access.account(tx, account)) == "owner"
        tokens = settings.daily_tokens_per_person or (None if is_owner else settings.daily_tokens_per_user)
        if tokens or settings.daily_cost_per_person:
            spent, raised = tx.spending.with_raises(self.day(tx), self._sharing_a_cap(tx, account))
            yield from caps_of("own", spent, raised, tokens, settings.daily_cost_per_person)
        if settings.daily_tokens_overall or settings.daily_cost_overall:
            spent = tx.spending.total(self.day(tx))
            yield from caps_of(
                "overall", spent, Spent(), settings.daily_tokens_overall, settings.daily_cost_overall
            )

    def raise_cap(self, tx: Tx, account: str) -> None:
        """Gives the person a whole allowance again, for today."""
        for each in self._sharing_a_cap(tx, account):
            tx.spending.raise_cap(self.day(tx), each)

    def spent(self, tx: Tx, account: str) -> Spent:
        """Returns what all of the person's accounts have spent today."""
        return tx.spending.with_raises(self.day(tx), self._sharing_a_cap(tx, account))[0]

    def _sharing_a_cap(self, tx: Tx, account: str) -> list[str]:
        return [account, *(each.id for each in self._access.person(tx, account))]

    def day(self, tx: Tx) -> str:
        return local_time(tx.now, self._settings.timezone).date().isoformat()


def _sharers(tx: Tx, main: Conversation, *, alone: bool) -> str:
    """A thread may have fewer readers than its chat, unless Sidegate opened it there for a task."""
    known = tx.places[main.place]
    if known.private:
        return "" if alone else main.creator
    if known.thread and not known.task_thread:
        return known.key
    return "" if alone else f"chat {known.platform}:{known.chat}"


def task_of(tx: Tx, conversation: Conversation) -> Task | None:
    number = tx.conversations.lineage(conversation)[-1].task
    return tx.tasks[number] if number else None
