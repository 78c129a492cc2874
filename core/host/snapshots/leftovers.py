"""Keeps the files of a closing task that no commit holds, and puts them back."""

import filecmp
import os
import shutil
import stat
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from core.host.dependencies import holds_dependencies
from core.host.errors import require_room
from core.host.git_layout import real_path
from core.host.operations import Here, operation
from core.host.snapshots.store import DRAFT

KEPT = Path("/sandbox/leftovers")
IGNORED, DISCARDED = "ignored", "discarded"
_ASIDE, _RULES = Path(".kept"), ".gitignore"


@operation(seconds=1200, largest=2**24)
def keep(here: Here, part: str, paths: Sequence[str]) -> list[str]:
    """Copies these paths, the discarded ones with their dependencies. Returns those that held anything."""
    kept, held, whole = here.mounted(KEPT) / part, [], part == DISCARDED
    # Of a folder that ignores all it holds, as a cache does, git lists the contents.
    ruled = (Path(each).parent for each in paths if Path(each).name == _RULES and "/" in each)
    caches = {each for each in ruled if not whole and holds_dependencies(str(here.root / each))}
    for path in (each for each in paths if not _is_in(Path(each), caches)):
        files = list(_files(here.root / path, whole=whole))
        if whole:  # An ignored file in a discarded folder comes back only by the rules for those.
            ignored = kept.with_name(IGNORED)
            files = [each for each in files if not os.path.lexists(ignored / each.relative_to(here.root))]
        require_room(kept.parent, sum(file.lstat().st_size for file in files))
        for file in files:
            _copy(file, kept / file.relative_to(here.root))
        held += [path] * bool(files)
    return held


@operation(seconds=1200)
def put_back_rules(here: Here, paths: Sequence[str]) -> None:
    """Copies back the ignore files that were ignored themselves, as in a folder that ignores all it holds."""
    kept = here.mounted(KEPT) / IGNORED
    rules = (kept / path for path in paths if Path(path).name == _RULES)
    for file in (each for path in rules for each in _files(path, whole=True)):
        if not os.path.lexists(target := _reachable(here.root, file.relative_to(kept))):
            _copy(file, target)


@operation(seconds=1200, largest=2**24)
def put_back_ignored(here: Here, still_ignored: Sequence[str]) -> list[str]:
    """Copies the ignored files back. None replaces a file, or comes to lie where a commit would take it."""
    hidden = {here.root / path for path in still_ignored}
    return _put_back(here, IGNORED, lambda path: _is_in(path, hidden) and not os.path.lexists(path))


@operation(seconds=1200, largest=2**24)
def put_back_discarded(here: Here, precious: Sequence[str]) -> list[str]:
    """Copies the discarded files back. They replace any file that is not among the `precious` paths."""
    spared = {here.root / path for path in precious}

    def fits(path: Path) -> bool:
        return not os.path.lexists(path) or (path.is_file() and not _is_in(path, spared))

    return _put_back(here, DISCARDED, fits)


def _put_back(here: Here, part: str, fits: Callable[[Path], bool]) -> list[str]:
    """Returns the names that the files have now. Doing this again changes nothing."""
    kept, names = here.mounted(KEPT) / part, []
    for file in _files(kept, whole=True):
        target = _reachable(here.root, path := file.relative_to(kept))
        if not (target == here.root / path and (fits(target) or _same(file, target))):
            target = _aside(here.root, path, file)
        _copy(file, target)
        names.append(str(target.relative_to(here.root)))
    return sorted(names)


def _aside(root: Path, path: Path, file: Path) -> Path:
    """Returns a place in a folder that git ignores.

    Under another name in its own folder, a secret would slip the rule that ignores or encrypts it.
    """
    if not os.path.lexists(rules := _reachable(root, _ASIDE / _RULES)):
        rules.parent.mkdir(exist_ok=True)
        (draft := rules.with_name(f"{DRAFT}kept")).write_text("*\n")
        draft.replace(rules)
    wanted = _reachable(root, _ASIDE / path)
    places = (wanted.with_name(f"{wanted.name}.{number}") if number else wanted for number in count())
    return next(each for each in places if not os.path.lexists(each) or _same(file, each))


def _is_in(path: Path, tops: set[Path]) -> bool:
    return not tops.isdisjoint((path, *path.parents))


@operation(seconds=120, largest=2**10)
def fingerprint(here: Here, paths: Sequence[str]) -> int:
    """Returns a number that changes when one of these files does, or one in these folders."""
    files = sorted(file for path in paths for file in _files(here.root / path, whole=True))
    stamps = [(str(file), (status := file.lstat()).st_size, status.st_mtime_ns) for file in files]
    return zlib.crc32(ascii((sorted(paths), stamps)).encode())


def _files(top: Path, *, whole: bool) -> Iterator[Path]:
    """Yields the files and links at or below a path, and the empty folders that a repository needs.

    Unless it is `whole`, folders of dependencies are left out. Links are never followed.
    """
    waiting = [top] if real_path(top.parent) == top.parent else []
    for path in waiting:
        with suppress(FileNotFoundError, NotADirectoryError):
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode) and (whole or not holds_dependencies(str(path))):
                waiting += (inner := list(path.iterdir()))
                if not inner and ".git" in path.relative_to(top.parent).parts[:-1]:
                    yield path
            elif path.name == ".git" or path.name.startswith(DRAFT):
                continue  # A submodule's `.git` would lead nowhere afterwards.
            elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                yield path


def _reachable(root: Path, path: Path) -> Path:
    """Returns where a path can be written. A folder whose name a file or a link has taken gets another."""
    for name in path.parts[:-1]:
        root /= name
        while root.is_symlink() or (root.exists() and not root.is_dir()):
            root = root.with_name(f"{root.name}.kept")
    return root / path.name


def _same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return (one.is_dir() and other.is_dir()) or (other.is_file() and filecmp.cmp(one, other, shallow=False))


def _copy(file: Path, target: Path) -> None:
    if stat.S_ISDIR(file.lstat().st_mode):
        return target.mkdir(parents=True, exist_ok=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    (draft := target.with_name(f"{DRAFT}kept")).unlink(missing_ok=True)
    shutil.copy2(file, draft, follow_symlinks=False)
    draft.replace(target)
