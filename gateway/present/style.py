"""How much of a running turn its place can afford to show."""

from dataclasses import dataclass
from typing import Literal

from adapters.contract import Capabilities
from core.store.conversations import Conversation
from core.store.places import KnownPlace

_SLOWEST_STREAM_SECONDS = 4
"""Where writes can be kept up only further apart than this, edits would use up what answers need."""
_SPARING_REDRAW_SECONDS = 30
_SPARING_FIRST_SECONDS = 10


@dataclass(frozen=True, slots=True)
class LiveStyle:
    text: Literal["draft", "edits", "typing", "none"] = "none"
    """The model's text is shown in this way as it comes."""
    progress: Literal["full", "line", "none"] = "none"
    """`line` is one line, which changes only to tell of a delay."""
    redraw_seconds: float = 0
    """Edits of the progress message lie at least so far apart, whatever the rates allow."""
    discreet: bool = False
    """Someone there may not use the workspace, so nothing is shown that could have come from it."""
    first_seconds: float = 0
    """A shorter turn gets no progress message, which would cost two writes beside its answer."""


HIDDEN = LiveStyle()


def style_for(
    conversation: Conversation, place: KnownPlace, capabilities: Capabilities, *, discreet: bool
) -> LiveStyle:
    if conversation.kind == "subagent":
        return HIDDEN
    if conversation.kind == "research":
        return LiveStyle("none", "line")
    if place.private and capabilities.drafts:  # A draft's stop button stops the current conversation.
        return LiveStyle("draft" if place.conversation == conversation.id else "none", "full")
    rates = capabilities.private_rates if place.private else capabilities.shared_rates
    pace = max((rate.seconds / rate.writes for rate in (*rates, *capabilities.overall_rates)), default=0)
    if pace > _SLOWEST_STREAM_SECONDS or not capabilities.streaming:
        first = _SPARING_FIRST_SECONDS if pace > _SLOWEST_STREAM_SECONDS else 0
        return LiveStyle("typing", "full", _SPARING_REDRAW_SECONDS, discreet, first)
    # Until a reply is whole, nobody knows whether it is the answer or a remark on a file.
    return LiveStyle("typing" if discreet else "edits", "full", discreet=discreet)
