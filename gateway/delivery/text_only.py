"""Writes buttons as numbered choices, and respells commands, for platforms that have only text.

A number never changes its meaning on one message, so a late reply can't choose what its sender never saw.
"""

import re
from functools import cache

from adapters.contract import Place
from adapters.markdown import escape
from core.store.choices import OfferedChoices
from core.store.transaction import Tx
from gateway import texts
from gateway.delivery.payload import Rows
from gateway.support.places import chat_of

_TYPED = re.compile(r"\s*[!！]\s*(\d{1,4})[\s.。]*")


def offer(tx: Tx, place: Place, slot: str, rows: Rows, language: str, *, anew: bool) -> str:
    """Stores the choices, and returns the Markdown that lists them.

    `anew` says that the slot has no message yet.
    """
    before = None if anew else tx.choices.find(slot)
    known = dict.fromkeys([*(before.buttons if before else ()), *(each.id for row in rows for each in row)])
    tx.choices.add(
        OfferedChoices(slot, tuple(known), place.key, before.offered_at if before else tx.now), replace=True
    )
    numbers = {button: number for number, button in enumerate(known, 1)}
    lines = (" · ".join(f"`!{numbers[each.id]}` {_apart(each.label)}" for each in row) for row in rows)
    return "\n".join((texts.text(language, "choices.reply"), *lines))


def _apart(label: str) -> str:
    """Escapes a label, and quotes it if it begins with a digit, which would run into its number."""
    return escape(f"“{label}”" if label[:1].isdecimal() else label)


def only_card(tx: Tx, place: Place) -> str:
    """Returns the message that a choice typed without a reply can only mean, if there is one.

    That is the place's only open card, while no later message offers choices. An approval is never meant,
    since it may have come while the person was typing.
    """
    latest, numbers = (
        tx.choices.latest_in(place.key),
        {each.question for each in tx.activity.open_cards(place.key)},
    )
    if not (latest and len(numbers) == 1 and (known := tx.messages.find(latest.slot))):
        return ""
    number = known.about.id_if("question")
    return known.message if number in numbers and not tx.questions[number].approval else ""


def typed(text: str) -> int | None:
    """Returns the number, if the text is a choice and nothing else."""
    found = _TYPED.fullmatch(text)
    return int(found[1]) if found else None


def button(tx: Tx, place: Place, message: str, number: int) -> str | None:
    """Returns the id of the button that a typed number stands for.

    Any part of a long message stands for the whole.
    """
    slot, _, _ = tx.messages.slot_of(chat_of(place), message).partition("/")
    offered = tx.choices.find(slot)
    return offered.buttons[number - 1] if offered and 0 < number <= len(offered.buttons) else None


def in_markdown(markdown: str, prefix: str) -> str:
    """Respells the commands in a bot's text with the platform's prefix.

    Those are in code spans. People's words are escaped or fenced, so they stay as they are.
    """
    if prefix == "/":
        return markdown
    fence, command = r"^(`{3,})[^`\n]*$.*?^\1$", rf"(?<![\\`])`/(?=(?:{_names()})[ `])"
    pattern = re.compile(f"{fence}|{command}", re.MULTILINE | re.DOTALL)
    return pattern.sub(lambda found: found[0] if found[1] else f"`{prefix}", markdown)


def in_plain(text: str, prefix: str) -> str:
    return re.sub(rf"(?<![\w/.~:])/(?=(?:{_names()})(?![\w/-]))", prefix, text, flags=re.ASCII)


@cache
def _names() -> str:
    keys = (key.partition(".") for key in texts.catalogue("en"))
    return "|".join(name for section, _, name in keys if section == "command")
