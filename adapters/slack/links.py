"""Keeps live links out of edits, captions and ephemeral messages.

Slack has no switch for their previews, and might fetch an address with whatever the model has put in it.
"""

from collections.abc import Callable

from adapters.slack import format
from adapters.slack.api import Json


def without_links(content: Json, is_ours: Callable[[str], bool]) -> Json:
    """Returns a message's content with each address as code, unless Sidegate itself made it."""
    blocks = []
    for block in content["blocks"]:
        rich = format.as_rich_text(block)
        blocks.append(block if (dead := _dead(rich, is_ours)) == [rich] else dead[0])
    return content | {"blocks": blocks, "text": content["text"].replace("://", ":/\u200b/")}


def _dead(node: Json, is_ours: Callable[[str], bool]) -> list[Json]:
    if node["type"] == "link" and not is_ours(address := node["url"]):
        code = {"type": "text", "text": address, "style": {"code": True}}
        return [code] if node["text"] == address else [{"type": "text", "text": f"{node['text']} "}, code]
    if "elements" in node:
        return [node | {"elements": [new for each in node["elements"] for new in _dead(each, is_ours)]}]
    return [node]
