"""Describes in words the kinds of content that are neither text nor a file."""

from collections.abc import Callable

from adapters.telegram.payloads import Json


def _note(kind: str, *details: object) -> str:
    shown = ", ".join(str(detail) for detail in details if detail not in (None, ""))
    return f"[{kind}: {shown}]" if shown else f"[{kind}]"


def _lines(*lines: str | None) -> str:
    return "\n".join(filter(None, lines))


def name_of(who: Json) -> str:
    """Returns the name of a user, chat or contact, which all have either a title or a first name."""
    return str(who.get("title") or f"{who['first_name']} {who.get('last_name', '')}".strip())


def _poll(poll: Json) -> str:
    correct = poll.get("correct_option_ids") or [poll.get("correct_option_id")]
    options = (
        f"- {option['text']}"
        + (f" (votes: {option['voter_count']})" if poll.get("total_voter_count") else "")
        + (" (correct)" if position in correct else "")
        for position, option in enumerate(poll["options"])
    )
    heading = _note("quiz" if poll.get("type") == "quiz" else "poll", poll["question"])
    return _lines(heading, poll.get("description"), *options, poll.get("explanation"))


def _checklist(checklist: Json) -> str:
    tasks = (
        f"- [{'x' if task.get('completion_date') else ' '}] {task['text']}" for task in checklist["tasks"]
    )
    return _lines(_note("checklist", checklist["title"]), *tasks)


def _contact(contact: Json) -> str:
    return _lines(_note("contact", name_of(contact), contact["phone_number"]), contact.get("vcard"))


def _location(location: Json) -> str:
    kind = "live location, as first shared" if location.get("live_period") else "location"
    return _note(kind, location["latitude"], location["longitude"])


def _venue(venue: Json) -> str:
    location = venue["location"]
    return _note("venue", venue["title"], venue["address"], location["latitude"], location["longitude"])


def _game(game: Json) -> str:
    return _lines(_note("game", game["title"]), game["description"], game.get("text"))


def _invoice(invoice: Json) -> str:
    price = f"{invoice['total_amount']} in the smallest unit of {invoice['currency']}"
    return _lines(_note("invoice", invoice["title"], price), invoice["description"])


def _audio(audio: Json) -> str:
    tags = audio.get("performer"), audio.get("title")
    return _note("audio", *tags) if any(tags) else ""


def _link_buttons(markup: Json) -> str:
    buttons = (button for row in markup["inline_keyboard"] for button in row if "url" in button)
    return _lines(*(_note("button", button["text"], button["url"]) for button in buttons))


DESCRIBERS: dict[str, Callable[[Json], str]] = {
    "poll": _poll,
    "checklist": _checklist,
    "contact": _contact,
    "location": _location,
    "venue": _venue,
    "game": _game,
    "invoice": _invoice,
    "audio": _audio,
    "sticker": lambda sticker: _note("sticker", sticker.get("emoji")),
    "dice": lambda dice: _note("dice", dice["emoji"], dice["value"]),
    "reply_markup": _link_buttons,
}
"""The keys are fields of a message."""
