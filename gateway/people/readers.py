"""Who may read a conversation. Every route that shows anything of one asks `Readers.refusal`."""

from collections.abc import Collection
from dataclasses import dataclass

from adapters.contract import Place
from core.engine.ports import Notice
from core.store.conversations import Actor, Conversation
from core.store.places import KnownPlace
from core.store.transaction import Tx
from gateway.people.access import Access, split_account
from gateway.people.members import Memberships
from gateway.people.policy import RightsPolicy
from gateway.support import places

NOWHERE = Place("", "", private=True)
"""This stands for a private chat of the person's that is not known yet."""


@dataclass(frozen=True, slots=True)
class Viewer:
    """A person, and the place in which they would be shown something."""

    actor: Actor
    place: Place
    memberships: Memberships


@dataclass(frozen=True)
class Readers:
    access: Access
    policy: RightsPolicy

    def refusal(self, tx: Tx, viewer: Viewer, conversation: Conversation) -> Notice | None:
        """Says why the person may not read it there now.

        They must be allowed, be in its place and those of its ancestors, and may use every workspace that it
        holds. An owner has every workspace, but is in a place only as anyone else is.
        """
        actor = viewer.actor
        if not self.access.role(self.access.account(tx, actor.account)):
            return Notice("rights_lost", {"name": actor.name})
        for each in tx.conversations.lineage(conversation):
            if not self._is_in(tx, viewer, tx.places[each.place], each.creator, conversation.place):
                return Notice("not_in_place")
        if self.policy.workspaces.withheld(tx, tx.conversations.workspaces_held(conversation), actor):
            return self.policy.workspaces.refusal(tx, conversation, actor)
        return None

    def may_read(self, tx: Tx, viewer: Viewer, conversation: int) -> bool:
        return not self.refusal(tx, viewer, tx.conversations[conversation])

    def may_see(self, tx: Tx, viewer: Viewer, place: str, workspaces: Collection[str], whose: str) -> bool:
        """Applies the same rule to something of this account's that outlives its conversation."""
        return (
            bool(self.access.role(self.access.account(tx, viewer.actor.account)))
            and self._is_in(tx, viewer, tx.places[place], whose, place)
            and not self.policy.workspaces.withheld(tx, workspaces, viewer.actor)
        )

    def viewer(self, tx: Tx, account: str, place: Place, memberships: Memberships) -> Viewer:
        """Makes a viewer of someone who has not just spoken."""
        known = self.access.account(tx, account)
        return Viewer(Actor(account, known.name, self.access.role(known) == "owner"), place, memberships)

    def _is_in(self, tx: Tx, viewer: Viewer, source: KnownPlace, whose: str, shown_from: str) -> bool:
        """Whether the viewer counts as being in the source's place.

        Only what would leave its chat needs the platform's word, so a plain turn asks nothing.
        """
        here = viewer.place
        if (source.platform, source.chat) == (here.platform, here.chat):
            return not source.secluded or here.key in (source.key, shown_from)
        if not here.private:
            return False
        person = [each.id for each in self.access.person(tx, viewer.actor.account)]
        if source.private:
            return whose in person
        place = places.place_of(source)
        asked = place if source.secluded else place.root
        there = (each for each in person if split_account(each)[0] == source.platform)
        return any(viewer.memberships.has(asked, each) for each in there)


def fits(source: KnownPlace, here: Place) -> bool:
    """Whether showing a person something of the source here shows it to nobody new."""
    same_chat = (source.platform, source.chat) == (here.platform, here.chat)
    return here.private or source.key == here.key or (same_chat and not source.secluded)


def open_to_all_there(tx: Tx, conversation: Conversation) -> bool:
    """Whether everyone who can see its place may use its workspaces.

    No platform lists who can see a shared place, and strangers may, so no named workspace passes there.
    """
    return tx.places[conversation.place].private or not tx.conversations.workspaces_held(conversation)
