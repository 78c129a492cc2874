"""Whose a question is, who may see it, and who else the agent may put it to."""

import json
from dataclasses import dataclass

from adapters.contract import Place
from core.store.conversations import Actor, Conversation
from core.store.questions import ANY_OWNER
from core.store.transaction import Tx
from core.support.errors import ToolError
from gateway.chat.parse import word
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy

_PRESENT_SECONDS = 30 * 86_400
"""The gateway doesn't hear when someone leaves a chat, so it stops counting on a person who is silent."""
_MOST_NAMES = 30


@dataclass(frozen=True)
class Addressees:
    access: Access
    policy: RightsPolicy

    def find(self, name: str, tx: Tx, conversation: Conversation, asker: Actor) -> Actor:
        """The error names only those who can be asked, so it doesn't tell who else is allowed."""
        people, meant = self._askable(tx, conversation, asker), _normal(name)
        found = [each for each in people if _normal(each.account) == meant]
        found = found or [each for each in people if _normal(each.name) == meant]
        if len({self.access.account(tx, each.account).person for each in found}) == 1:
            return found[0]
        if found:
            accounts = ", ".join(each.account for each in found[:_MOST_NAMES])
            raise ToolError(
                f"several people here have that name. Find out which is meant, and give the id: {accounts}."
            )
        names = json.dumps([each.name for each in people[:_MOST_NAMES]], ensure_ascii=False)
        if tx.places[conversation.place].private:
            raise ToolError(f"this chat is private, so only {names} can be asked. Leave `to` out.")
        raise ToolError(
            f"nobody of that name can be asked here. These can: {names}. "
            "Anyone else must be allowed to work here, and write to you in this place first."
        )

    def _askable(self, tx: Tx, conversation: Conversation, asker: Actor) -> list[Actor]:
        people, policy = {asker.account: asker}, self.policy
        for seen in reversed(tx.presences.readers(tx.places[conversation.place], tx.now - _PRESENT_SECONDS)):
            role = self.access.role(self.access.account(tx, seen.account))
            actor = Actor(seen.account, seen.name, role == "owner")
            # A typed answer may begin a turn with its person's rights, which must reach workspace and agent.
            if (
                role
                and policy.may_use(tx, conversation, actor)
                and not policy.agent_refusal(tx, conversation, actor)
            ):
                people.setdefault(actor.account, actor)
        return list(people.values())


def _normal(name: str) -> str:
    return " ".join(word(word(name).removeprefix("@")).split())


def asked_as(access: Access, tx: Tx, account: str, *, owner: bool) -> list[str]:
    """Returns every value of `Question.asked` that puts a question in this person's inbox."""
    return [each.id for each in access.person(tx, account)] + [ANY_OWNER] * owner


def readable_in(tx: Tx, place: Place, conversation: int) -> bool:
    """Whether showing something of the conversation to its person there shows it to nobody new."""
    source = tx.places[tx.conversations[conversation].place]
    same_chat = (source.platform, source.chat) == (place.platform, place.chat)
    return place.private or source.key == place.key or (same_chat and not source.secluded)
