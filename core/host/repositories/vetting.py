"""Judges a git folder by what it holds, whoever made it. No command may be at work.

Only the files and settings that are known to be harmless pass, so a new feature of git's opens no way in.
"""

import os
import re
import stat
from collections.abc import Collection, Iterator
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

LENDERS = "objects/info/alternates"
_INERT = re.compile(
    r"([A-Z]+_)*HEAD|AUTO_MERGE|MERGE_(MODE|MSG)|(COMMIT|TAG)_EDITMSG|SQUASH_MSG|description|packed-refs|shallow"
    r"|gitdir|locked|sharedindex\.[0-9a-f]+|gc\.(log|pid)|[\w-]+\.lock|hooks/[\w-]+\.sample"
    r"|info/(attributes|exclude|refs|sparse-checkout)|(git-crypt|lfs|logs|refs|reftable)/.+"
    r"|objects/(([0-9a-f]{2}|pack|info/commit-graphs)/[^/]+|info/(packs|commit-graph)|maintenance\.lock)"
)
"""Git runs nothing because of these files, and they lead it nowhere else."""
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
_ESCAPING = re.compile(r"(^|[\0/])(\.\.|\.git)[\0/]|(^|\0)/", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Risk:
    file: Path
    can_go: bool
    """The repository keeps its history without the file, or without its harmful settings."""


@dataclass(frozen=True, slots=True)
class Vetting:
    site: Site
    marker: Path

    def risks(self) -> list[Risk]:
        """Returns each file that might make git run a program or reach elsewhere, or let a command in."""
        return list(self._risks_below(self.marker, self.marker))

    def _risks_below(self, folder: Path, git_folder: Path) -> Iterator[Risk]:
        inner = folder.relative_to(git_folder).parts
        if inner and is_git_folder(folder):
            if inner[0] not in ("modules", "worktrees"):  # A `.git` file could name it.
                yield Risk(folder / "HEAD", can_go=False)
            git_folder = folder
        for path in folder.iterdir():
            if stat.S_ISDIR((status := path.lstat()).st_mode):
                yield from self._risks_below(path, git_folder)
            elif risk := self._risk_of(path, path.relative_to(git_folder).as_posix(), status):
                yield risk

    def _risk_of(self, file: Path, name: str, status: os.stat_result) -> Risk | None:
        if not stat.S_ISREG(status.st_mode):
            return Risk(file, can_go=name.partition("/")[0] == "hooks")
        if name in CONFIG_NAMES:
            is_read = read_small(file) is not None
            is_harmless = is_read and len(self.harmless_settings(file)) == len(config_entries(file))
        elif name == "commondir":
            is_harmless = file.parent.parent.name == "worktrees" and read_small(file) == b"../..\n"
        elif name == "index":  # Git checks a path only on its way into the index.
            variables = {"GIT_DIR": str(file.parent), "GIT_WORK_TREE": "/"}
            git = confined_git(("--ro-bind", self.marker, self.marker), variables)
            is_harmless = not _ESCAPING.search(git("ls-files", "-z"))
        elif not (is_harmless := bool(_INERT.fullmatch(name))):
            # Without its lender, a submodule would lose objects.
            return Risk(file, can_go=not name.startswith("objects/") or file == self.marker / LENDERS)
        if is_harmless and (status.st_nlink == 1 or _OBJECT.fullmatch(file.name)):
            return None
        return Risk(file, can_go=name in CONFIG_NAMES)

    def harmless_settings(self, file: Path) -> list[ConfigEntry]:
        entries = config_entries(file)
        addresses = ((key, value or "") for key, value in entries if key.endswith(".url"))
        # Git takes the name of any other remote for a folder's.
        remotes = {key for key, address in addresses if self._is_safe_address(address)}
        return [(key, value) for key, value in entries if self._is_harmless(file, key, value or "", remotes)]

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
