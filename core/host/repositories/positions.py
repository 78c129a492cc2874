"""Where a repository stands: its refs, its HEAD, what is staged, and what has stopped half-way."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core.host.errors import GitError
from core.host.repositories.git import Git

BRANCHES, TAGS = "refs/heads/", "refs/tags/"
GITLINK, UNMERGED = "160000 ", "unmerged"
STOPPED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
PROGRESS = (*STOPPED, "sequencer", "REBASE_HEAD", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE", "MERGE_AUTOSTASH")
"""These are all the files in which git keeps something that has stopped half-way."""

Entries = dict[str, str]
"""Each path has its mode and object, or is `UNMERGED`."""

_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_REF = re.compile(rf"({_ID}) (refs/(?:heads|tags|remotes)/[^\s\0]+)")
_HEAD = re.compile(rf"{_ID}|refs/heads/[^\s\0]+")
_ENTRY = re.compile(rf":\d+ (\d{{6}}) {_ID} ({_ID}) ([AU])\0([^\0]+)\0")
_READ = f"""
for name in {" ".join(STOPPED)} ''; do [ -e "$GIT_DIR/$name" ] && break; done; echo "$name"
git symbolic-ref -q HEAD || git rev-parse --verify HEAD
git for-each-ref --format='%(if)%(symref)%(then)%(else)%(objectname) %(refname)%(end)'
printf '\\0'
git diff-index --cached --ita-invisible-in-index --ignore-submodules=none --raw -z \\
    "$(git hash-object -t tree /dev/null)"
"""
_WATCHED = (
    "HEAD",
    "index",
    "packed-refs",
    "config",
    "reftable",
    "info/exclude",
    "hooks",
    "shallow",
    *STOPPED,
)
_MOST_FOLDERS = 2000


@dataclass(slots=True)
class Position:
    head: str = ""
    """This is a branch's full name, or a commit."""
    refs: dict[str, str] = field(default_factory=dict)
    stopped: str = ""
    entries: Entries = field(default_factory=dict)

    @property
    def commit(self) -> str:
        return self.refs.get(self.head, "") if self.head.startswith(BRANCHES) else self.head

    @property
    def busy(self) -> bool:
        return bool(self.stopped) or UNMERGED in self.entries.values()


def read_position(git: Git) -> Position:
    """Reads a repository's HEAD, refs and index.

    The output may be a command's own work, so only what has the right form is taken.
    """
    refs, _, staged = git.script(_READ).partition("\0")
    stopped, head, *lines = (*refs.split("\n"), "")
    if not _HEAD.fullmatch(head):
        raise GitError("HEAD names no branch or commit.")
    return Position(
        head,
        {found[2]: found[1] for line in lines if (found := _REF.fullmatch(line))},
        STOPPED.get(stopped, ""),
        _entries(staged),
    )


def entries_of(git: Git, commit: str) -> Entries:
    empty = git("hash-object", "-t", "tree", os.devnull)
    return _entries(git("diff-tree", "-r", "-z", "--ignore-submodules=none", empty, commit)) if commit else {}


def _entries(raw: str) -> Entries:
    found = _ENTRY.findall(raw)
    return {path: UNMERGED if kind == "U" else f"{mode} {name}" for mode, name, kind, path in found}


def changes(old: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    """Returns the entries that differ, with an empty value for each that is gone."""
    return {key: new.get(key, "") for key, _ in sorted(old.items() ^ new.items())}


def stamp_of(*folders: Path) -> str:
    """Returns a digest that differs once git has changed what is carried.

    Git replaces files, and so marks folders.
    """
    marks = []
    for folder in dict.fromkeys(folders):
        paths = [f"{folder}/{name}" for name in _WATCHED]
        walk = zip(range(_MOST_FOLDERS), os.walk(folder / "refs"), strict=False)
        for path in (*paths, *(each for _, (each, _, _) in walk)):
            with suppress(OSError):
                status = os.lstat(path)
                marks.append((path, status.st_ino, status.st_ctime_ns, status.st_size))
    return hashlib.sha256(ascii(marks).encode()).hexdigest()
