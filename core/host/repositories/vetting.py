"""Judges a git folder by what it holds, whoever made it. No command may be at work."""

import os
import re
import stat
from collections.abc import Collection
from dataclasses import dataclass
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
from core.host.repositories.survey import Site
from core.host.sandbox.links import is_steerable, root_of

RESOLVING = "MERGE_RR"
"""The next commit copies the files that this names into the git folder, wherever they lie."""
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
_OBJECT = re.compile(r"(pack-|graph-)?[0-9a-f]{38,}(\.\w+)?|packs|commit-graph|multi-pack-index")
"""A local clone shares such files by hard links. Nothing by these names can make git run a program."""
_GIVING_ORDERS = ("remotes", "branches", "rebase-merge", "rebase-apply", "sequencer")
_ESCAPING = re.compile(r"(^|[\0/])(\.\.|\.git)[\0/]|(^|\0)/", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Vetting:
    site: Site
    marker: Path

    def risks(self) -> list[Path]:
        """Returns each file that could make git run a program or reach elsewhere, or let a command in later.

        A `.git` file can name any folder in here, so a name counts at every depth.
        """
        folders, risks = [self.marker], []
        for folder in folders:
            for path in folder.iterdir():
                if stat.S_ISDIR((status := path.lstat()).st_mode):
                    folders.append(path)
                elif _is_link_or_hook(path, status) or self._is_risky(path):
                    risks.append(path)
        return risks

    def harmless_settings(self, file: Path) -> list[ConfigEntry]:
        entries = config_entries(file)
        addresses = ((key, value or "") for key, value in entries if key.endswith(".url"))
        # Git takes the name of any other remote for a folder's.
        remotes = {key for key, address in addresses if self._is_safe_address(address)}
        return [(key, value) for key, value in entries if self._is_harmless(file, key, value or "", remotes)]

    def _is_risky(self, file: Path) -> bool:
        folder, name, kind = file.parent, file.name.casefold(), file.parent.name.casefold()
        if name in CONFIG_NAMES:
            return read_small(file) is None or len(self.harmless_settings(file)) < len(config_entries(file))
        if name == "commondir":
            return folder.parent.name != "worktrees" or read_small(file) != b"../..\n"
        if name == "index" and is_git_folder(folder):  # Git checks a path only on its way into the index.
            mounts = ("--ro-bind", self.marker, self.marker)
            git = confined_git(mounts, {"GIT_DIR": str(folder), "GIT_WORK_TREE": "/"})
            return bool(_ESCAPING.search(git("ls-files", "-z")))
        if name == RESOLVING.casefold():
            return read_small(file) != b""
        if kind in _GIVING_ORDERS:
            return is_git_folder(folder.parent)
        return kind == "info" and name.endswith("alternates")

    def _is_harmless(self, file: Path, key: str, text: str, remotes: Collection[str]) -> bool:
        if key == "core.worktree" and self.marker / "modules" in file.parents:
            return self._is_submodules_folder(file.parent / text)
        if found := _OF_A_REMOTE.fullmatch(key):
            return f"remote.{found[1]}.url" in remotes
        if _NAMES_A_REMOTE.fullmatch(key):
            return text == "." or f"remote.{text}.url" in remotes
        if _NAMES_AN_ADDRESS.fullmatch(key):
            return self._is_safe_address(text)
        return bool(_HARMLESS.fullmatch(key) or _GIT_CRYPT.fullmatch(f"{key}={text}"))

    def _is_submodules_folder(self, named: Path) -> bool:
        tree, top = Path(os.path.normpath(named)), self.marker.parent
        is_among_files = top in tree.parents and not _ESCAPING.search(f"{tree.relative_to(top)}/")
        return is_among_files and tree == real_path(named)

    def _is_safe_address(self, address: str) -> bool:
        """A push to a folder runs its hooks, so it must be the workspace's own or beyond all reach."""
        if _ELSEWHERE.fullmatch(address):
            return True
        folder, root = Path(address.removeprefix("file://")), self.site.root
        reach = (*self.site.reach, Path("/proc"))
        if (
            not folder.is_absolute()
            or "%" in address
            or not os.path.isdir(folder)
            or is_steerable(folder, reach)
        ):
            return False
        return not root_of(real_path(folder), reach) or (folder == root and is_git_folder(root / ".git"))


def configs(marker: Path) -> list[Path]:
    return [each for each in (marker / "config", *marker.glob("modules/**/config")) if each.is_file()]


def _is_link_or_hook(file: Path, status: os.stat_result) -> bool:
    is_shared = status.st_nlink > 1 and not _OBJECT.fullmatch(file.name)
    is_hook = file.parent.name.casefold() == "hooks" and status.st_mode & 0o111 and not file.suffix
    return bool(not stat.S_ISREG(status.st_mode) or is_shared or is_hook)
