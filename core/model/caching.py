"""Where Claude's cache markers go. It caches only up to a marker, and takes four in a request."""

from core.model.encode import to_json
from core.model.types import Model, Request

_IN_HISTORY = 3
"""The fourth marker follows the system prompt, which other conversations share."""


def marked(request: Request) -> list[int]:
    """Returns the messages to mark for the cache: those at which this request and the two before it end.

    The server looks back only 20 blocks from a marker, and one step can add more. The oldest marker serves a
    fork whose parent's latest request is still being read.
    """
    messages = request.messages
    if len(messages) == 1 and not request.tools:
        return []  # A summary's input is never sent again, and writing to the cache costs extra.
    ends: list[int] = []
    answered = True
    for at in reversed(range(len(messages))):
        is_reply = messages[at].role == "assistant"
        if answered and not is_reply:
            ends.append(at)
            if len(ends) == _IN_HISTORY:
                break
        answered = is_reply
    return ends


def mark(part: bytes, model: Model, ending: bytes = b"}") -> bytes:
    """Adds a marker to the block that `ending` closes. The option `cache_control` sets the marker's value."""
    control = model.options.get("cache_control") or {"type": "ephemeral"}
    return b'%b,"cache_control":%b%b' % (part.removesuffix(ending), to_json(control), ending)
