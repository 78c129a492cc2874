"""Hands on a held message once all its pieces and files have arrived."""

from dataclasses import dataclass, replace
from pathlib import Path

from core.store.database import Store
from core.store.transaction import Tx
from core.support.secrets import Redactor
from gateway.chat.declare import on_due
from gateway.chat.request import ChatRequest, ChatRequests
from gateway.conversation import hooks
from gateway.inbound import attachments, held
from gateway.inbound.attachments import Attachments
from gateway.inbound.dispatch import Dispatcher
from gateway.support.deferred import Finish


@dataclass(frozen=True)
class Gatherer:
    store: Store
    requests: ChatRequests
    files: Attachments
    dispatcher: Dispatcher
    spool_dir: Path
    redact: Redactor

    @on_due(held.GATHER)
    async def release(self, queue: str, attempts: int) -> Finish:
        """Joins the pieces of the queue's first message, fetches its files and dispatches it.

        If more of it comes meanwhile, this work is replaced and begins again.
        """
        if not (bundle := held.first_bundle(await self.store.run(lambda tx: held.in_queue(tx, queue)))):
            return None
        whole = held.merge(bundle)
        whole = replace(whole, text=self.redact(whole.text))  # The cut may have run through a secret.
        received = await self.files.receive(whole, skip=attempts >= attachments.MAX_ATTEMPTS)

        def finish(tx: Tx) -> None:
            for each in tx.held.in_queue(queue)[: len(bundle)]:
                tx.held.remove(each.id)
            if following := held.first_bundle(held.in_queue(tx, queue)):
                held.schedule(tx, following[-1])
            if held.is_unfinished(bundle[-1]):
                held.remember_head(tx, whole, bundle[-1].sent_at)
            tx.after(lambda: attachments.tidy(self.spool_dir, whole))
            if request := self.requests.of(tx, whole):
                request.messages = [said.message for said in bundle]
                attachments.hand_over(request, received)
                self.dispatcher.handle(request)

        return finish

    @hooks.on_stop
    def drop(self, request: ChatRequest) -> int:
        return held.drop(self.spool_dir, request)
