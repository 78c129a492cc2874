"""Puts a preset's files in an outside agent's own home."""

from core.host.operations import Here, operation
from core.host.policy import HOME


@operation()
def write(here: Here, files: dict[str, str]) -> None:
    for name, text in files.items():
        if not (file := here.mounted(HOME) / name).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
