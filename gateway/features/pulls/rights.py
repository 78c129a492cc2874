"""Who may merge: owners, and those to whom they gave that right for a workspace."""

from dataclasses import dataclass, replace

from core.store.conversations import Conversation
from core.store.people import Account
from core.store.task_cards import MergeRight, TaskCard
from core.store.transaction import Tx
from gateway.chat.naming import AccountNames
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import hooks
from gateway.conversation.direct import DirectMessages
from gateway.features.pulls.card import accept_button, merge_button, merge_tag, pull_link, size
from gateway.people.access import Access, one_each
from gateway.people.policy import RightsPolicy


@dataclass(frozen=True)
class MergeRights:
    access: Access
    policy: RightsPolicy
    direct: DirectMessages

    def has(self, tx: Tx, account: str, conversation: Conversation) -> bool:
        """Whether the account may merge this conversation's work.

        A person's own default workspace has no remote, and they can commit in it anyway.
        """
        role = self.access.role(self.access.account(tx, account))
        if role and not conversation.workspace:
            return role == "owner" or tx.places[conversation.place].private
        return role == "owner" or (bool(role) and conversation.workspace in tx.merge_rights.of(account))

    def owners(self, tx: Tx) -> list[Account]:
        """Returns each owner's account that they wrote from last."""
        return one_each(self.access.owners(tx))

    def ask_owners(self, tx: Tx, card: TaskCard, conversation: Conversation, name: str) -> None:
        """Asks the owners to merge, once for each commit and base.

        An owner may be barred from the task, so none of its words are shown.
        """
        if card.asked == (tag := merge_tag(card.work)):
            return
        tx.task_cards.change(card.task, asked=tag)
        for owner in self.owners(tx):
            language = self.direct.language(owner)
            self.direct.send(
                tx,
                owner,
                "pulls.asks_merge",
                ((merge_button(language, card),),),
                name=name,
                what=pull_link(language, card.pull) if card.pull else card.work.head[:12],
                size=size(language, card.work),
                base=card.work.base,
                workspace=conversation.workspace or "default",
            )

    def offer_remote(self, tx: Tx, card: TaskCard, conversation: Conversation, name: str) -> None:
        """Asks the owners to accept a remote that a command named, once for each address."""
        if card.pushes.offered == (address := card.work.offered):
            return
        tx.task_cards.change(card.task, pushes=replace(card.pushes, offered=address))
        values = {"name": name, "address": address, "workspace": conversation.workspace}
        for owner in self.owners(tx):
            button = accept_button(self.direct.language(owner), card)
            self.direct.send(tx, owner, "pulls.asks_remote", ((button,),), **values)

    def change(self, request: ChatRequest, workspace: str, person: str, *, allow: bool) -> None:
        tx = request.tx
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not workspace:
            raise Refusal("pulls.which_workspace")
        found = AccountNames(self.access.everyone(tx)).one_person(person)
        if allow and len(found) > 1:
            raise Refusal("people.ambiguous", accounts=", ".join(each.id for each in found))
        if allow:
            tx.merge_rights.add(MergeRight(workspace, found[0].id), replace=True)
        else:
            for each in self.access.person(tx, found[0].id):
                tx.merge_rights.take_back(workspace, each.id)
        tx.audit.note(request.actor, "merge_granted" if allow else "merge_revoked", workspace, found[0].id)
        request.say(
            "pulls.may_merge" if allow else "pulls.may_not_merge", name=found[0].name, workspace=workspace
        )

    @hooks.on_revoke
    @hooks.on_forget
    def forget(self, tx: Tx, account: str) -> None:
        tx.merge_rights.forget_account(account)
