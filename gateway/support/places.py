"""Places as the store knows them, and what the messages in them are about."""

import re
from collections.abc import Iterable

from adapters.contract import Act, Place, Said
from core.store.conversations import Conversation
from core.store.places import About, KnownMessage, KnownPlace
from core.store.transaction import Tx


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
    """Returns the key of a place's chat.

    Message ids and rate limits belong to a chat with all its threads.
    """
    return f"{place.platform}:{place.chat}"


def about(conversation: Conversation) -> About:
    if conversation.kind == "subagent":
        return About("main")
    return About(conversation.kind, conversation.id)


def mark(tx: Tx, place: Place, messages: Iterable[str], about: About) -> None:
    """Note what people's own messages are about, for when someone replies to one."""
    for message in messages:
        tx.messages.add(KnownMessage(chat_of(place), message, None, about), replace=True)


def addresses_us(tx: Tx, said: Said) -> bool:
    """Whether a message is meant for the bot.

    In a side chat's thread, every one is. So is one in a task's thread or in a thread under an answer, unless
    it mentions only other people.
    """
    if said.addressed:
        return True
    known = tx.places.find(said.place.key)
    if (known and known.task_thread) or hangs_from_answer(tx, said):
        return not said.mentions_others
    return bool(known and known.side_of)


def hangs_from_answer(tx: Tx, act: Act) -> bool:
    anchor = act.anchor
    return bool(
        anchor and anchor.ours and tx.messages.about(chat_of(act.place), anchor.message).kind == "main"
    )


def is_side_thread(tx: Tx, act: Act) -> bool:
    """Whether the place is a side chat's own, though that may be closed or not yet begun."""
    known = tx.places[act.place.key]
    return bool(known.side_of) or (act.offshoot and not known.task_thread)


def source_of(tx: Tx, thread: Place) -> Place:
    """Returns the place whose conversation a side chat in this thread forks."""
    source = tx.places.find(tx.places[thread.key].side_of)
    return place_of(source) if source else thread.root


def begin(tx: Tx, place: Place, account: str, title: str = "") -> Conversation:
    """Make a main conversation the place's current one."""
    conversation = begin_behind(tx, place, account, title)
    tx.places.change(place.key, conversation=conversation.id)
    return conversation


def begin_behind(tx: Tx, place: Place, account: str, title: str = "") -> Conversation:
    """Make a main conversation that only replies reach. It inherits the current one's choices."""
    known = remember(tx, place)
    last = tx.conversations.find(known.conversation)
    conversation = tx.conversations.add(
        Conversation(
            kind="main",
            place=place.key,
            creator=account,
            home=home(place, account),
            active_at=tx.now,
            title=title,
            model=last.model if last else "",
            agent=last.agent if last else "",
            workspace=last.workspace if last else "",
            task=last.task if last and known.task_thread else None,
        )
    )
    return tx.conversations[conversation]


def current(tx: Tx, place: Place, account: str) -> Conversation:
    return tx.conversations.find(remember(tx, place).conversation) or begin(tx, place, account)


def home(place: Place, account: str) -> str:
    """Names the default workspace's folder. Each person has one in private, and each shared chat has one."""
    name = account.replace(":", "-") if place.private else f"{place.platform}-chat-{place.chat}"
    return re.sub(r"[^A-Za-z0-9-]", lambda odd: f"_{ord(odd[0]):x}_", name)
