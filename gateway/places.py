"""Places as the store knows them, and the names for what a message is about."""

import re
from collections.abc import Iterable

from adapters.contract import Place, Said
from core.store.conversations import Conversation
from core.store.places import KnownMessage, KnownPlace
from core.store.transaction import Tx

ANSWER = "answer"
"""What a main conversation's own answers are about. No other message of the bot's may be quoted into one."""
NOT_FOR_MAIN = "aside"
"""What a person's message is about if it was not meant for a main conversation."""


def remember(tx: Tx, place: Place) -> KnownPlace:
    if known := tx.places.find(place.key):
        return known
    known = KnownPlace(
        key=place.key,
        platform=place.platform,
        chat=place.chat,
        thread=place.thread,
        private=place.private,
        secluded=place.secluded,
        active_at=tx.now,
    )
    tx.places.add(known)
    return known


def place_of(known: KnownPlace) -> Place:
    return Place(known.platform, known.chat, known.thread, known.private, known.secluded)


def where(tx: Tx, conversation: Conversation) -> Place:
    return place_of(tx.places[conversation.place])


def chat_of(place: Place) -> str:
    """Message ids and rate limits belong to a chat with all its threads."""
    return f"{place.platform}:{place.chat}"


def about(conversation: Conversation) -> str:
    return f"{conversation.kind}:{conversation.id}" if conversation.kind in ("side", "research") else ANSWER


def mark(tx: Tx, place: Place, messages: Iterable[str], subject: str) -> None:
    """Note what people's own messages are about, for when someone replies to one."""
    for message in messages:
        tx.messages.add(KnownMessage(chat_of(place), message, None, subject), replace=True)


def addresses_us(tx: Tx, said: Said) -> bool:
    """In a side chat's thread, every message does."""
    return said.addressed or bool((known := tx.places.find(said.place.key)) and known.side_of)


def source_of(tx: Tx, thread: Place) -> Place:
    """The place whose conversation a side chat in this thread forks."""
    source = tx.places.find(tx.places[thread.key].side_of)
    return place_of(source) if source else thread.root


def begin(tx: Tx, place: Place, account: str, title: str = "") -> Conversation:
    """A new main conversation, made the place's current one. It keeps the last one's model and workspace."""
    last = tx.conversations.find(remember(tx, place).conversation)
    conversation = tx.conversations.add(
        Conversation(
            kind="main",
            place=place.key,
            creator=account,
            home=home(place, account),
            active_at=tx.now,
            title=title,
            model=last.model if last else "",
            workspace=last.workspace if last else "",
        )
    )
    tx.places.change(place.key, conversation=conversation)
    return tx.conversations[conversation]


def current(tx: Tx, place: Place, account: str) -> Conversation:
    return tx.conversations.find(remember(tx, place).conversation) or begin(tx, place, account)


def home(place: Place, account: str) -> str:
    """The default workspace's folder name: one a person in private, else one a chat."""
    name = account.replace(":", "-") if place.private else f"{place.platform}-chat-{place.chat}"
    return re.sub(r"[^A-Za-z0-9-]", lambda odd: f"_{ord(odd[0]):x}_", name)
