"""Lists the repositories among a workspace's files, and keeps the operator's git out of doubtful ones."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from core.host.dependencies import ALWAYS_IGNORED, holds_dependencies
from core.host.errors import GitError, GitMissing
from core.host.git_layout import LEFT_OUT, GitCheckout, is_git_folder, read_small, real_path
from core.host.repositories.git import Git, confined_git, desk_git
from core.host.repositories.seats import Shelf

_MOST_ENTRIES = 20_000
_SETTING_ASIDE = """chmod u+w "${0%/*}"; mv -T --backup=numbered "$0" "$0.set-aside" || exit
[ -L "$0.set-aside" ] || echo '*' > "$0.set-aside/.gitignore" || :"""


def listed(shelf: Shelf, place: Path, desk: GitCheckout | None) -> list[Path]:
    """Returns the folders with a repository among those that `git add -A` would look at."""
    folders: set[str] = set()
    for path in _listing(shelf, place, desk, "--others"):
        _add_parents(folders, path)
    for line in _listing(shelf, place, desk, "--stage"):
        _add_parents(folders, line.partition("\t")[2] + "/" * line.startswith("160000"))
    tree = desk.tree if desk else place
    found = (tree / each for each in sorted(folders) if os.path.lexists(f"{tree}/{each}/.git"))
    return [each for each in found if place in each.parents and holds_repository(each)]


def ignored(shelf: Shelf, place: Path, desk: GitCheckout | None) -> list[Path]:
    """Returns the repositories in ignored folders."""
    names = _listing(shelf, place, desk, "--others", "--ignored", "--directory")
    folders = [(desk.tree if desk else place) / each for each in names if each.endswith("/")]
    found = {each for each in folders if each != place and holds_repository(each)}
    return [*found, *below(*(each for each in folders if each not in found))]


def below(*tops: Path) -> Iterator[Path]:
    """Yields the outermost repositories below these folders, the shallowest first, and then gives up."""
    folders = list(map(str, tops))
    entries = (entry for folder in folders for entry in _entries(folder))
    for entry in islice(entries, _MOST_ENTRIES):
        if entry.name != ".git" and entry.is_dir(follow_symlinks=False):
            if os.path.lexists(f"{entry.path}/.git") and holds_repository(Path(entry)):
                yield Path(entry)
            else:
                folders.append(entry.path)


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError):
        # A folder with two links holds no other, so its files needn't be read.
        if os.lstat(folder).st_nlink != 2 and not holds_dependencies(folder):
            with os.scandir(folder) as entries:
                yield from entries


def is_in_ignored_folder(shelf: Shelf, place: Path, desk: GitCheckout | None, folder: Path) -> bool:
    git = desk_git(desk) if desk else _with_no_repository(shelf, place)
    return folder.parent != place and git.succeeds("check-ignore", "-q", "--no-index", folder.parent)


def holds_repository(folder: Path) -> bool:
    marker = folder / ".git"
    is_begun = os.path.islink(marker) or os.path.isfile(marker) or os.path.lexists(marker / "HEAD")
    return is_begun and real_path(folder) == folder


def is_folder(marker: Path) -> bool:
    return os.path.isdir(marker) and not os.path.islink(marker)


def exclude(desk: GitCheckout, shelf: Shelf, folders: Collection[Path]) -> None:
    """Has the operator's git ignore these folders, in place of those that the workspace named before."""
    file, heading = desk.common_folder / "info/exclude", LEFT_OUT + shelf.folder.name.encode()
    if (old := read_small(file)) is None and file.exists():
        return
    new = re.sub(re.escape(heading) + rb"\n.*\n", b"", old := old or b"")
    for name in (str(each.relative_to(desk.tree)) for each in sorted(folders)):
        pattern = re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[]", r"\\\g<0>", name))
        new += b"\n" * (new[-1:] not in b"\n") + b"%b\n/%b/\n" % (heading, os.fsencode(pattern))
    if new != old:
        file.parent.mkdir(exist_ok=True)
        (draft := real_path(file).with_name("exclude.new")).write_bytes(new)
        draft.replace(real_path(file))


def tracked(desk: GitCheckout, folder: Path, ending: str = "") -> bool:
    """Whether the index has the folder as a gitlink or has files in it. The ending `/` asks for files."""
    name = f"{folder.relative_to(desk.tree)}{ending}"
    return desk_git(desk)("ls-files", "-z", "--", f":(literal){name}").startswith(name)


def set_aside(marker: Path, root: Path) -> bool:
    """Renames what makes a folder a repository. It is done in a sandbox, since a job could swap in a link."""
    with suppress(GitError):
        confined_git(["--bind", root, root], {}).run(["sh", "-c", _SETTING_ASIDE, marker])
        return True
    return False


def _add_parents(folders: set[str], path: str) -> None:
    while (path := path.rpartition("/")[0]) and path not in folders:
        folders.add(path)


def _listing(shelf: Shelf, place: Path, desk: GitCheckout | None, *options: str) -> list[str]:
    try:
        git = desk_git(desk) if desk else _with_no_repository(shelf, place)
    except GitMissing:
        return []
    rules = [] if desk else [f"--exclude={name}/" for name in ALWAYS_IGNORED]
    within = [f":(literal){place.relative_to(desk.tree)}"] if desk and desk.tree != place else []
    return git("ls-files", "-z", "--exclude-standard", *rules, *options, "--", *within).split("\0")[:-1]


def _with_no_repository(shelf: Shelf, place: Path) -> Git:
    if not is_git_folder(empty := shelf.folder / "empty"):
        for name in ("objects", "refs"):
            (empty / name).mkdir(parents=True, exist_ok=True)
        (empty / "HEAD").write_text("ref: refs/heads/main\n")
    return desk_git(GitCheckout(place, empty, empty))
