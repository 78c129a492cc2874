"""Where a turn's messages go, and how they are marked there."""

from dataclasses import replace

from adapters.contract import Button
from core.store.conversations import Conversation, Turn
from core.store.places import NOTHING
from core.store.transaction import Tx
from gateway import texts
from gateway.delivery.payload import Preview
from gateway.present.live import Look
from gateway.present.style import LiveStyle
from gateway.support import places


def look_for(tx: Tx, conversation: Conversation, turn: Turn, style: LiveStyle) -> Look:
    language, name = turn.origin.language, f"{conversation.id}:{turn.number}"
    text = Preview(
        place=places.where(tx, conversation),
        slot=f"text:{name}",
        about=places.about(conversation),
        render=lambda: None,
        label=label(tx, conversation, language),
        reply_to=reply_to(tx, conversation, turn),
    )
    progress = replace(text, slot=f"status:{name}", quiet=True)
    if style.progress == "full":
        buttons = [Button(f"halt:{name}", texts.plain(language, "button.halt"))]
        if conversation.kind == "main" and (conversation.task or not text.label):
            buttons.append(Button(f"fork:{conversation.id}", texts.plain(language, "button.fork")))
        progress = replace(progress, buttons=(tuple(buttons),))
    else:
        progress = replace(progress, about=NOTHING)
    waiting = texts.text(language, f"waiting.{conversation.kind}")
    return Look(style=style, text=text, progress=progress, waiting=waiting, language=language)


def label(tx: Tx, conversation: Conversation, language: str) -> str:
    """Marks whatever is not the place's current conversation."""
    if tx.places[conversation.place].conversation == conversation.id:
        return ""
    return texts.plain(language, f"label.{conversation.kind}", title=texts.shorten(conversation.title, 28))


def reply_to(tx: Tx, conversation: Conversation, turn: Turn) -> str:
    known = tx.places[conversation.place]
    return "" if known.private and known.conversation == conversation.id else turn.origin.message


def receipts(conversation: Conversation, turn: Turn) -> str:
    """Returns the prefix of the slots of a turn's receipts for steering messages."""
    return f"receipt:{conversation.id}:{turn.number}:"
