"""Tells what a message is about: by the note of it, or by its label when a crash has lost its id."""

import re

from adapters.contract import Place, Quote
from core.store.places import NOTHING, About
from core.store.transaction import Tx
from gateway import texts
from gateway.support import places

_UNKNOWN = -1
"""No conversation has this number."""
_PROMPT = re.compile(r"(?m)^(?:[^`\n]{1,70} )?`?[/!]([a-z-]+)(?: ([0-9]{1,15}))?`? · ")
"""A mention may come before the command."""


def about(tx: Tx, place: Place, quote: Quote) -> About:
    known = tx.messages.about(places.chat_of(place), quote.message)
    return known or (_by_label(tx, place, quote) if quote.ours else NOTHING)


def _by_label(tx: Tx, place: Place, quote: Quote) -> About:
    lines = re.sub(r"(?m)^-# |[*\\]", "", quote.text[:400]).split("\n")[:3]
    for language in texts.LANGUAGES:
        # On Telegram and Discord, a mention has a line of its own above the label.
        labels = [each.removeprefix(f"{texts.plain(language, 'label.repeat')} · ") for each in lines[:2]]
        if texts.plain(language, "label.research") in labels:
            return About("research", _UNKNOWN)
        if texts.plain(language, "label.side") in labels:
            # A fork that still waits for its thread won't do, since it may yet be erased.
            sides = tx.conversations.in_place(place.key, "side")
            chains = (each.id for each in sides if each.reply_chain)
            return About("side", next(chains, _UNKNOWN))
        for key in ("card.question", "card.approval"):
            heading = re.escape(texts.plain(language, key, number="").replace("*", ""))
            if found := re.search(rf"(?m)^{heading}([0-9]{{1,15}})\b", "\n".join(lines)):
                return About("question", int(found[1]))
    found = _PROMPT.search("\n".join(lines))
    prompt = found and tx.prompts.of(found[1], int(found[2] or 0))
    return About("prompt", prompt.id) if prompt else NOTHING
