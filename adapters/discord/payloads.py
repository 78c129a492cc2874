"""Turns the contract's messages and commands into Discord's JSON, within its limits."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from adapters.contract import Button, Menu, MenuCommand, Outgoing, Part, Rejected
from adapters.discord.format import content
from adapters.discord.rest import Json
from adapters.shortening import shortened

WANTS_TEXT = "?"
"""This starts the custom id of a button that opens a modal, so that no state is needed to know one."""
EPHEMERAL = 1 << 6
_SILENT = 1 << 12
_NO_EMBEDS = 1 << 2
"""Without it, Discord fetches every address in a message, with whatever the model has put in it."""
_ROW, _BUTTON, _SELECT, _TEXT_INPUT, _LABEL = 1, 2, 3, 4, 18
_BLANK = "\u200b"
"""Discord takes no empty message."""


def _label(text: str, limit: int) -> str:
    """Shortens a label in the middle, because long options often differ only at the end."""
    return shortened(text, limit, ending=limit // 3)


def plain(text: str) -> Part:
    """Returns one line in which nothing is markup."""
    return Part(content(Part(""), shortened(text, 900)).removeprefix("-# "))


def edited(message: Outgoing) -> Json:
    text = content(message.body, message.label)
    pinged = [message.mention.id] if message.mention else []
    if pinged:  # Headings, quotes and fences count only at the start of a line.
        text = f"<@{pinged[0]}>" + (" " if text[:1].isalnum() else "\n") + text
    return {
        "content": text if text.strip() or message.file else _BLANK,
        "components": _components(message),
        "allowed_mentions": {"parse": [], "users": pinged, "replied_user": False},
        "flags": _NO_EMBEDS,
    }


def new(message: Outgoing) -> Json:
    return edited(message) | {"flags": _NO_EMBEDS | (_SILENT if message.quiet else 0)}


def posted(message: Outgoing) -> Json:
    """Returns a new message that is sent once for its key.

    Discord soon forgets a nonce, and history doesn't give it. So the last button's id ends in the key too.
    """
    body = new(message)
    if message.key and any(message.buttons):
        _controls(body)[-1]["custom_id"] += f"#{message.key}"
    return body | {"nonce": message.key, "enforce_nonce": True} if message.key else body


def has_key(message: Json, key: str) -> bool:
    return any(each.get("custom_id", "").endswith(f"#{key}") for each in _controls(message))


def button_id(custom_id: str) -> str:
    return custom_id.removeprefix(WANTS_TEXT).partition("#")[0]


def modal(custom_id: str, message: Json) -> Json:
    """Returns a text box, titled like the button of `message` that opens it."""
    labels = (each.get("label", "") for each in _controls(message) if each.get("custom_id") == custom_id)
    title = shortened(next(labels, ""), 45)
    box = {"type": _TEXT_INPUT, "custom_id": "text", "style": 2, "required": True}
    field = {"type": _LABEL, "label": title, "component": box}
    return {"custom_id": custom_id, "title": title, "components": [field]}


def command(declared: MenuCommand) -> Json:
    options = []
    if declared.argument:
        option = {
            "type": 3,
            "name": re.sub(r"[^\w-]+", "-", declared.argument.lower())[:32],
            "required": declared.required,
            **_described(declared.argument_description, declared.argument),
        }
        if 0 < len(declared.choices) <= 25:  # With more choices than that, people type theirs.
            option["choices"] = [{"name": choice, "value": choice} for choice in declared.choices]
        options.append(option)
    return {
        "type": 1,
        "name": declared.name,
        **_described(declared.description, declared.name),
        "options": options,
        "contexts": [0, 1],  # These are servers, and direct messages with the bot.
        "integration_types": [0],
    }


def _described(texts: Mapping[str, str], otherwise: str) -> Json:
    chinese = dict.fromkeys(("zh-CN", "zh-TW"), shortened(texts["zh"], 100)) if "zh" in texts else {}
    return {"description": shortened(texts.get("en", otherwise), 100), "description_localizations": chinese}


def _controls(message: Json) -> list[Json]:
    return [each for row in message.get("components", ()) for each in row.get("components", ())]


def _components(message: Outgoing) -> list[Json]:
    rows = [[_select(message.menu)]] if message.menu else []
    uses: Counter[str] = Counter()
    rows += [[_button(each, uses) for each in row] for row in _reflowed(message.buttons, 5 - len(rows))]
    return [{"type": _ROW, "components": row} for row in rows]


def _reflowed(rows: Sequence[Sequence[Button]], room: int) -> list[Sequence[Button]]:
    for layout in (rows, [[button for row in rows for button in row]]):
        fives = [row[start : start + 5] for row in layout for start in range(0, len(row), 5)]
        if len(fives) <= room:
            return fives
    raise Rejected(f"this message has room for {5 * room} buttons")


def _button(button: Button, uses: Counter[str]) -> Json:
    repeat = f"#{uses[button.id]}" if uses[button.id] else ""  # Ids must differ within a message.
    uses[button.id] += 1
    custom_id = WANTS_TEXT * button.wants_text + button.id + repeat
    return {"type": _BUTTON, "style": 2, "label": _label(button.label, 80), "custom_id": custom_id}


def _select(menu: Menu) -> Json:
    return {
        "type": _SELECT,
        "custom_id": f"{menu.id}#menu",
        "placeholder": shortened(menu.prompt, 150),
        "min_values": 0 if menu.many else 1,
        "max_values": len(menu.options) if menu.many else 1,
        "options": [
            {"label": _label(label, 100), "value": str(position), "default": position in menu.chosen}
            for position, label in enumerate(menu.options)
        ],
    }
