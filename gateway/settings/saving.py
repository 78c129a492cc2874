"""Changes `config.toml`, keeping its other settings and its comments."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from gateway.settings.sources import config_file, setting_named


def save_entry(setting: str, name: str, entry: Mapping[str, object]) -> None:
    """Sets one entry of a table, and keeps the others as they are written."""
    file = config_file()
    document = tomlkit.parse(file.read_text(encoding="utf-8-sig") if file.exists() else "")
    table: Any = next((value for key, value in document.items() if setting_named(key) == setting), {})
    table = json.loads(table) if isinstance(table, str) else table
    table[name] = entry
    save({setting: table})


def save(changes: Mapping[str, object]) -> None:
    """Writes changes to `config.toml`, where None removes a setting.

    The file is replaced whole or not at all, and only its owner can read it.
    """
    file = config_file().resolve()  # The file may be a link into a folder of dotfiles.
    before = file.read_text(encoding="utf-8-sig") if file.exists() else ""
    document = tomlkit.parse(before)
    written_as = {setting_named(key): key for key in document}
    for name, value in changes.items():
        if value is None:
            document.pop(written_as.get(name, name), None)
        else:
            document[written_as.get(name, name)] = value
    if document.as_string() == before:
        return
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, file.name)
        draft.touch(0o600)
        with draft.open("w", encoding="utf-8") as out:
            out.write(document.as_string())
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)
