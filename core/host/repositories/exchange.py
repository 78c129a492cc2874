"""Passes objects between the operator's repository and the gateway's copy of its remote.

They travel as packs, in parts, since the two may be on different machines. No token comes this far.
"""

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core.host.errors import GitError, GitMissing, require_room
from core.host.git_layout import acknowledged_checkout, is_git_folder, real_path
from core.host.lifeline import uninterrupted
from core.host.operations import Here, operation
from core.host.repositories.git import Git, desk_git

PART_BYTES = 2**22
PRESENT = re.compile(r"^([0-9a-f]{40,64}) commit \d+$", re.MULTILINE)
"""This finds the commits that `git cat-file --batch-check` has found."""
FROM_SANDBOX = "fromsandbox"
"""A remote with this setting was named by a command, and is left alone until an owner accepts it."""
_MOST_TIPS = 500
_STALE_SECONDS = 3600
_LOGIN = re.compile(r"core\.sshcommand|ssh\.variant|credential\..+|user\.(name|email)")
_HAS_HOST = re.compile(r"[^/]+:")


@dataclass(frozen=True, slots=True)
class Address:
    name: str
    url: str
    is_folder: bool
    object_format: str
    is_accepted: bool
    lfs_stores: list[str]
    is_partial_clone: bool
    push_url: str
    """This is empty unless the remote has an address of its own for pushes."""
    login: dict[str, str] = field(repr=False)
    """These settings say who the operator is in this repository."""


def git_at(folder: Path) -> Git:
    if not ((checkout := acknowledged_checkout(folder)) and is_git_folder(checkout.git_folder)):
        raise GitError(f"{folder} is no longer a git repository.")
    return desk_git(checkout)


@operation(outside=True)
def address(here: Here, name: str, with_login: bool) -> Address | None:
    """Returns the remote of that name. With no name it is `origin`, or else the only one.

    One that a command named is returned only for want of another.
    """
    try:
        git = git_at(here.root)
    except (GitError, GitMissing):
        return None
    settings, names = {key: value for _, key, value in git.config()}, git("remote").split()
    accepted = [each for each in names if f"remote.{each}.{FROM_SANDBOX}" not in settings]
    if not (name := _choose(accepted, name) or _choose(names, name)):
        return None
    url = git("remote", "get-url", "--", name)
    if is_folder := url.startswith("file://") or not _HAS_HOST.match(url):
        folder = real_path(here.root / os.path.expanduser(url.removeprefix("file://")))
        if folder.is_relative_to(here.root):  # A push there would run hooks that a command has written.
            return None
        url = str(folder)
    stores = lfs_stores(settings.items(), name)
    objects, is_partial = git("rev-parse", "--show-object-format"), f"remote.{name}.promisor" in settings
    has_other = settings.get(f"remote.{name}.pushurl", "") not in ("", settings.get(f"remote.{name}.url"))
    push_url = git("remote", "get-url", "--push", "--", name) if has_other else ""
    login = {key: value for key, value in settings.items() if with_login and _LOGIN.fullmatch(key)}
    return Address(name, url, is_folder, objects, name in accepted, stores, is_partial, push_url, login)


@operation(outside=True)
def accept(here: Here, name: str) -> None:
    git_at(here.root)("config", "--unset-all", f"remote.{name}.{FROM_SANDBOX}")


def lfs_stores(settings: Iterable[tuple[str, str]], remote: str) -> list[str]:
    """Returns the places that git's settings name for a remote's contents in Git LFS."""
    keys = {"lfs.url", "lfs.pushurl", "lfs.standalonetransferagent"}
    keys |= {f"remote.{name}.{key}" for name in (remote, "origin") for key in ("lfsurl", "lfspushurl")}
    return [value for key, value in settings if value and key in keys]


def _choose(names: Sequence[str], name: str) -> str:
    name = name or (names[0] if len(names) == 1 else "origin")
    return name if name in names else ""


@operation(outside=True, seconds=120)
def tips(here: Here, others: Sequence[str]) -> list[str]:
    """Returns commits that the repository has with all their history: its newest, and those of `others`."""
    git = git_at(here.root)
    newest = ("--sort=-committerdate", f"--count={_MOST_TIPS}", "--format=%(objectname)")
    found = _present(git, others)
    is_whole = git.succeeds(
        "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all", stdin=_lines(found)
    )
    return [*git("for-each-ref", *newest, "refs/remotes", "refs/heads").split(), *found * is_whole]


@operation(outside=True, seconds=600, largest=2**26)
def missing(here: Here, commits: Sequence[str]) -> list[str]:
    """Returns the objects that a partial clone lacks to check these commits out."""
    listing = ("rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=print", "--stdin")
    return [each[1:] for each in git_at(here.root)(*listing, stdin=_lines(commits)).split() if each[0] == "?"]


@operation(outside=True, seconds=600)
def pack(here: Here, key: str, commit: str, known: Sequence[str]) -> int:
    """Packs the commit without what the known ones have, and returns the size."""
    git = git_at(here.root)
    request = _lines([commit, *(f"^{each}" for each in _present(git, known))])
    with open(_parcel(here, key), "wb") as file:
        git.pipe(["git", "pack-objects", "--revs", "--stdout", "--quiet"], request.encode(), file.fileno())
        return os.fstat(file.fileno()).st_size


@operation(outside=True, largest=2 * PART_BYTES)
def read(here: Here, key: str, offset: int) -> bytes:
    """Returns one part of a pack, which is removed with its last part."""
    with open(parcel := _parcel(here, key), "rb") as file:
        if offset + PART_BYTES >= os.fstat(file.fileno()).st_size:
            parcel.unlink()
        return os.pread(file.fileno(), PART_BYTES, offset)


@operation(outside=True, largest=2 * PART_BYTES)
def read_large(here: Here, name: str, offset: int) -> bytes:
    """Returns a part of what Git LFS keeps under this hash, and nothing if that is missing."""
    assert name.isalnum()
    if not (checkout := acknowledged_checkout(here.root)):
        return b""
    path = checkout.common_folder / "lfs/objects" / name[:2] / name[2:4] / name
    with suppress(FileNotFoundError), open(path, "rb") as file:
        return os.pread(file.fileno(), PART_BYTES, offset)
    return b""


@operation(outside=True)
def write(here: Here, key: str, data: bytes) -> None:
    require_room((parcel := _parcel(here, key)).parent, len(data))
    with open(parcel, "ab") as file:
        file.write(data)


@operation(outside=True, seconds=600)
def unpack(here: Here, key: str, refs: dict[str, str]) -> None:
    """Takes in the pack, if one was written, and then sets the refs of the remote's branches."""
    git, parcel = git_at(here.root), _parcel(here, key)
    with suppress(FileNotFoundError), open(parcel, "rb") as file, open(os.devnull, "wb") as nowhere:
        parcel.unlink()
        few = int.from_bytes(os.pread(file.fileno(), 4, 8)) < 100
        how = ["unpack-objects", "-q"] if few else ["index-pack", "--stdin"]
        git.pipe(["git", *how], file.fileno(), nowhere.fileno())
    git("rev-list", "--objects", "--quiet", "--stdin", "--not", "--all", stdin=_lines([*refs.values()]))
    named = {ref: commit for ref, commit in refs.items() if ref.startswith("refs/remotes/")}
    orders = _lines([f"update {ref} {commit}" for ref, commit in named.items()])
    with uninterrupted():
        if not git.succeeds("update-ref", "--stdin", stdin=orders):  # A branch `a/b` may have replaced `a`.
            stale = git("for-each-ref", "--format=%(refname)", "refs/remotes").split()
            for old in stale:
                if any(new.startswith(f"{old}/") or old.startswith(f"{new}/") for new in named):
                    git("update-ref", "-d", old)
            git("update-ref", "--stdin", stdin=orders)


def _present(git: Git, commits: Sequence[str]) -> list[str]:
    return PRESENT.findall(git("cat-file", "--batch-check", stdin=_lines(commits)))


def _lines(words: Sequence[str]) -> str:
    return "".join(f"{each}\n" for each in words)


def _parcel(here: Here, key: str) -> Path:
    """Returns the path of a pack, and clears away what a kill has left."""
    assert here.state and key.isalnum()
    (folder := here.state / "sandbox/packs").mkdir(mode=0o700, parents=True, exist_ok=True)
    for each in folder.iterdir():
        with suppress(FileNotFoundError):
            if each.stat().st_mtime < time.time() - _STALE_SECONDS:
                each.unlink()
    return folder / key
