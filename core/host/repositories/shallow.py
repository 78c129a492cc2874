"""Keeps track of where a shallow history ends, since a fetch on either side can move that."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from core.host.git_layout import read_small
from core.host.repositories.git import Git

_COMMIT = re.compile(r"^[0-9a-f]{40,64}$", re.MULTILINE)
_PARENT = re.compile(r"^parent (\w+)$", re.MULTILINE)


def ends(git_folder: Path) -> set[str]:
    """Returns the commits whose parents a repository does without."""
    text = None if (file := git_folder / "shallow").is_symlink() else read_small(file)
    return set(_COMMIT.findall((text or b"").decode("latin-1")))


def write(git_folder: Path, commits: Collection[str]) -> None:
    if commits:
        (draft := git_folder / "shallow.new").write_text(_lines(commits))
        draft.replace(git_folder / "shallow")
    else:
        (git_folder / "shallow").unlink(missing_ok=True)


def cut_off(git: Git, commits: Collection[str]) -> set[str]:
    """Returns those of the commits that a repository has, but not with all their parents."""
    if not commits:
        return set()
    found = re.split(r"(?m)^(\w+) commit \d+\n", git("cat-file", "--batch", stdin=_lines(commits)))
    headers = zip(found[1::2], (each.partition("\n\n")[0] for each in found[2::2]), strict=True)
    parents = {commit: _PARENT.findall(header) for commit, header in headers if commit in commits}
    asked = _lines({parent for each in parents.values() for parent in each})
    missing = set(re.findall(r"(?m)^(\w+) missing$", git("cat-file", "--batch-check", stdin=asked)))
    return {commit for commit, each in parents.items() if missing.intersection(each)}


@contextmanager
def ending_at(git: Git, commits: Collection[str]) -> Iterator[Git]:
    """Yields a git that takes these for the ends of its history. It must not be confined."""
    with NamedTemporaryFile("w") as file:
        print(_lines(commits), end="", file=file, flush=True)
        yield replace(git, variables={**git.variables, "GIT_SHALLOW_FILE": file.name})


def _lines(commits: Collection[str]) -> str:
    return "".join(f"{each}\n" for each in sorted(commits))
