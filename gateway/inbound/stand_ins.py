"""Reads what people type where a platform has no `/` commands or no buttons, as if it had them."""

import re
from dataclasses import replace

from adapters.contract import Act, Capabilities, Inbound, Pressed, Quote, Said, ThreadDeleted
from core.store.transaction import Tx
from gateway.chat.parse import parse
from gateway.delivery import text_only
from gateway.support import places

_WIDE = {"!": "！"}
_BLANKS = r"[\s\u200b-\u200f\u2060\ufeff]*"
"""Copying and some keyboards put invisible marks in front."""


def meant(tx: Tx, event: Inbound, can: Capabilities) -> Inbound | None:
    """Turns typed stand-ins into commands and presses. Returns None for a reaction that chooses nothing."""
    if isinstance(event, Said) and can.command_prefix != "/":
        event = _with_slashes(event, can.command_prefix)
    return event if can.buttons or isinstance(event, ThreadDeleted) else _as_press(tx, event)


def _with_slashes(said: Said, prefix: str) -> Said:
    """Respells a platform's command prefix as a slash.

    Quoted commands are respelled too, so that they are kept out of a main conversation.
    """
    start = re.compile(rf"\A{_BLANKS}(?:{re.escape(prefix)}|{re.escape(_WIDE.get(prefix, prefix))})")

    def respelled(text: str) -> str:
        return command if parse(command := start.sub("/", text)) else text

    def quoted(quote: Quote) -> Quote:
        return replace(quote, text=respelled(quote.text))

    return replace(
        said,
        text=respelled(said.text),
        quote=said.quote and quoted(said.quote),
        anchor=said.anchor and quoted(said.anchor),
        forwards=tuple(map(quoted, said.forwards)),
    )


def _as_press(tx: Tx, act: Act) -> Act | None:
    """Turns a choice into a press.

    It counts as a reply or reaction to its message, or typed under the only open card.
    """
    if isinstance(act, Pressed) and not act.button:
        button = act.chosen and text_only.button(tx, act.place, act.message, act.chosen[0] + 1)
        return replace(act, button=button, chosen=None) if button else None
    if (
        not isinstance(act, Said)
        or not places.addresses_us(tx, act)
        or act.edited
        or act.attachments
        or (number := text_only.typed(act.text)) is None
    ):
        return act
    replied_to = act.quote.message if act.quote and act.quote.ours else ""
    message = replied_to if act.quote else text_only.only_card(tx, act.place)
    return Pressed(
        key=act.key,
        place=act.place,
        sender=act.sender,
        offshoot=act.offshoot,
        anchor=act.anchor,
        message=message,
        button=text_only.button(tx, act.place, message, number) or "",
    )
