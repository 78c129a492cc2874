"""`/workspace grant` and `/workspace revoke`, and the button under a refusal."""

from dataclasses import dataclass

from core.engine.jobs import Jobs
from core.store.conversations import Actor
from core.store.people import Account
from core.store.tasks import WorkspaceGrant
from gateway.chat.declare import TAG, OnButton, tag_of
from gateway.chat.parse import pick, word
from gateway.chat.request import ChatRequest, Refusal
from gateway.people.access import Access, split_account
from gateway.people.policy import RightsPolicy


@dataclass(frozen=True)
class WorkspaceGrants:
    access: Access
    policy: RightsPolicy
    jobs: Jobs

    def grant(self, request: ChatRequest, typed: str) -> None:
        """A grant is for one account, so a name that linked accounts share is not enough."""
        name, accounts = self._meant(request, typed)
        if len(accounts) > 1:
            raise Refusal("people.ambiguous", accounts=", ".join(each.id for each in accounts))
        self._grant(request, name, accounts[0])

    @OnButton("grant", TAG, TAG)
    def pressed(self, request: ChatRequest, workspace: str, person: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        names = [name for name in self.policy.workspaces.folders(request.tx) if tag_of(name) == workspace]
        accounts = [each for each in self.access.everyone(request.tx) if tag_of(each.id) == person]
        if not (names and accounts):
            raise Refusal("refusal.stale")
        self._grant(request, names[0], accounts[0])

    def revoke(self, request: ChatRequest, typed: str) -> None:
        tx, (name, (account, *_)) = request.tx, self._meant(request, typed)
        linked = [each.id for each in self.access.person(tx, account.id)]
        for each in linked:
            tx.workspace_grants.take_back(name, each)
        actor = Actor(account.id, account.name, self.access.role(account) == "owner")
        if name in self.policy.workspaces.usable_by(tx, actor):
            raise Refusal("workspace.still_allowed", name=name, person=account.name)
        for job in tx.jobs.running():
            if job.actor.account in linked and tx.conversations[job.conversation].workspace == name:
                self.jobs.kill(tx, job)
        request.say("workspace.revoked", name=name, person=account.name)

    def _grant(self, request: ChatRequest, name: str, account: Account) -> None:
        request.tx.workspace_grants.add(WorkspaceGrant(name, account.id), replace=True)
        request.say("workspace.granted", name=name, person=account.name)

    def _meant(self, request: ChatRequest, typed: str) -> tuple[str, list[Account]]:
        """Reads a workspace's name, and then a person's name or id."""
        if len(parts := typed.split(maxsplit=1)) < 2:
            raise Refusal("usage.workspace")
        names, person = self.policy.workspaces.folders(request.tx), word(parts[1]).removeprefix("@")
        if not (name := pick(parts[0], names)):
            raise Refusal("workspace.unknown", names=", ".join(names) or "default")
        found = [
            each
            for each in self.access.everyone(request.tx)
            if person in map(word, (each.id, split_account(each.id)[1], each.name))
        ]
        if len({each.person for each in found}) != 1:
            raise Refusal("workspace.which_person")
        return name, found
