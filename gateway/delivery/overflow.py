"""Bounds the number of messages that one text becomes, since its chat's rate is shared."""

from dataclasses import dataclass

from adapters.contract import Adapter, Part
from adapters.markdown import mend, tail
from gateway import texts
from gateway.delivery.payload import Payload

_OPENING_CHARACTERS = (1500, 500, 100, 0)
_LEAST_PART_CHARACTERS = 1400
"""Ordinary text fills each message at least so far, on every platform."""


@dataclass(frozen=True, slots=True)
class Limit:
    characters: int
    parts: int
    file_name: str
    remark: str
    """This is the key of the text that points to the file."""


REPLY = Limit(20_000, 5, "message.md", "overflow.in_file")
"""This holds for cards too."""


def answer_limit(characters: int) -> Limit:
    return Limit(characters, characters // _LEAST_PART_CHARACTERS + 1, "answer.md", "notice.rest_in_file")


def split(
    adapter: Adapter, text: str, footer: str, limit: Limit, envelope: Payload
) -> tuple[list[Part], bool]:
    """Returns the parts, and whether they hold the whole text. If not, there is one, with its opening."""
    if (
        len(text) <= limit.characters
        and len(parts := adapter.split(_with_footer(text, footer))) <= limit.parts
    ):
        return parts, True
    for size in _OPENING_CHARACTERS:
        # A card ends with its outcome, which must stay in view.
        ending = mend(tail(text[size:], size // 5)) if envelope.card and size else ""
        pieces = mend(text[:size]), ending, texts.text(envelope.language, limit.remark)
        if len(parts := adapter.split("\n\n".join(filter(None, pieces)))) == 1:
            break
    return parts, False


def _with_footer(text: str, footer: str) -> str:
    """Appends the footer.

    A code block that the text leaves open is closed, or it would swallow the footer.
    """
    if not footer:
        return text
    mended = mend(text := text.rstrip())
    closed = mended if mended.startswith(f"{text}\n") else text
    return f"{closed}\n\n{footer}"
