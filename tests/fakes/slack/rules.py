"""Block Kit's documented limits, and how a client shows blocks."""

import re

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_PING = re.compile(r"<@U(\d+)[|>]|<!(here|channel|everyone|subteam)")
_STYLES = {"bold", "italic", "strike", "code"}


class Refusal(Exception):
    """`why` is set when the request is malformed, which is the bot's fault."""

    def __init__(self, code, why="", *, status=200, headers=None, **fields):
        self.code, self.why, self.status, self.headers, self.fields = code, why, status, headers, fields


def need(condition, why, code="invalid_blocks"):
    if not condition:
        raise Refusal(code, why)


def plain_text(node, limit):
    need(
        node["type"] == "plain_text" and 0 < len(node["text"]) <= limit, f"plain text of 1 to {limit}: {node}"
    )
    return node["text"]


def stored(blocks):
    """Checks the blocks, and returns them as Slack keeps them: with Markdown turned into other blocks."""
    need(sum(len(each["text"]) for each in blocks if each["type"] == "markdown") <= 12_000, "long Markdown")
    ids = [each["block_id"] for each in blocks if "block_id" in each]
    need(len(ids) == len(set(ids)) and all(len(each) <= 255 for each in ids), f"block ids {ids}")
    kept = []
    for block in blocks:
        need(block["type"] in _CHECKS, f"a block of type {block['type']}")
        kept += _CHECKS[block["type"]](block) or [block]
    need(len(kept) <= 50, f"{len(kept)} blocks")
    need(sum(each["type"] == "table" for each in kept) <= 1, "more than one table")
    need(len(shown(kept)) + sum(map(len, buttons(kept))) <= 13_200, "too much in all", "msg_blocks_too_long")
    return kept


def check_modal(view):
    need(view["type"] == "modal" and len(view["private_metadata"]) <= 3000, "a modal's type or metadata")
    plain_text(view["title"], 24)
    plain_text(view["submit"], 24)
    for block in view["blocks"]:
        need((block["type"], block["element"]["type"]) == ("input", "plain_text_input"), "an unknown input")
        plain_text(block["label"], 2000)


def _context(block):
    need(0 < len(block["elements"]) <= 10, "a context block's elements")
    for each in block["elements"]:
        plain_text(each, 3000)


def _actions(block):
    elements = block["elements"]
    need(0 < len(elements) == len({each["action_id"] for each in elements}) <= 25, "the actions of a block")
    for each in elements:
        need(each["type"] == "button" and 0 < len(each["value"]) <= 2000, f"the button {each}")
        plain_text(each["text"], 75)


def _rich_text(block):
    need(block["elements"], "empty rich text")
    for section in block["elements"]:
        kinds = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
        need(section["type"] in kinds and section["elements"], f"the section {section}")
        for each in section["elements"]:
            field = {"text": "text", "link": "url", "user": "user_id"}[each["type"]]
            need(each[field] and set(each.get("style", ())) <= _STYLES, f"the element {each}")


def _markdown(block):
    """A strict reader: it drops HTML, and cuts a table's rows to the header."""
    need(block["text"].strip(), "empty Markdown")
    blocks, table = [], None
    for token in _MARKDOWN.parse(block["text"]):
        if token.type == "table_open":
            blocks.append(table := {"type": "table", "rows": []})
        elif token.type == "table_close":
            need(len(table["rows"]) <= 100 and len(table["rows"][0]) <= 20, "a table's size")
            table = None
        elif token.type == "tr_open":
            table["rows"].append([])
        elif token.type in ("heading_open", "hr"):
            blocks.append({"type": "divider"})
        elif token.type in ("inline", "fence", "code_block"):
            text = (
                token.content.rstrip("\n")
                if token.children is None
                else "".join(map(_inline, token.children))
            )
            section = {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}
            if table:
                table["rows"][-1].append({"type": "rich_text", "elements": [section]})
            elif blocks and blocks[-1]["type"] == "rich_text":
                blocks[-1]["elements"].append(section)
            else:
                blocks.append({"type": "rich_text", "elements": [section]})
    return blocks or [{"type": "divider"}]


def _inline(token):
    return "\n" if token.type.endswith("break") else token.content * (token.type in ("text", "code_inline"))


_CHECKS = {"context": _context, "actions": _actions, "rich_text": _rich_text, "markdown": _markdown}


def shown(blocks):
    lines = []
    for block in blocks:
        if block["type"] == "context":
            lines += [each["text"] for each in block["elements"]]
        elif block["type"] == "table":
            lines += [" | ".join(shown([cell]) for cell in row) for row in block["rows"]]
        elif block["type"] == "rich_text":
            for section in block["elements"]:
                lines.append("".join(each.get("text") or f"@{each['user_id']}" for each in _filled(section)))
    return "\n".join(lines)


def _filled(section):
    return [each for each in section["elements"] if each.get("text") != ""]


def buttons(blocks):
    """Each label, with the action that a press reports."""
    return {
        each["text"]["text"]: each | {"block_id": block["block_id"]}
        for block in blocks
        if block["type"] == "actions"
        for each in block["elements"]
    }


def pings(text, blocks):
    markup = " ".join([text, *(each["text"] for each in blocks if each["type"] == "markdown")])
    sections = [section for each in blocks if each["type"] == "rich_text" for section in each["elements"]]
    users = [
        each["user_id"] for section in sections for each in section["elements"] if each["type"] == "user"
    ]
    need(all(re.fullmatch(r"U\d+", each) for each in users), f"the users {users}")
    return {int(user) if user else crowd for user, crowd in _PING.findall(markup)} | {
        int(u[1:]) for u in users
    }
