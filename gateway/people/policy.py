"""What each person may use and spend."""

from dataclasses import replace
from pathlib import Path

from core.engine.ports import Abilities, Notice, Rights
from core.model.types import Model, Usage
from core.store.conversations import Actor, Conversation
from core.store.tasks import Task
from core.store.transaction import Tx
from gateway.people.access import Access
from gateway.people.agent_rights import AgentRights
from gateway.people.spending import Spending
from gateway.people.workspace_rights import WorkspaceRights
from gateway.settings import Settings

_FORGE_TOOLS = frozenset(
    {"read", "write", "edit", "glob", "grep", "read_image", "bash", "job_list", "job_output", "job_kill"}
    | {"skill", "changes", "todo_write", "ask_user_question", "pr_reply"}
)
"""What a reviewer's words can reach: the task's files, and nothing else of its person's."""


class RightsPolicy:
    """Answers the engine's `Policy` from the settings, the workspaces, the agents and the caps."""

    def __init__(self, settings: Settings, access: Access) -> None:
        self._settings, self._access = settings, access
        self.workspaces = WorkspaceRights(settings, access)
        self.agents = AgentRights(settings, access)
        self.spending = Spending(settings, access)
        self.reload()

    def reload(self) -> None:
        """Takes in changed settings. What a turn needs is worked out here, so that no turn pays for it."""
        settings = self._settings
        self._models = settings.named_models()
        self._user_tools = None if settings.user_tools is None else frozenset(settings.user_tools)
        self.workspaces.reload()

    def models(self, actor: Actor) -> list[str]:
        entries = self._settings.models
        return [
            name
            for name in self._models
            if actor.owner or not (name in entries and entries[name].owners_only)
        ]

    def servers(self, tx: Tx, actor: Actor) -> frozenset[str] | None:
        """Returns the names of the MCP servers that this person may use, or None for all."""
        if actor.owner:
            return None
        entries = () if actor.for_forge else self._settings.mcp_servers.items()
        return frozenset(
            name for name, each in entries if self._access.names(tx, actor.account) & set(each.allow)
        )

    def still_covers(self, tx: Tx, conversation: Conversation, actor: Actor) -> bool:
        """Whether the account still has the rights with which it began work there."""
        agent = self.agents.current(conversation)
        return (
            self._keeps_rank(tx, actor)
            and self.workspaces.may_use(tx, conversation, actor)
            and (not agent or agent in self.agents.usable_by(tx, actor))
        )

    def _keeps_rank(self, tx: Tx, actor: Actor) -> bool:
        role = self._access.role(self._access.account(tx, actor.account))
        return role == "owner" if actor.owner else bool(role)

    def rights(self, tx: Tx, conversation: Conversation, actor: Actor) -> Rights:
        """Works out what this person may use in the conversation.

        The default model stands in for one that is not for this person. Nothing does for a workspace.
        """
        allowed = self.models(actor)
        first = conversation.model if conversation.model in allowed else self._settings.model
        order = dict.fromkeys([first, *(name for name in self._settings.fallback_models if name in allowed)])
        tools, task = None if actor.owner else self._user_tools, task_of(tx, conversation)
        if actor.for_forge:
            tools = _FORGE_TOOLS if tools is None else _FORGE_TOOLS & {*tools, "pr_reply"}
        if not self.workspaces.may_use(tx, conversation, actor):
            tools, folder = frozenset(), self.workspaces.homes / conversation.home
        else:
            folder = (
                self.workspaces.worktree(task)
                if task and task.has_worktree
                else self.workspaces.folder_of(tx, conversation)
            )
        main, agent = tx.conversations.lineage(conversation)[-1], self.agents.current(conversation)
        return Rights(
            tools=frozenset() if task and task.state != "open" else tools,
            servers=self.servers(tx, actor),
            shared=not tx.places[conversation.place].private,
            models=[self._models[name] for name in order],
            workspace=folder,
            origin=Path(task.repository) if task and folder == self.workspaces.worktree(task) else None,
            agent=agent,
            sharers=_sharers(tx, main, alone=folder == self.workspaces.homes / conversation.home),
            open_to_users=bool(agent) and self._is_open_to_users(tx, main),
        )

    def unasked(self, tx: Tx, main: Conversation | None, actor: Actor) -> Actor:
        """Returns whose rights a setup, a closing commit or a scheduled run has.

        Those run what lies in the workspace, so where a user can write they get no more than a user.
        """
        if not actor.owner or (main and not self._is_open_to_users(tx, main)):
            return actor
        if self._settings.users or any(
            self._access.role(each) == "user" for each in self._access.everyone(tx)
        ):
            return replace(actor, owner=False, lowered=True)
        return actor

    def _is_open_to_users(self, tx: Tx, main: Conversation) -> bool:
        if not (name := main.workspace):
            return not tx.places[main.place].private
        listed = self._settings.workspaces.get(name)
        return bool(listed and listed.allow) or bool(tx.workspace_grants.holders(name))

    def abilities(self, conversation: Conversation) -> Abilities:
        builtin, session = not self.agents.current(conversation), conversation.session
        return Abilities(
            shares_history=not self.agents.chosen(conversation),
            steers=builtin or bool(session and session.steers),
            drops_tools=builtin,
            own_models=not builtin,
        )

    def outranks(self, tx: Tx, conversation: Conversation, one: Actor, other: Actor) -> bool:
        def rank(actor: Actor) -> int:
            return 2 if actor.owner else self.workspaces.may_use(tx, conversation, actor)

        return one != other and rank(one) > rank(other)

    def task_refusal(self, tx: Tx, conversation: Conversation) -> Notice | None:
        if not (task := task_of(tx, conversation)) or task.state == "open":
            return None
        return Notice("task_opening" if task.state == "opening" else "task_closed")

    def refusal(self, tx: Tx, actor: Actor, conversation: Conversation | None = None) -> Notice | None:
        if not self._keeps_rank(tx, actor):
            return Notice("rights_lost", {"name": actor.name})
        for cap in self.spending.caps(tx, actor.account):
            if cap.reached:
                return Notice(f"{cap.whose}_cap_reached", cap.details())
        if not conversation:
            return None
        return (
            self.workspaces.refusal(tx, conversation, actor)
            or self.task_refusal(tx, conversation)
            or self.agents.refusal(tx, conversation, actor)
        )

    def charge(self, tx: Tx, actor: Actor, model: Model, usage: Usage) -> list[Notice]:
        return self.spending.charge(tx, actor, model if model.url else self._priced(model.name), usage)

    def _priced(self, agent: str) -> Model:
        """Returns an outside agent's prices, for which the dearest model's stand in."""
        dearest = max(self._models.values(), key=lambda each: each.output_price)
        if not (entry := self._settings.agents.get(agent)) or entry.input_price is None:
            return dearest
        price, cached = entry.input_price, entry.cached_price
        return replace(
            dearest,
            input_price=price,
            cache_write_price=price,
            cached_price=price if cached is None else cached,
            output_price=price if entry.output_price is None else entry.output_price,
        )


def _sharers(tx: Tx, main: Conversation, *, alone: bool) -> str:
    """Names whose home the conversation's commands have, unless the workspace is theirs alone.

    A thread may have fewer readers than its chat, unless Sidegate opened it there for a task.
    """
    known = tx.places[main.place]
    if known.private:
        return "" if alone else main.creator
    if known.thread and not known.task_thread:
        return known.key
    return "" if alone else f"chat {known.platform}:{known.chat}"


def task_of(tx: Tx, conversation: Conversation) -> Task | None:
    number = tx.conversations.lineage(conversation)[-1].task
    return tx.tasks[number] if number else None
