"""Messages as plain text, for a model to read about rather than continue."""

from collections.abc import Iterable

from core.model.types import Call, Message
from core.store.events import Compacted, Entry, Replied, Returned, Told


def clip(text: str, limit: int) -> str:
    """Cuts a long text down to its start and its end, which is where it says most."""
    if len(text) <= limit:
        return text
    head = limit * 2 // 3
    return f"{text[:head]}\n[… {len(text) - limit:,} characters left out …]\n{text[head - limit :]}"


def of_message(message: Message) -> str:
    return _passage(message.role, message.text + " [image]" * len(message.images), message.calls)


def of_entries(entries: Iterable[Entry], each: int) -> str:
    passages = []
    for entry in entries:
        match entry.event:
            case Told(text=text, speaker=speaker):
                passages.append(_passage(speaker or "user", text))
            case Replied(reply=reply):
                passages.append(_passage("assistant", reply.text, reply.calls))
            case Returned(text=text):
                passages.append(_passage("tool", text))
            case Compacted(summary=summary):
                passages.append(_passage("summary", summary))
    return "\n\n".join(clip(passage, each) for passage in passages)


def _passage(who: str, text: str, calls: Iterable[Call] = ()) -> str:
    return "\n".join([f"{who}: {text}", *(f"calls {call.name} {call.arguments}" for call in calls)])
