"""A command of `/run` is stored work, and runs for as long as that is there."""

from dataclasses import dataclass

from adapters.contract import Act
from core.store.conversations import Actor, Conversation
from core.store.transaction import Tx
from gateway.chat.declare import tag_of
from gateway.chat.request import ChatRequest
from gateway.support.deferred import WorkKind


@dataclass(frozen=True, slots=True)
class RunOrder:
    conversation: int
    command: str
    actor: Actor
    language: str
    act: Act

    @property
    def subject(self) -> str:
        return tag_of(f"{self.act.place.key} {self.act.key}")

    @property
    def slot(self) -> str:
        return f"run:{self.subject}"

    def is_pending(self, tx: Tx) -> bool:
        return tx.deferred.of(RUN.name, self.subject) is not None

    def ordered_at(self, tx: Tx) -> float:
        work = tx.deferred.of(RUN.name, self.subject)
        return work.due if work else tx.now


RUN = WorkKind("run", RunOrder)


def stop_runs(request: ChatRequest, conversation: Conversation, subject: str = "") -> bool:
    """Stops the person's own, or for an owner anyone's, and returns whether there were any."""
    meant = [
        each
        for each in RUN.pending(request.tx)
        if each.conversation == conversation.id
        and subject in ("", each.subject)
        and (request.actor.owner or each.actor.account in request.person())
    ]
    for each in meant:
        RUN.cancel(request.tx, each.subject)
    return bool(meant)
