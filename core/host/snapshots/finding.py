"""Finds the files that may have changed since the last snapshot, small ignored ones among them."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from core.host.dependencies import holds_dependencies
from core.host.errors import GitError
from core.host.operations import Here
from core.host.snapshots.notes import Notes
from core.host.snapshots.repository import Repository
from core.host.snapshots.store import DRAFT, NOT_KEPT, NOTES, PLACEHOLDER, Store, null_ended

MOST_IN_A_FOLDER = 500
OUTER_ATTRIBUTES = "info/outer-attributes"
_MOST_IGNORED = 5000
_MAX_NESTING = 8
_ENCRYPTED = "encrypted"


class FolderTooLarge(GitError):
    pass


@dataclass(frozen=True, slots=True)
class Found:
    paths: list[str]
    ignored: set[str]
    unseen: dict[str, set[str]]
    """These folders have too many ignored files. Each has what git lists in it, which may be itself."""
    hidden: tuple[str, ...] = ()


def among_dependencies(store: Store, path: str) -> bool:
    parts = path.split("/")
    folders = ("/".join(parts[:end]) for end in range(1, len(parts)))
    return any(holds_dependencies(f"{store.workspace}/{folder}") for folder in folders)


def ignored(store: Store, paths: Iterable[str]) -> set[str]:
    """Returns the paths that an ignore rule matches now, and that the repository doesn't track."""
    # Git refuses to judge a path that leads through a link.
    is_direct = cache(
        lambda folder: os.path.realpath(store.workspace / folder) == str(store.workspace / folder)
    )
    asked = [f"./{path}" for path in paths if is_direct(os.path.dirname(path))]
    if not (asked and store.workspace.is_dir()):
        return set()
    options = ("--no-index", "-z", "--stdin")
    found = store.git("check-ignore", *options, stdin=null_ended(asked), in_workspace=True, check=False)
    matched = {path.removeprefix("./") for path in found.paths}
    return matched and matched - Repository(store).tracked_though_ignored()


def encrypted(store: Store, paths: Collection[str]) -> set[str]:
    """Returns the paths that go, or once went, through a filter such as git-crypt's or transcrypt's."""
    return _filtered(store, paths) | once_encrypted(store).intersection(paths)


def note_encrypted(store: Store, found: Found) -> None:
    """Notes them before the index takes in the changes, since a folder's rules are removed with it."""
    new = _filtered(store, paths := [path for path in found.paths if path not in found.ignored])
    if any(os.path.basename(path) == ".gitattributes" for path in paths):
        new |= _filtered(store, paths, "--cached")
    if new:
        store.write(_ENCRYPTED, null_ended(new | once_encrypted(store)))


def _filtered(store: Store, paths: Iterable[str], *options: str) -> set[str]:
    if not ((asked := null_ended(f"./{path}" for path in paths)) and store.workspace.is_dir()):
        return set()
    ask = ("check-attr", *options, "-z", "--stdin", "filter")
    config = {"core.attributesFile": str(store.folder / OUTER_ATTRIBUTES)}
    said = store.git(*ask, stdin=asked, in_workspace=True, config=config, check=False).paths
    return {path[2:] for path, name in zip(said[::3], said[2::3], strict=False) if "crypt" in name}


def once_encrypted(store: Store) -> set[str]:
    with suppress(FileNotFoundError):
        return set(os.fsdecode((store.folder / _ENCRYPTED).read_bytes()).split("\0")[:-1])
    return set()


def find(store: Store, here: Here, notes: Notes, most: int) -> Found:
    hidden = tuple(f"{each.relative_to(here.root)}/" for each in here.hidden if here.root in each.parents)
    paths, listed = _listed(store, hidden, most)
    still = ignored(store, (path for path in paths if path in notes.files and notes.files[path].ignored))
    tracked = Repository(store).tracked_though_ignored() if listed else set()
    if tracked:
        known = store.git("ls-files", "-z").paths
        paths += [path for path in tracked.difference(known) if not path.startswith(hidden)]
    room = _MOST_IGNORED - sum(note.ignored for note in notes.files.values())
    small, unseen = _small_ignored(store, listed, hidden, room)
    every = {path for path in (*paths, *small) if not os.path.basename(path).startswith((DRAFT, NOTES))}
    return Found(sorted(every), still | (small - tracked), unseen, hidden)


def _listed(store: Store, hidden: tuple[str, ...], most: int) -> tuple[list[str], list[str]]:
    """Lists the changed and new files, and then what is ignored, in nested repositories too.

    Git lists a nested repository as one folder, until the index has an entry inside it.
    """
    entered: set[str] = set()
    for _ in range(_MAX_NESTING):
        *listings, left_out = store.listings(
            ("diff-files", "--name-only", "-z"),
            ("ls-files", "--others", "--exclude-standard", "-z"),
            ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"),
        )
        paths = [path for each in listings for path in each.paths if not f"{path}/".startswith(hidden)]
        if len(paths) > most or any(each.cut for each in listings):
            raise FolderTooLarge(f"It has over {most:,} files.")
        if not (nested := {path for path in paths if path.endswith("/")} - entered):
            break
        entered |= nested
        store.set_entries({folder + PLACEHOLDER: NOT_KEPT for folder in nested})
    files = [path for path in paths if not path.endswith("/")]
    return files, [each for each in left_out.paths if not each.startswith(hidden)]


def _small_ignored(
    store: Store, listed: list[str], hidden: tuple[str, ...], room: int
) -> tuple[set[str], dict[str, set[str]]]:
    """Returns the files to keep, and the folders that have too many. Those nearest the top come first."""
    groups: dict[str, set[str]] = defaultdict(set)
    for path in listed:
        groups[path[: path.rfind("/") + 1]].add(path)
    small: set[str] = set()
    unseen = {}
    for folder in sorted(groups, key=lambda folder: (folder.count("/"), folder)):
        if among_dependencies(store, folder):
            continue
        files = (
            files_in(store, folder, hidden, MOST_IN_A_FOLDER) if folder in groups[folder] else groups[folder]
        )
        if files is None or len(files) > min(MOST_IN_A_FOLDER, room - len(small)):
            unseen[folder] = groups[folder]
        else:
            small |= files
    return small, unseen


def files_in(store: Store, top: str, hidden: tuple[str, ...], most: int) -> set[str] | None:
    """Lists the files below a folder.

    It gives up early, with None, so that a huge folder costs no more than a small one.
    """
    files, folders = set(), [top]
    for folder in folders:
        with suppress(OSError), os.scandir(f"{store.workspace}/{folder}") as entries:
            for entry in entries:
                if entry.name.lower() == ".git" or f"{folder}{entry.name}/".startswith(hidden):
                    continue
                if not entry.is_dir(follow_symlinks=False):
                    if entry.is_symlink() or entry.is_file():
                        files.add(folder + entry.name)
                elif not holds_dependencies(entry.path):
                    folders.append(f"{folder}{entry.name}/")
                if len(files) + len(folders) > most:
                    return None
    return files
