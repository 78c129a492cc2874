"""Messages that may be on the screen although their ids were never stored, since a send was cut off."""

from core.store.places import About, KnownMessage
from core.store.traffic import UnconfirmedSend
from core.store.transaction import Tx


def note(tx: Tx, send: UnconfirmedSend) -> None:
    """Records a slot's first send as unconfirmed. Whatever is posted there next must reckon with it."""
    if not (tx.messages.find(send.slot) or tx.unconfirmed_sends.find(send.slot)):
        tx.unconfirmed_sends.add(send)


def confirm(tx: Tx, chat: str, message: str, slot: str, about: About) -> None:
    """Records a sent message's id, and forgets that its send was unconfirmed."""
    tx.unconfirmed_sends.remove(slot)
    if slot or about:
        tx.messages.add(KnownMessage(chat, message, slot or None, about), replace=True)
