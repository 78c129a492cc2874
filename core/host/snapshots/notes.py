"""What a snapshot knows of a workspace that a git tree can't say. It is a file in that tree."""

import json
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import cache
from pathlib import Path

from core.host.snapshots.store import EXECUTABLE, NOTES, PLAIN, FileVersion, Store

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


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
"""This folder has too many ignored files to look at in every step."""


@dataclass(slots=True)
class Notes:
    files: dict[str, Note] = field(default_factory=dict)
    """Only what is ignored, large or has unusual permissions is here. A folder's name ends with a slash."""
    marks: dict[str, list[str]] = field(default_factory=dict)
    """These say how far each repository's HEAD had moved."""
    bulky: str = EMPTY_TREE
    """This tree has the files of the unseen folders, as they were when last looked at."""
    folders: dict[str, bool] = field(default_factory=dict)
    """This says of each unseen folder whether that tree has it."""

    def encoded(self) -> bytes:
        files = {path: astuple(note) for path, note in self.files.items()}
        fields = {"files": files, "marks": self.marks, "bulky": self.bulky, "folders": self.folders}
        return json.dumps(fields, sort_keys=True).encode()

    def version(self, path: str, listed: FileVersion) -> FileVersion:
        note = self.files.get(path, NO_NOTE)
        return FileVersion(listed.mode, listed.blob, note.permissions, note.stamp)

    def misses(self, path: str) -> bool:
        """Whether a file would lie in an unseen folder of which no copy was kept."""
        folders = (path[: end + 1] for end in range(len(path)) if path[end] == "/") if "/" in path else [""]
        return any(self.files.get(each) == UNSEEN and not self.folders.get(each) for each in folders)

    def note_folders(self, workspace: Path, paths: Sequence[str]) -> None:
        """Notes the permissions of the folders above these files."""
        direct = {os.path.dirname(path) for path in paths}
        for folder in {str(each) for name in direct for each in (Path(name), *Path(name).parents)} - {"."}:
            self.files.pop(f"{folder}/", None)
            with suppress(OSError):
                status = os.lstat(workspace / folder)
                if stat.S_ISDIR(status.st_mode) and (permissions := unusual_permissions(status)):
                    self.files[f"{folder}/"] = Note(permissions=permissions)


def decoded(data: bytes) -> Notes:
    fields = json.loads(data)
    files = {path: Note(*values) for path, values in fields["files"].items()}
    return Notes(files, fields["marks"], fields.get("bulky", EMPTY_TREE), fields.get("folders", {}))


def notes_of(store: Store, trees: Iterable[str]) -> dict[str, Notes]:
    """Returns each snapshot's notes. One from before format 3 has none."""
    names = {tree: f"{tree}:{NOTES}" for tree in trees}
    found, parsed = store.contents(list(names.values())), cache(decoded)
    return {tree: parsed(found[name]) for tree, name in names.items() if name in found}


def usual_permissions(mode: str) -> int:
    return (0o777 if mode == EXECUTABLE else 0o666) & ~_umask()


def unusual_permissions(status: os.stat_result) -> int:
    usual = usual_permissions(EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN)
    return 0 if stat.S_ISLNK(status.st_mode) or status.st_mode & 0o777 == usual else status.st_mode & 0o777


@cache
def _umask() -> int:
    os.umask(found := os.umask(0o077))
    return found
