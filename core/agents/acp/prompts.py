"""What an outside agent is sent: all in the log that it hasn't heard, and what a restart cut off."""

import json
from collections.abc import Sequence

from core.agents.acp.mirror import PROVIDER
from core.agents.acp.wire import Json
from core.engine import transcript
from core.engine.history import History
from core.model.types import Message
from core.store.events import Entry, Replied, Told

MOST_ENTRIES = 400
_MESSAGE_CHARACTERS = 8000
_EARLIER_CHARACTERS = 100_000
_INTRODUCTION = (
    "[You are reached by chat through Sidegate, often from a phone, so be brief. Text in square brackets is "
    "from Sidegate. Use its tools to ask a question, hand over a file, start tasks and schedule work.]"
)
_EARLIER = "[This was said in the conversation without you. It is a record, and asks nothing of you:]\n"


def catch_up(entries: Sequence[Entry], timezone: str | None, *, new: bool, note: str) -> list[Message]:
    """Returns the messages that bring a session up to date.

    The latest come as they are, and those before them as a record. A `new` session knows none.
    """
    # A later reply of its own stays, or the command that it answered would be asked again.
    unheard = next((n for n, each in enumerate(entries) if isinstance(each.event, Told)), len(entries))
    kept = [each for n, each in enumerate(entries) if new or n > unheard or not _is_its_own(each)]
    messages = messages_of(kept, timezone)
    latest = max((n + 1 for n, each in enumerate(messages) if each.role != "user"), default=0)
    passages = (transcript.clip(transcript.of_message(m), _MESSAGE_CHARACTERS) for m in messages[:latest])
    record = transcript.clip("\n\n".join(passages), _EARLIER_CHARACTERS)
    notes = [_INTRODUCTION + note] * new + [_EARLIER + record] * bool(record)
    return [*(Message(role="user", text=each) for each in notes), *messages[latest:]]


def messages_of(entries: Sequence[Entry], timezone: str | None) -> list[Message]:
    history = History(timezone=timezone)
    for entry in entries:
        history.fold(entry)
    return history.messages


def cut_off(told: Sequence[Entry], history: History, news: Sequence[str]) -> Message:
    asked = [each.event.text for each in told if isinstance(each.event, Told)]
    calls = [transcript.clip(call.arguments, 1000) for call in history.calls_out]
    lines = [
        "[Sidegate had to restart you, which cut your turn off. Carry it on to its answer.",
        f"You had been asked: {json.dumps(asked, ensure_ascii=False)}",
        *(f"This call has no result, so check its effects before repeating it: {each}" for each in calls),
        *news,
    ]
    return Message(role="user", text="\n".join(lines) + "]")


def own_command(told: Sequence[Entry], commands: Sequence[str]) -> str:
    """Returns the turn's message, if that runs one of the agent's own commands."""
    match told:
        case [Entry(event=Told(text=text, by_person=True))] if text.startswith("/"):
            return text if text.split()[0][1:] in commands else ""
    return ""


def blocks(messages: Sequence[Message], *, images: bool) -> list[Json]:
    """Turns messages into a prompt's blocks.

    A text that begins like a command gets a prefix, or the agent would run it as its own, such as `/logout`.
    """
    text = "\n\n".join(each.text for each in messages)
    sent = [image for each in messages for image in each.images] if images else []
    return [
        {"type": "text", "text": f"[A message:]\n{text}" if text.lstrip().startswith(("/", "$")) else text},
        *({"type": "image", "mimeType": each.media_type, "data": each.base64} for each in sent),
    ]


def _is_its_own(entry: Entry) -> bool:
    return isinstance(entry.event, Replied) and entry.event.reply.provider == PROVIDER
