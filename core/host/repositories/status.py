"""What a checkout's files hold that its commit doesn't, including what `git status` would miss."""

from dataclasses import dataclass, field
from pathlib import Path

from core.host.errors import GitError
from core.host.repositories.filters import TRUSTED, by_filter
from core.host.repositories.flags import flags_of
from core.host.repositories.git import Git
from core.host.repositories.positions import Entries
from core.host.repositories.rules import HUSKY

_STATUS = ("--porcelain", "-z", "--no-renames", "-unormal", "--ignored=matching", "--ignore-submodules=dirty")
_COMPARE = r"""for file; do
git cat-file --filters ":0:$file" 2>/dev/null | cmp -s - "./$file" || printf '%s\0' "$file"
done"""


@dataclass(slots=True)
class Status:
    uncommitted: list[str] = field(default_factory=list)
    unstaged: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """No commit would hold these as they are: git overlooks them, or a filter strips them."""


def read_status(git: Git, place: Path, entries: Entries) -> Status:
    """Compares the files with the commit.

    A filter's program may be in the commands' sandbox and not in this one. Its files are then compared as
    they are, which can list too many but misses none.
    """
    names = git.filters()
    files = [name for name, entry in entries.items() if entry.startswith("100")]
    for running in dict.fromkeys((names, names.intersection(TRUSTED), frozenset[str]())):
        if running != names:
            git = git.without_filters(running)
        try:
            status = _read(git, place, entries)
            break
        except GitError:
            if not running:
                raise
    suspects = _under(git, files, names.difference(TRUSTED)) | _under(git, status.unstaged, names - running)
    suspects -= set(status.left_out)
    if listing := "".join(f"{name}\0" for name in sorted(suspects) if (place / name).is_file()):
        status.left_out += git.run(["xargs", "-0", "sh", "-c", _COMPARE, "sh"], listing).split("\0")[:-1]
    return status


def _read(git: Git, place: Path, entries: Entries) -> Status:
    status = Status()
    for line in git("status", *_STATUS).split("\0")[:-1]:
        if not line.startswith(f"!! {HUSKY}/"):  # Each new folder gets those stubs afresh.
            (status.ignored if line.startswith("!!") else status.uncommitted).append(line[3:])
        if line.startswith(" M"):
            status.unstaged.append(line[3:])
    status.left_out = _overlooked(git, place, entries)
    return status


def _overlooked(git: Git, place: Path, entries: Entries) -> list[str]:
    """Returns the changed files that git has been told to take for unchanged."""
    flagged = flags_of(git)
    files = [name for name in flagged if entries.get(name, "").startswith("100") and (place / name).is_file()]
    blobs = git("hash-object", "--", *files).split() if files else []
    return [name for name, blob in zip(files, blobs, strict=True) if not entries[name].endswith(blob)]


def _under(git: Git, paths: list[str], names: frozenset[str]) -> set[str]:
    return {path for each in by_filter(git, paths, names).values() for path in each} if names else set()
