"""Lays a message out in Block Kit. What a press needs to know is in the blocks, and outlives restarts."""

import html
import json

from adapters.contract import Button, Outgoing
from adapters.shortening import shortened
from adapters.slack import format
from adapters.slack.api import Json
from adapters.slack.links import without_links

LABEL = "label"
THREAD_TITLE = "thread-title"
"""This block marks a message that the bot posted for a thread to hang from."""
_WANTS_TEXT = "text"
_BUTTONS_A_BLOCK = 5
"""Slack takes 25, but its clients fold away all but the first few."""
_BLANK = "\u200b"
NO_PREVIEWS: Json = {"unfurl_links": False, "unfurl_media": False}
"""Slack would fetch each address in a message, with whatever the model has put in it."""


def content(message: Outgoing, thread: str) -> Json:
    """Returns the arguments that posting and updating share. `thread` is that of the message's place."""
    blocks, words = format.unpacked(message.body)
    label = " ".join(message.label.split())
    text = html.escape(": ".join(filter(None, (label, words))), quote=False)
    if message.mention:
        blocks.insert(0, _line({"type": "user", "user_id": message.mention.id}))
        text = f"<@{message.mention.id}> {text}"
    if label:
        blocks.insert(0, {"type": "context", "block_id": LABEL, "elements": [_plain(label)]})
    buttons = [_button(each, at) for at, each in enumerate(each for row in message.buttons for each in row)]
    for start in range(0, len(buttons), _BUTTONS_A_BLOCK):
        elements = buttons[start : start + _BUTTONS_A_BLOCK]
        blocks.append({"type": "actions", "block_id": f"{start}/{thread}", "elements": elements})
    return {"blocks": blocks, "text": text or _BLANK, "parse": "none"}


def inert_content(message: Outgoing, thread: str, team_url: str) -> Json:
    """Returns the content for a method that has no `NO_PREVIEWS`. Links to the team's own messages stay."""

    def is_ours(address: str) -> bool:
        return address in message.own_links or bool(team_url and address.startswith(f"{team_url}archives/"))

    return without_links(content(message, thread), is_ours)


def thread_title(title: str) -> Json:
    title = shortened(title, 150)
    block = _line({"type": "text", "text": title, "style": {"bold": True}}) | {"block_id": THREAD_TITLE}
    return {"blocks": [block], "text": html.escape(title, quote=False), "parse": "none"}


def modal(action: Json, press: Json) -> Json:
    """Asks for the text that a button wants. The submission brings `press` back."""
    label = action["text"]["text"]
    field = {"type": "plain_text_input", "action_id": "text", "multiline": True, "focus_on_load": True}
    return {
        "type": "modal",
        "title": _plain(shortened(label, 24)),
        "submit": _plain("OK"),
        "private_metadata": json.dumps(press),
        "blocks": [{"type": "input", "block_id": "text", "label": _plain(label), "element": field}],
    }


def submission(view: Json) -> tuple[Json, str]:
    """Returns the press that opened a modal, and what was typed into it."""
    return json.loads(view["private_metadata"]), view["state"]["values"]["text"]["text"]["value"] or ""


def wants_text(action: Json) -> bool:
    return str(action["action_id"]).endswith(_WANTS_TEXT)


def thread_of(action: Json) -> str:
    return str(action["block_id"]).partition("/")[2]


def _button(button: Button, position: int) -> Json:
    return {
        "type": "button",
        "text": _plain(shortened(button.label, 75, ending=25)),  # Long options often differ only at the end.
        "action_id": f"{position}{_WANTS_TEXT * button.wants_text}",
        "value": button.id,
    }


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _line(element: Json) -> Json:
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [element]}]}
