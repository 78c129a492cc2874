"""Shows the commands in the bot's own texts as they are typed on a platform whose client takes `/`."""

import re
from functools import cache

from gateway import texts


def in_markdown(markdown: str, prefix: str) -> str:
    """The bot's texts put commands in code spans. People's words are escaped or fenced, so they are safe."""
    if prefix == "/":
        return markdown
    fence, command = r"^(`{3,})[^`\n]*$.*?^\1$", rf"(?<![\\`])`/(?=(?:{_names()})[ `])"
    pattern = re.compile(f"{fence}|{command}", re.MULTILINE | re.DOTALL)
    return pattern.sub(lambda found: found[0] if found[1] else f"`{prefix}", markdown)


def in_plain(text: str, prefix: str) -> str:
    return re.sub(rf"(?<![\w/.~:])/(?=(?:{_names()})(?![\w/-]))", prefix, text, flags=re.ASCII)


@cache
def _names() -> str:
    keys = (key.partition(".") for key in texts.catalogue("en"))
    return "|".join(name for section, _, name in keys if section == "command")
