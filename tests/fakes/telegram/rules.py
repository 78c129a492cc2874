"""What the Bot API refuses, in its own words."""

import io
import re

_USERNAME = re.compile(r"(?<!\w)@[A-Za-z0-9_]{4,32}(?!\w)")
_VERBATIM = {"code", "pre"}
_STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler"}
_QUOTES = {"blockquote", "expandable_blockquote"}
_KINDS = _VERBATIM | _STYLES | _QUOTES | {"text_link", "text_mention", "url", "mention", "bot_command"}


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status, self.description, self.parameters = status, description, parameters


class Malformed(Refusal):
    """A refusal that a correct bot never meets."""

    def __init__(self, description):
        super().__init__(400, f"Bad Request: {description}")


def bad_request(description, **parameters):
    return Refusal(400, f"Bad Request: {description}", **parameters)


def too_many_requests(seconds):
    return Refusal(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def check_text(text, entities, *, limit=4096, may_be_empty=False):
    if not text.strip() and not may_be_empty:
        raise Malformed("text must be non-empty")
    if units(text) > limit:
        raise Malformed("message is too long" if limit == 4096 else "message caption is too long")
    if len(entities) > 100:
        raise Malformed("ENTITIES_TOO_LONG")
    encoded = text.encode("utf-16-le")
    enclosing = []
    for entity in sorted(entities, key=lambda e: (e["offset"], -e["length"], e["type"] in _VERBATIM)):
        _check_entity(entity, encoded)
        while enclosing and _end(enclosing[-1]) <= entity["offset"]:
            enclosing.pop()
        if entity["type"] in _STYLES:  # Telegram cuts these to fit
            continue
        for outer in enclosing:
            if _end(entity) > _end(outer) or {entity["type"], outer["type"]} <= _QUOTES:
                raise Malformed(f"can't parse entities: {entity} overlaps {outer}")
        enclosing.append(entity)


def _end(entity):
    return entity["offset"] + entity["length"]


def _check_entity(entity, encoded):
    if entity["type"] not in _KINDS:
        raise Malformed("can't parse MessageEntity: Unsupported type specified")
    if entity["offset"] < 0 or entity["length"] <= 0 or _end(entity) * 2 > len(encoded):
        raise Malformed(f"can't parse entities: {entity} lies outside the text")
    for edge in (entity["offset"] * 2, _end(entity) * 2):
        if edge < len(encoded) and 0xDC <= encoded[edge + 1] <= 0xDF:
            raise Malformed("can't parse entities: entity ends in a middle of a UTF-16 symbol")
    if entity["type"] == "text_link" and not re.match(r"(?i)(https?|tg|ton)://\S+$", entity.get("url", "")):
        raise Malformed(f"entity URL '{entity.get('url')}' is invalid: Wrong HTTP URL")
    if entity["type"] == "text_mention" and entity.get("user", {}).get("id", 0) <= 0:
        raise Malformed("can't parse MessageEntity: Can't find field \"user\"")


def photo_size(content):
    from PIL import Image

    if len(content) > 10 * 2**20:
        raise Malformed("file is too big for a photo")
    try:
        width, height = Image.open(io.BytesIO(content)).size
    except OSError:
        raise bad_request("IMAGE_PROCESS_FAILED") from None
    if width + height > 10_000 or max(width, height) > 20 * min(width, height):
        raise bad_request("PHOTO_INVALID_DIMENSIONS")
    return width, height


def buttons_of(markup):
    rows = markup.get("inline_keyboard", [])
    buttons = [button for row in rows for button in row]
    if len(buttons) > 100 or any(len(row) > 8 for row in rows):
        raise Malformed("reply markup is too long")
    for button in buttons:
        if not button.get("text", "").strip():
            raise Malformed('can\'t parse inline keyboard button: Field "text" must be non-empty')
        if not 1 <= len(button.get("callback_data", "").encode()) <= 64:
            raise Malformed("BUTTON_DATA_INVALID")
    return {button["text"]: button["callback_data"] for button in buttons}


def check_commands(commands):
    if len(commands) > 100:
        raise Malformed("BOT_COMMANDS_TOO_MUCH")
    for command in commands:
        if not re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]):
            raise Malformed("BOT_COMMAND_INVALID")
        if not 1 <= len(command["description"]) <= 256:
            raise Malformed("BOT_COMMAND_DESCRIPTION_INVALID")


def mentions_in(text, entities=()):
    """The mention entities that Telegram finds by itself: any `@name` outside code and links."""
    taken = [e for e in entities if e["type"] in _VERBATIM | {"text_link", "text_mention"}]
    found = []
    for match in _USERNAME.finditer(text):
        start = units(text[: match.start()])
        if not any(e["offset"] < start + len(match[0]) and start < _end(e) for e in taken):
            found.append(({"type": "mention", "offset": start, "length": len(match[0])}, match[0]))
    return found


def pings_of(text, entities):
    """People's numbers, and `@names`."""
    named = {e["user"]["id"] for e in entities if e["type"] == "text_mention"}
    linked = {e["url"] for e in entities if e.get("url", "").startswith("tg://user")}
    return named | linked | {name for _, name in mentions_in(text, entities)}
