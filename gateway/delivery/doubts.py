"""Messages that may be on the screen although their ids were never stored, since a send was cut off."""

import re
from dataclasses import dataclass

from adapters.contract import Place, Quote
from core.store.places import KnownMessage
from core.store.transaction import Tx
from gateway import texts

_UNKNOWN = -1
"""The number of no conversation."""


@dataclass(frozen=True, slots=True)
class Doubt:
    """A slot's first send. Whatever is posted to the slot next has to reckon with it."""

    key: str
    since: float


def of(tx: Tx, slot: str) -> Doubt | None:
    key, _, since = (tx.facts.get(f"doubt:{slot}") or "").partition(" ")
    return Doubt(key, float(since)) if key else None


def note(tx: Tx, slot: str, doubt: Doubt) -> None:
    if not (tx.messages.find(slot) or of(tx, slot)):
        tx.facts.set(f"doubt:{slot}", f"{doubt.key} {doubt.since}")


def settle(tx: Tx, slot: str) -> None:
    tx.facts.pop(f"doubt:{slot}")


def record(tx: Tx, chat: str, message: str, slot: str, about: str) -> None:
    """A send has ended, and its message's id is known."""
    settle(tx, slot)
    if slot or about:
        tx.messages.add(KnownMessage(chat, message, slot or None, about), replace=True)


def about(tx: Tx, place: Place, quote: Quote) -> str:
    """What such a message is about, going by its label or heading, for when a person replies to it."""
    lines = re.sub(r"\A-# |[*\\]", "", quote.text[:300]).split("\n")[:2]
    for language in texts.LANGUAGES:
        label = lines[0].removeprefix(f"{texts.plain(language, 'label.repeat')} · ")
        if label == texts.plain(language, "label.research"):
            return f"research:{_UNKNOWN}"
        if label == texts.plain(language, "label.side"):
            # Not a fork that still waits for its thread, which may yet be erased.
            sides = tx.conversations.in_place(place.key, "side")
            chains = (each.id for each in sides if tx.facts.get(f"chain:{each.id}"))
            return f"side:{next(chains, _UNKNOWN)}"
        for key in ("card.question", "card.approval"):
            heading = re.escape(texts.plain(language, key, number="").replace("*", ""))
            if found := re.search(rf"(?m)^{heading}([0-9]{{1,15}})\b", "\n".join(lines)):
                return f"question:{found[1]}"
    return ""
