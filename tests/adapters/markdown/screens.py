"""What people see of a formatted text on each platform, read back without the code under test."""

import re
from dataclasses import dataclass, field

from adapters.contract import LABEL_LIMIT
from adapters.discord import format as discord_format
from adapters.telegram import format as telegram_format
from tests.fakes.telegram.rules import check_text, pings_of, units


@dataclass
class Screen:
    """One message."""

    text: str = ""
    spans: list = field(default_factory=list)
    """(kind, text, language or URL)"""

    def of(self, kind):
        return [text for found, text, _ in self.spans if found == kind]


def telegram(markdown):
    """Fails unless each part is valid alone, even under the longest label, and pings nobody."""
    screens = []
    for part in telegram_format.split(markdown):
        text, entities = telegram_format.unpack(part, "x" * LABEL_LIMIT)
        check_text(text, entities)
        assert len(entities) < 100
        assert not pings_of(text, entities)
        text, entities = telegram_format.unpack(part)
        assert text == text.rstrip()
        screens.append(Screen(text, [_span(text, entity) for entity in entities]))
    return screens


def _span(text, entity):
    covered = text.encode("utf-16-le")[2 * entity["offset"] :][: 2 * entity["length"]]
    return entity["type"], covered.decode("utf-16-le"), entity.get("language") or entity.get("url", "")


def discord(markdown):
    """Fails unless each part fits under the longest label and holds no markup that wasn't meant."""
    screens = []
    for part in discord_format.split(markdown):
        assert units(discord_format.content(part, "*" * LABEL_LIMIT)) <= 2000
        screens.append(read_discord(discord_format.content(part)))
    return screens


# Discord's clients try rules at each position in turn, and show the character if none matches.
_DISCORD = {
    "blockquote": r"^(?P<in>> .*(?:\n> .*)*)",
    "heading": r"^ *#{1,3} +(?P<in>.+)",
    "small": r"^-# +(?P<in>.+)",
    "pre": r"```(?:(?P<detail>[\w+#.-]+)\n)?\n*(?P<in>[^\n](?s:.)*?)\n*```",
    "escape": r"\\(?P<in>[^0-9A-Za-z\s])",
    "code": r"(?P<ticks>`+)(?: (?= *`))?(?P<in>(?s:.)*?[^`])(?P=ticks)(?!`)",
    "text_link": r"\[(?P<in>(?:\[\d+\]|[^\[\]])+)\]\(<(?P<detail>[^\s>]+)>\)",
    "url": r"<(?P<in>[^: >]+:/[^ >]+)>",
    "bold": r"\*\*(?P<in>(?:\\(?s:.)|[^\\])+?)\*\*(?!\*)",
    "italic": r"\*(?=\S)(?P<in>(?:\*\*|\\(?s:.)|\s+(?:\\(?s:.)|[^\s*\\]|\*\*)|[^\s*\\])+?)\*(?!\*)",
    "strikethrough": r"~~(?P<in>(?s:.)+?)~~(?!_)",
    "unmeant": r"@everyone|@here|<[@#][!&]?\d+>|<t:\d+|\|\||:[a-z]\w*:|https?://\S|_|^ *[-*] |^>>> ",
}
_RULES = {kind: re.compile(rule, re.MULTILINE) for kind, rule in _DISCORD.items()}
_BLOCKS = ("blockquote", "heading", "small")


def read_discord(content):
    spans = []
    text = _read(content, spans, ())
    return Screen(text, spans)


def _read(source, spans, within):
    shown, position = [], 0
    while position < len(source):
        kind, found = _rule_at(source, position, within)
        if not found:
            shown.append(source[position].replace("\u200b", ""))
            position += 1
            continue
        assert kind != "unmeant", f"{found[0]!r} is markup in {source!r}"
        inner = found["in"]
        if kind == "blockquote":
            inner = re.sub("(?m)^> ", "", inner)
        elif kind == "code":
            inner = re.sub(r"(` *) \Z", r"\1", inner)
        verbatim = kind in ("pre", "code", "escape", "url")
        shown.append(inner.replace("\u200b", "") if verbatim else _read(inner, spans, (*within, kind)))
        spans.append((kind, shown[-1], found.groupdict().get("detail") or ""))
        position = found.end()
    return "".join(shown)


def _rule_at(source, position, within):
    for kind, rule in _RULES.items():
        if kind in _BLOCKS and (kind in within or set(within) - {"blockquote"}):
            continue
        if found := rule.match(source, position):
            italic = _RULES["italic"].match(source, position) if kind == "bold" else None
            return ("italic", italic) if italic and italic.end() >= found.end() else (kind, found)
    return None, None
