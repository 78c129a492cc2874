"""Who may read a conversation. Every route that shows anything of one asks here."""

from core.store.conversations import Conversation
from core.store.transaction import Tx


def open_to_all_there(tx: Tx, conversation: Conversation) -> bool:
    """Whether everyone who can see its place may use its workspaces.

    No platform lists who can see a shared place, and strangers may, so no named workspace passes there.
    """
    return tx.places[conversation.place].private or not tx.conversations.workspaces_held(conversation)
