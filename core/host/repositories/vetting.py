"""Judges a git folder by what it holds, whoever made it. No command may be at work."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from core.host.git_layout import (
    CONFIG_NAMES,
    ConfigEntry,
    config_entries,
    is_git_folder,
    read_small,
    real_path,
)
from core.host.repositories.exchange import FROM_SANDBOX
from core.host.repositories.git import confined_git
from core.host.sandbox.links import is_steerable, root_of

_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks"
    r"|autocrlf|eol|sparsecheckout(cone)?)|extensions\.(objectformat|refstorage|worktreeconfig)|index\.sparse"
    r"|user\.(name|email)|pull\.(rebase|ff)|push\.autosetupremote|submodule\.(.+\.)?active|filter\..+\.required"
    r"|branch\..+\.(merge|rebase|vscode-merge-base)|lfs\.(repositoryformatversion|.+\.access)|[^.]*"
)
_OF_A_REMOTE = re.compile(
    rf"remote\.(.+)\.(fetch|tagopt|promisor|partialclonefilter|gh-resolved|{FROM_SANDBOX})"
)
_NAMES_A_REMOTE = re.compile(r"branch\..+\.(push)?remote|remote\.pushdefault")
_NAMES_AN_ADDRESS = re.compile(r"(remote|submodule)\..+\.(push)?url")
_ELSEWHERE = re.compile(r"(https?|ssh|git)://\w.*|\w[\w.@-]*:(?!:|//).*")
_GIT_CRYPT = re.compile(
    r'(filter|diff)\.git-crypt[\w.-]+="?git-crypt"? (smudge|clean|diff)( --key-name=\w+)?'
)
_OBJECT = re.compile(r"/objects/(\w\w|pack|\w\w/\w\w)/[^/]+$")
_ESCAPING = re.compile(r"(^|[\0/])(\.\.|\.git)[\0/]|(^|\0)/", re.IGNORECASE)


def risks(marker: Path, root: Path, changeable: Collection[Path]) -> Iterator[Path]:
    """Yields each file that could make git run a program or write elsewhere, or let a command in later.

    A `.git` file can name any folder in here, so a name counts at every depth.
    """
    folders = [marker]
    for folder in folders:
        for path in folder.iterdir():
            if stat.S_ISDIR((status := path.lstat()).st_mode):
                folders.append(path)
            elif (
                not stat.S_ISREG(status.st_mode)
                or (status.st_nlink > 1 and not _OBJECT.search(str(path)))
                or (folder.name == "hooks" and status.st_mode & 0o111 and not path.suffix)
                or _is_risky(path, marker, root, changeable)
            ):
                yield path


def harmless_settings(
    file: Path, marker: Path, root: Path, changeable: Collection[Path]
) -> list[ConfigEntry]:
    entries = [(key, value or "", value) for key, value in config_entries(file)]
    safe = {text for key, text, _ in entries if _NAMES_AN_ADDRESS.fullmatch(key)}
    safe = {each for each in safe if _is_safe_address(each, root, changeable)}

    def has_address(remote: str) -> bool:
        """Git takes the name of any other remote for a folder's."""
        return remote == "." or any(
            key == f"remote.{remote}.url" and text in safe for key, text, _ in entries
        )

    def is_harmless(key: str, text: str) -> bool:
        if key == "core.worktree" and marker / "modules" in file.parents:  # A submodule names its folder.
            tree = Path(os.path.normpath(file.parent / text))
            return marker.parent in tree.parents and tree == real_path(file.parent / text)
        if found := _OF_A_REMOTE.fullmatch(key):
            return has_address(found[1])
        if _NAMES_A_REMOTE.fullmatch(key):
            return has_address(text)
        if _NAMES_AN_ADDRESS.fullmatch(key):
            return text in safe
        return bool(_HARMLESS.fullmatch(key) or _GIT_CRYPT.fullmatch(f"{key}={text}"))

    return [(key, value) for key, text, value in entries if is_harmless(key, text)]


def configs(marker: Path) -> list[Path]:
    return [each for each in (marker / "config", *marker.glob("modules/**/config")) if each.is_file()]


def _is_risky(file: Path, marker: Path, root: Path, changeable: Collection[Path]) -> bool:
    folder = file.parent
    if file.name in CONFIG_NAMES:
        harmless = harmless_settings(file, marker, root, changeable)
        return read_small(file) is None or len(harmless) < len(config_entries(file))
    if file.name == "commondir":
        return folder.parent.name != "worktrees" or read_small(file) != b"../..\n"
    if file.name == "index" and is_git_folder(folder):  # Git checks a path only on its way into the index.
        git = confined_git(["--ro-bind", marker, marker], {"GIT_DIR": str(folder), "GIT_WORK_TREE": "/"})
        return bool(_ESCAPING.search(git("ls-files", "-z")))
    if folder.name in ("remotes", "branches", "rebase-merge", "rebase-apply", "sequencer"):
        return is_git_folder(folder.parent)
    return folder.name == "info" and file.name.endswith("alternates")


def _is_safe_address(address: str, root: Path, changeable: Collection[Path]) -> bool:
    """A push to a folder runs that folder's hooks, so it must be the workspace's own or beyond all reach."""
    if _ELSEWHERE.fullmatch(address):
        return True
    folder, reach = Path(address.removeprefix("file://")), (*changeable, root, Path("/proc"))
    if not folder.is_absolute() or "%" in address or not os.path.isdir(folder) or is_steerable(folder, reach):
        return False
    return not root_of(real_path(folder), reach) or (folder == root and is_git_folder(root / ".git"))
