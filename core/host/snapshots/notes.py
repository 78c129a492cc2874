"""What a snapshot knows of a workspace that a git tree can't say. It is a file in that tree."""

import json
import os
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from functools import cache

from core.host.snapshots.store import EXECUTABLE, NOTES, FileVersion, Store


@dataclass(frozen=True, slots=True)
class Note:
    size: int = 0
    permissions: int = 0
    """With 0, they are those that a new file gets."""
    ignored: bool = False
    stamp: int = 0
    """If no copy was kept, this changes whenever the file does."""


NO_NOTE = Note()
UNSEEN = Note(ignored=True, stamp=1)
"""This folder has too many ignored files to look at."""


@dataclass(slots=True)
class Notes:
    files: dict[str, Note] = field(default_factory=dict)
    """Only what is ignored, large or has unusual permissions is here. A folder's name ends with a slash."""
    marks: dict[str, list[str]] = field(default_factory=dict)
    """These say how far each repository's HEAD had moved."""

    def encoded(self) -> bytes:
        files = {path: astuple(note) for path, note in self.files.items()}
        fields = {"files": files, "marks": self.marks}
        return json.dumps(fields, sort_keys=True).encode()

    def version(self, path: str, listed: FileVersion) -> FileVersion:
        note = self.files.get(path, NO_NOTE)
        return FileVersion(listed.mode, listed.blob, note.permissions, note.stamp)


def decoded(data: bytes) -> Notes:
    fields = json.loads(data)
    files = {path: Note(*values) for path, values in fields["files"].items()}
    return Notes(files, fields["marks"])


def notes_of(store: Store, trees: Iterable[str]) -> dict[str, Notes]:
    """Returns each snapshot's notes. One from before format 3 has none."""
    names = {tree: f"{tree}:{NOTES}" for tree in trees}
    found, parsed = store.contents(list(names.values())), cache(decoded)
    return {tree: parsed(found[name]) for tree, name in names.items() if name in found}


def usual_permissions(mode: str) -> int:
    return (0o777 if mode == EXECUTABLE else 0o666) & ~_umask()


@cache
def _umask() -> int:
    os.umask(found := os.umask(0o077))
    return found
