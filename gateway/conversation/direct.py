"""A private message to someone who is not the one speaking, such as an owner who should hear of a guest."""

import logging
from dataclasses import dataclass

from adapters.contract import PlatformError, RetryAfter, Unavailable
from core.store.people import Account
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import on_due
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.people.access import Access
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class DirectMessage:
    account: str
    language: str
    markdown: str
    buttons: Rows = ()


SEND_DIRECT = WorkKind("send_direct", DirectMessage)


@dataclass(frozen=True)
class DirectMessages:
    access: Access
    outbox: Outbox
    platforms: Platforms

    def language(self, recipient: Account) -> str:
        return self.access.language(recipient, recipient.heard_language)

    def send(self, tx: Tx, recipient: Account, key: str, /, buttons: Rows = (), **values: object) -> None:
        language = self.language(recipient)
        message = DirectMessage(recipient.id, language, texts.text(language, key, **values), buttons)
        SEND_DIRECT.schedule(tx, f"{recipient.id} {message.markdown}", message)

    @on_due(SEND_DIRECT)
    async def deliver(self, message: DirectMessage, _: int) -> Finish:
        if not await self.access.confirm(message.account):
            raise Unavailable("the recipient's roles can't be checked")
        try:
            place = await self.platforms.private_place(message.account)
        except (RetryAfter, Unavailable):
            raise
        except PlatformError as error:
            log.warning("%s can't be written to in private: %s", message.account, error)
            return None
        envelope = Payload(place=place, language=message.language)

        def post(tx: Tx) -> None:
            if self.access.role(self.access.account(tx, message.account)):
                self.outbox.post(tx, envelope, message.markdown, buttons=message.buttons)

        return post
