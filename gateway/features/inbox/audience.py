"""Whose a question is, who may see it, and who else the agent may put it to."""

import json
from dataclasses import dataclass

from core.store.conversations import Actor, Conversation
from core.store.places import KnownPlace
from core.store.questions import ANY_OWNER, Question
from core.store.transaction import Tx
from core.support.errors import ToolError
from gateway.chat.parse import word
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy
from gateway.people.readers import Readers, Viewer, fits

_PRESENT_SECONDS = 30 * 86_400
"""The gateway doesn't hear when someone leaves a chat, so it stops counting on a person who is silent."""
_MOST_NAMES = 30


@dataclass(frozen=True)
class Addressees:
    access: Access
    policy: RightsPolicy

    def find(self, name: str, tx: Tx, conversation: Conversation, asker: Actor) -> Actor:
        """Returns the person whom a name means.

        The error names only those who can be asked, so it doesn't tell who else is allowed.
        """
        people, meant = self._askable(tx, conversation, asker), _normal(name)
        found = [each for each in people if _normal(each.account) == meant]
        found = found or [each for each in people if _normal(each.name) == meant]
        found = found or [asker] * (meant in ("user", "the user", "me", "you"))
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
                and policy.workspaces.may_use(tx, conversation, actor)
                and not policy.agents.refusal(tx, conversation, actor)
            ):
                people.setdefault(actor.account, actor)
        return list(people.values())


def _normal(name: str) -> str:
    return " ".join(word(word(name).removeprefix("@")).split())


def asked_as(access: Access, tx: Tx, account: str, *, owner: bool) -> list[str]:
    """Returns every value of `Question.asked` that puts a question in this person's inbox."""
    return [each.id for each in access.person(tx, account)] + [ANY_OWNER] * owner


def may_show(readers: Readers, tx: Tx, viewer: Viewer, question: Question) -> bool:
    """Whether the question may be shown to this viewer.

    An approval is put to the owners wherever it arises, and shows them no more than what they approve.
    """
    if question.asked == ANY_OWNER and viewer.actor.owner:
        return fits(source_of(tx, question), viewer.place)
    return readers.may_read(tx, viewer, question.conversation)


def source_of(tx: Tx, question: Question) -> KnownPlace:
    return tx.places[tx.conversations[question.conversation].place]
