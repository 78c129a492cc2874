"""What ends when someone is revoked, or loses a role that gave them rights."""

from dataclasses import dataclass

from core.engine.engine import Engine
from core.store.conversations import Actor, Conversation
from core.store.transaction import Tx
from gateway.chat.declare import Hooks
from gateway.conversation.hooks import on_revoke, on_roles_lost
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy


@dataclass(frozen=True)
class Departures:
    access: Access
    policy: RightsPolicy
    engine: Engine
    hooks: Hooks

    @on_roles_lost
    def rights_reduced(self, tx: Tx, account: str) -> None:
        """Ends the work that the account's rights no longer cover, and the rest too if it has none left."""
        self._end_work(tx, account)
        if self.access.role(known := self.access.account(tx, account)):
            return
        if known.granted == "revoked":  # A platform's role may come back, and then its grants hold again.
            tx.workspace_grants.forget_account(account)
        tx.codes.void("invite", account)
        tx.after(lambda: self.access.admitted.discard(account))
        for question in tx.questions.open_for([account]):
            self.engine.questions.close(tx, question, "withdrawn")
        for end in self.hooks[on_revoke]:
            end(tx, account)

    def _end_work(self, tx: Tx, account: str) -> None:
        """Ends the turns, jobs and waiting messages that the account's rights no longer cover."""

        def uncovered(actor: Actor, conversation: Conversation) -> bool:
            return actor.account == account and not self.policy.still_covers(tx, conversation, actor)

        for busy in tx.conversations.at_work():
            for waiting in tx.inputs.of(busy.id):
                if waiting.told.by_person and uncovered(waiting.actor, busy):
                    tx.inputs.remove(waiting.id)
            now = tx.conversations.find(busy.id)  # Stopping one conversation stops its subagents too.
            if now and now.turn and uncovered(now.turn.actor, now):
                self.engine.stop(tx, now.id, dropping=account)
        for job in tx.jobs.running():
            if uncovered(job.actor, tx.conversations[job.conversation]):
                self.engine.jobs.kill(tx, job)
