"""Which outside agent a conversation has, and who may use it."""

from core.engine.ports import Notice
from core.store.conversations import Actor, Conversation
from core.store.transaction import Tx
from gateway.people.access import Access
from gateway.people.workspace_rights import stands_for_owner
from gateway.settings import Settings


class AgentRights:
    def __init__(self, settings: Settings, access: Access) -> None:
        self._settings, self._access = settings, access

    def usable_by(self, tx: Tx, actor: Actor) -> list[str]:
        """Returns the names of the outside agents that this person may use."""
        names = self._access.names(tx, actor.account)
        has_all = actor.owner or stands_for_owner(self._access, tx, actor)
        return [name for name, each in self._settings.agents.items() if has_all or names & set(each.allow)]

    def current(self, conversation: Conversation) -> str:
        """Returns the outside agent that its turns go to just now."""
        return "" if conversation.pure else self.chosen(conversation)

    def chosen(self, conversation: Conversation) -> str:
        """Returns its outside agent, also in pure chat. With no model, the first is everyone's default."""
        if conversation.kind != "main":
            return ""
        return conversation.agent or ("" if self._settings.has_model else next(iter(self._settings.agents)))

    def refusal(self, tx: Tx, conversation: Conversation, actor: Actor) -> Notice | None:
        """Says why this person may not address the conversation's agent.

        Pure chat is no way around this, since the agent is told afterwards what was said.
        """
        name, runs = self.chosen(conversation), bool(self.current(conversation))
        if not (runs or self._settings.has_model):
            return Notice("no_model")
        if not name or (actor.owner and not runs):
            return None
        if name not in self._settings.agents:
            return Notice("agent_gone", {"agent": name})
        return None if name in self.usable_by(tx, actor) else Notice("agent_barred", {"agent": name})

    def may_address(self, tx: Tx, account: str, agent: str) -> bool:
        """Whether this account's words may reach that outside agent."""
        known = self._access.account(tx, account)
        actor = Actor(account=account, name=known.name, owner=self._access.role(known) == "owner")
        return agent in self.usable_by(tx, actor)
