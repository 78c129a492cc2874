"""Discord's documented limits, its refusals, and what it makes of a message's content."""

import re

PERMISSIONS = {
    "view_channel": 1 << 10,
    "send_messages": 1 << 11,
    "attach_files": 1 << 15,
    "read_message_history": 1 << 16,
    "create_public_threads": 1 << 35,
    "send_messages_in_threads": 1 << 38,
}
EPHEMERAL = 1 << 6


class Refusal(Exception):
    def __init__(self, status, code=0, message="Refused", **extra):
        self.status, self.body = status, {"code": code, "message": message, **extra}


class Malformed(Refusal):
    """A request that no correct bot makes."""

    def __init__(self, message, code=50035):
        super().__init__(400, code, f"Invalid Form Body: {message}")


def rate_limited(seconds, *, overall=False):
    return Refusal(429, message="You are being rate limited.", retry_after=seconds, **{"global": overall})


def demand(holds, rule):
    if not holds:
        raise Malformed(rule)


def sized(text, name, most, least=1):
    demand(isinstance(text, str), f"{name} must be a string")
    demand(least <= len(text.strip()), f"{name} must not be blank")
    demand(len(text.encode("utf-16-le")) // 2 <= most, f"{name} must be {most} or fewer in length")


def check_message(body, has_file):
    sized(body.get("content", ""), "content", 2000, least=0)
    sized(body.get("nonce", ""), "nonce", 25, least=0)
    if not body.get("content", "").strip() and not has_file:
        raise Malformed("cannot send an empty message", 50006)
    rows = body.get("components", [])
    demand(len(rows) <= 5, "at most 5 rows")
    for row in rows:
        kinds = [each["type"] for each in row["components"]]
        demand(row["type"] == 1 and (kinds == [3] or kinds in [[2] * n for n in range(1, 6)]), "a wrong row")
    for control in controls(body):
        sized(control["custom_id"], "custom_id", 100)
        if control["type"] == 2:
            sized(control["label"], "label", 80)
            demand(control["style"] in (1, 2, 3, 4), "a wrong button style")
        else:
            _check_select(control)
    ids = [control["custom_id"] for control in controls(body)]
    demand(len(set(ids)) == len(ids), "custom ids must differ")


def controls(body):
    return [each for row in body.get("components", []) for each in row["components"]]


def _check_select(select):
    options = select["options"]
    demand(1 <= len(options) <= 25, "1 to 25 options")
    demand(0 <= select["min_values"] <= select["max_values"] <= len(options), "wrong bounds")
    demand(sum(each.get("default", False) for each in options) <= select["max_values"], "too many defaults")
    sized(select.get("placeholder", ""), "placeholder", 150, least=0)
    for option in options:
        sized(option["label"], "option label", 100)
        sized(option["value"], "option value", 100)


def check_modal(modal):
    sized(modal["custom_id"], "custom_id", 100)
    sized(modal["title"], "title", 45)
    demand(1 <= len(modal["components"]) <= 5, "1 to 5 fields")
    for field in modal["components"]:
        demand(field["type"] == 18 and field["component"]["type"] == 4, "a field is a label on a text input")
        sized(field["label"], "label", 45)


def check_commands(commands):
    demand(len({each["name"] for each in commands}) == len(commands) <= 100, "at most 100 distinct commands")
    for named in [*commands, *(option for each in commands for option in each.get("options", []))]:
        name = named["name"]
        demand(re.fullmatch(r"[\w-]{1,32}", name) and name == name.lower(), f"a wrong name: {name}")
        translations = named.get("description_localizations") or {}
        demand(set(translations) <= {"zh-CN", "zh-TW", "en-US", "en-GB"}, "an unknown locale")
        for description in (named["description"], *translations.values()):
            sized(description, "description", 100)
        demand(len(named.get("choices", [])) <= 25, "at most 25 choices")
        for choice in named.get("choices", []):
            sized(choice["name"], "choice", 100)


def pings(body, replied_to):
    """People as numbers, `"everyone"` and `"role:1"`. Escapes are not relied on to prevent any."""
    allowed = body.get("allowed_mentions", {"parse": ["users", "roles", "everyone"], "replied_user": True})
    parse, content = allowed.get("parse", []), body.get("content", "")
    found = {replied_to} if replied_to and allowed.get("replied_user") else set()
    if "everyone" in parse and re.search("@(everyone|here)", content):
        found.add("everyone")
    for sign, number in re.findall(r"<@([!&]?)(\d+)>", content):
        kind = "roles" if sign == "&" else "users"
        if kind in parse or number in map(str, allowed.get(kind, [])):
            found.add(f"role:{number}" if sign == "&" else int(number))
    return found


_MARKUP = re.compile(
    r"""
      \\(?P<escaped>[^\w\s]|_)
    | ```[^\n`]*\n(?P<block>(?s:.*?))\n```
    | ``\ ?(?P<wide>.+?)\ ?`` | `(?P<code>[^`]+)`
    | \[(?P<label>(?:\[\d+\]|[^\[\]])+)\]\(<[^\s>]+>\)
    | <(?P<url>https?://[^\s>]+)>
    | ^(?:-\#|\#{1,3}|>)\ | \*+ | ~~
    """,
    re.VERBOSE | re.MULTILINE,
)


def displayed(content):
    """Roughly the characters that a client shows."""

    def shown(match):
        text = match[match.lastgroup] if match.lastgroup else ""
        return displayed(text) if match.lastgroup == "label" else text

    return _MARKUP.sub(shown, content).replace("\u200b", "")
