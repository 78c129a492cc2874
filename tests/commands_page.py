"""The table of docs/commands.md. To bring it up to date: python -m tests.commands_page

A new command's row says what its English text says. A row that says more keeps its words.
"""

import re
from pathlib import Path

from gateway import texts
from tests.declared import COMMANDS

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
_ROW = r"\| `/([a-z-]+)[^`]*` \| (.+) \|\n"
_WHO = {
    (True, True): ". Owners, in private",
    (True, False): ". Owners",
    (False, True): ". Private chats only",
}


def _row(command, words):
    argument = "\\|".join(command.choices) or command.argument
    shown = f" <{argument}>" if command.required else f" [{argument}]" if argument else ""
    who = _WHO.get((command.owners_only, command.private_only), "")
    return f"| `/{command.name}{shown}` | {words or texts.plain('en', f'command.{command.name}') + who} |\n"


def page():
    old = PAGE.read_text("utf-8")
    table = re.search(f"(?m)^(?:{_ROW})+", old)
    written = dict(re.findall(_ROW, table[0]))
    names = [name for name in dict.fromkeys([*written, *COMMANDS]) if name in COMMANDS]
    return old.replace(table[0], "".join(_row(COMMANDS[name], written.get(name)) for name in names))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
