"""What in a repository could make git run a program, and how that is disarmed. All of this blocks."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from core.files import git_layout
from core.files.git_layout import ConfigEntry, GitCheckout, real_path
from core.files.workspace import open_folder, open_in
from core.shell.links import is_steerable, links_on, root_of
from core.shell.repositories import FoundRepositories, grant_access

# Only keys that are known to name no program and no further file count as harmless.
_HARMLESS_KEY = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks"
    r"|autocrlf|eol|safecrlf|quotepath|sparsecheckout|sparsecheckoutcone|untrackedcache|longpaths)"
    r"|extensions\.(objectformat|refstorage|worktreeconfig|partialclone|relativeworktrees)"
    r"|user\.(name|email)|init\.defaultbranch|index\.sparse|pull\.(rebase|ff)|push\.(default|autosetupremote)"
    r"|gc\.auto|commit\.gpgsign|lfs\.repositoryformatversion|submodule\.(.*\.)?active"
    r"|remote\..*\.(fetch|push|tagopt|mirror|prune|promisor|partialclonefilter|gh-resolved)"
    r"|branch\..*\.(merge|rebase|description|vscode-merge-base)"
)
_ADDRESS_KEY = re.compile(r"(remote|submodule)\..*\.(url|pushurl)|branch\..*\.(remote|pushremote)")
# Any other scheme, and `name::rest`, would start a helper program of that name.
_NETWORK_ADDRESS = re.compile(r"(https?|ssh|git)://[^-]|\w[\w.@-]*:(?!:|//)")


class GitRisk(NamedTuple):
    path: Path
    digest: str
    """It tells one content from another without holding a secret."""
    key: str = ""
    """It is set when the risk is one entry of a configuration file, and not the whole path."""


def checkouts_of(found: FoundRepositories, workspace: Path) -> list[GitCheckout]:
    """A repository around the workspace counts too, since its hooks may lie inside."""
    checkouts = list(filter(None, map(git_layout.checkout_at, (*found.trees, *workspace.parents))))
    used = {folder for each in checkouts for folder in (each.git_folder, each.common_folder)}
    rest = (each for each in found.git_folders if each not in used and each.parent.name != "worktrees")
    return checkouts + [GitCheckout(folder, folder, folder) for folder in rest]


def config_risks(found: FoundRepositories, roots: Sequence[Path]) -> set[GitRisk]:
    """Return the risky entries, and the files that send git to another folder for its configuration."""
    risks = set()
    known = set(found.git_folders)
    for tree in found.trees:
        marker = tree / ".git"
        target = git_layout.named_path(marker, b"gitdir: ")
        if marker not in known and (target or marker.is_symlink() or git_layout.read_small(marker) is None):
            direct = target and not is_steerable(target, roots) and real_path(target) in known
            risks |= set() if direct and not marker.is_symlink() else {_whole(marker)}
    for folder in found.git_folders:
        if os.path.lexists(pointer := folder / "commondir"):
            usual = b"../.." if folder.parent.name == "worktrees" and folder.parents[1] in known else b"./"
            if pointer.is_symlink() or (git_layout.read_small(pointer) or b"").rstrip(b"\n") != usual:
                risks.add(_whole(pointer))
        for name in git_layout.CONFIG_NAMES:
            risks.update(_entry_risks(folder / name, found))
    return risks


def control_risks(checkout: GitCheckout, roots: Sequence[Path]) -> list[set[GitRisk]]:
    """Return the included files, hooks and links to them, in groups. Each may lead to the later ones."""
    includes, hook_folders, programs = git_layout.git_controls(checkout)
    groups = [*([file] for file in includes), hook_folders, programs]
    return [{risk for path in group for risk in _path_risks(path, roots)} for group in groups]


def _path_risks(path: Path, roots: Sequence[Path]) -> Iterator[GitRisk]:
    yield from map(_whole, links_on(path, roots))
    real = real_path(path)
    if root_of(real, roots) and os.path.lexists(real) and not os.path.isdir(real):
        yield _whole(real)


def disarm(risks: set[GitRisk], roots: Sequence[Path]) -> None:
    """Rename each path to `NAME.disarmed`, so nothing is lost. A configuration keeps its other entries."""
    for path in {risk.path for risk in risks}:
        if not (root := root_of(path.parent, roots)):
            continue
        here = {risk for risk in risks if risk.path == path}
        kept = None
        if all(risk.key for risk in here):
            entries = git_layout.config_entries(path)
            kept = config_text(entry for entry in entries if _entry(path, entry) not in here)
        grant_access(root, path.parent, 0o700)
        with suppress(FileNotFoundError), open_folder(root, path.parent) as folder:
            aside = f"{path.name[:200]}.disarmed"
            if os.path.lexists(path.with_name(aside)):
                aside = f"{path.name[:200]}.{secrets.token_hex(4)}.disarmed"
            os.rename(path.name, aside, src_dir_fd=folder, dst_dir_fd=folder)
            if kept is not None:
                with open_in(folder, path.name, "xb") as file:
                    file.write(kept)


def config_text(entries: Iterable[ConfigEntry]) -> bytes:
    return b"".join(map(_written, entries))


def _entry_risks(file: Path, found: FoundRepositories) -> Iterator[GitRisk]:
    if not os.path.lexists(file):
        return
    content = None if file.is_symlink() else git_layout.read_small(file)
    if content is None or (entries := git_layout.parse_config(content)) is None:
        yield _whole(file)
        return
    keys = {key for key, _ in entries}
    for key, value in entries:
        if key == "core.worktree":
            # Any other working tree would let the operator's next checkout write outside the workspace.
            tree = file.parent / (value or "")
            harmless = real_path(tree) in found.trees and str(real_path(tree)) == os.path.normpath(tree)
        elif _ADDRESS_KEY.fullmatch(key):
            named = key.startswith("branch.") and (value == "." or f"remote.{value}.url" in keys)
            harmless = named or _is_harmless_address(value or "", found)
        else:
            harmless = bool(_HARMLESS_KEY.fullmatch(key))
        if not harmless:
            yield _entry(file, (key, value))


def _is_harmless_address(address: str, found: FoundRepositories) -> bool:
    """A push to a folder runs that folder's hooks, so it must be one of the repositories that are checked."""
    if os.path.isabs(address):
        return real_path(Path(address)) in (*found.trees, *found.git_folders)
    return bool(_NETWORK_ADDRESS.match(address))


def _entry(file: Path, entry: ConfigEntry) -> GitRisk:
    return GitRisk(file, hashlib.sha256(ascii(entry).encode()).hexdigest(), entry[0])


def _whole(path: Path) -> GitRisk:
    try:
        status = os.lstat(path)
        content = os.fsencode(os.readlink(path)) if path.is_symlink() else git_layout.read_small(path)
    except OSError:
        return GitRisk(path, "")
    identity = str((status.st_ino, status.st_ctime_ns)).encode() if content is None else content
    return GitRisk(path, f"{status.st_mode & 0o170100:o} {hashlib.sha256(identity).hexdigest()}")


def _written(entry: ConfigEntry) -> bytes:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    key, value = entry
    section, dot, subsection = key.rpartition(".")[0].partition(".")
    header = f"{section} {quoted(subsection)}" if dot else section
    assignment = "" if value is None else f" = {quoted(value)}"
    return os.fsencode(f"[{header}]\n\t{key.rpartition('.')[2]}{assignment}\n")
