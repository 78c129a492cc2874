"""The tables of docs/settings.md. To write them anew: python -m tests.gateway.settings.reference"""

import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from gateway.settings import Settings
from gateway.settings.loading import ENTRIES
from gateway.settings.sections.machines import KubernetesEntry

PAGE = Path(__file__).parents[3] / "docs" / "settings.md"

# Each section runs from this setting to the next section's.
_SECTIONS = {
    "telegram_token": "Platforms",
    "owners": "People and caps",
    "model_url": "Models",
    "persona": "The agent",
    "searxng_url": "Search and speech",
    "question_wait": "Questions, side chats and research",
    "max_message_chars": "Limits",
    "data_dir": "Operating",
}
_HEAD = "| Name | Default | Meaning |\n|---|---|---|"
_MARK = "<!-- Generated from here on: python -m tests.gateway.settings.reference -->\n"


def _row(name, field):
    if field.is_required():
        default = "required"
    elif field.default_factory or field.default in (None, [], {}):
        default = ""
    else:
        default = "`" + re.sub(r'["\[\]]', "", json.dumps(field.default)) + "`"
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    listed = ": " + ", ".join(f"`{choice}`" for choice in choices) if choices else ""
    return f"| `{name}` | {default} | {field.description}{listed} |"


def page():
    lines = []
    for name, field in Settings.model_fields.items():
        if name in _SECTIONS:
            lines += ["", f"## {_SECTIONS[name]}", "", _HEAD]
        lines.append(_row(name, field))
    tables = {f"{table}.NAME": entry for table, entry in ENTRIES.items()}
    for table, entry in (tables | {"machines.NAME.kubernetes": KubernetesEntry}).items():
        lines += ["", f"## `[{table}]`", "", _HEAD]
        lines += [_row(field.alias or name, field) for name, field in entry.model_fields.items()]
    return PAGE.read_text(encoding="utf-8").partition(_MARK)[0] + _MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
