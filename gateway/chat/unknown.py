"""What to say to a command that doesn't exist."""

import difflib
from collections.abc import Iterable

from adapters.contract import Said
from gateway import texts
from gateway.chat.declare import COMMANDS
from gateway.chat.request import ChatRequest

_CLOSE = 0.74
"""Two swapped letters in a name of four are just within this."""


def suggest(request: ChatRequest, name: str, others: Iterable[str] = ()) -> None:
    """Names the nearest command, or the nearest of `others`, if one is close."""
    name = name[:40]
    own = [each.name for each in COMMANDS.values() if request.actor.owner or not each.owners_only]
    overheard = isinstance(request.act, Said) and not request.act.addressed  # It may be for another bot.
    if nearest := difflib.get_close_matches(name, [*own, *others], n=1, cutoff=_CLOSE):
        request.tell("refusal.unknown_command", name=name, nearest=texts.Markdown(nearest[0]))
    elif not overheard:
        request.tell("refusal.no_command", name=name)
