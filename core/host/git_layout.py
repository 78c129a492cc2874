"""Where git finds its configuration and hooks, which decide what it runs. All of this blocks."""

import os
import re
import shutil
import stat
import subprocess
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

ConfigEntry = tuple[str, str | None]
"""This is a key and its value. A key that stands alone has None, which git reads as true."""

CONFIG_NAMES = ("config", "config.worktree")
LOCKED = Path("/sandbox/locked")
"""Where the operator's git folders are hidden, this holds a link to each path that they name."""
LEFT_OUT = b"# Sidegate keeps git out of this repository, which a command could have written. "
"""Such a line, which ends in a workspace's key, stands above each pattern that it adds to `info/exclude`."""
FOR_A_LINK = b"/./.\n"
"""A `.git` file that ends so stands in for a symbolic link while commands run."""
_LARGEST_BYTES = 1_000_000
_MOST_INCLUDES = 100


@dataclass(frozen=True, slots=True)
class GitCheckout:
    """A working tree has a git folder. Only a linked worktree's differs from the common one."""

    tree: Path
    git_folder: Path
    common_folder: Path


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def read_small(path: Path) -> bytes | None:
    """Reads a regular file of a size that configuration has, and returns None for anything else."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            content = file.read(_LARGEST_BYTES + 1)
    except (OSError, ValueError):
        return None
    return content if len(content) <= _LARGEST_BYTES else None


def named_path(file: Path, prefix: bytes = b"") -> Path | None:
    """Return the path that a file such as `.git` or `commondir` holds, with its links unresolved."""
    content = read_small(file)
    if not content or not content.startswith(prefix):
        return None
    return file.parent / os.fsdecode(content.removeprefix(prefix).rstrip(b"\r\n").partition(b"\0")[0])


def excluded(checkout: GitCheckout) -> bytes:
    """Returns the operator's own rules in `info/exclude`."""
    rules = read_small(checkout.common_folder / "info/exclude") or b""
    return re.sub(re.escape(LEFT_OUT) + rb".*\n.*\n", b"", rules)


def stood_in_for(marker: Path) -> str:
    """Returns the target of the link that a `.git` file stands in for, if it does."""
    content = read_small(marker) or b""
    is_stand_in = content.startswith(b"gitdir: ") and content.endswith(FOR_A_LINK)
    return os.fsdecode(content.removeprefix(b"gitdir: ").removesuffix(FOR_A_LINK)) if is_stand_in else ""


def is_git_folder(folder: Path) -> bool:
    has = os.path.lexists
    return has(folder / "HEAD") and (has(folder / "objects") or has(folder / "commondir"))


def checkout_at(tree: Path) -> GitCheckout | None:
    marker = tree / ".git"
    if not (folder := marker if os.path.isdir(marker) else named_path(marker, b"gitdir: ")):
        return None
    if folder == marker and not is_git_folder(marker):  # This is only a sandbox's mount point.
        return None
    return GitCheckout(tree, real_path(folder), real_path(named_path(folder / "commondir") or folder))


def acknowledged_checkout(tree: Path) -> GitCheckout | None:
    """Return the checkout only if its git folder names it back, since a `.git` file can claim any."""
    if not (checkout := checkout_at(tree)):
        return None
    folder, common = checkout.git_folder, checkout.common_folder
    if folder == common:
        named = dict(config_entries(folder / "config")).get("core.worktree")
        is_plain = os.path.isdir(tree / ".git") or bool(stood_in_for(tree / ".git"))
        mutual = is_plain or (named is not None and real_path(folder / named) == tree)
    else:
        back = named_path(folder / "gitdir")
        mutual = folder.parent == common / "worktrees" and back is not None and real_path(back.parent) == tree
    return checkout if mutual else None


@lru_cache(maxsize=256)
def parse_config(content: bytes) -> tuple[ConfigEntry, ...] | None:
    """Parses a configuration with git itself, so that no trick of syntax reads differently.

    None means it can't.
    """
    if not content:
        return ()
    if not (git := shutil.which("git")):
        return None
    command = [git, "config", "--file", "-", "--no-includes", "--list", "--null"]
    done = subprocess.run(command, input=content, capture_output=True, cwd="/", env={})
    if done.returncode:
        return None
    records = (record.partition("\n") for record in os.fsdecode(done.stdout).split("\0")[:-1])
    return tuple((key, value if separator else None) for key, separator, value in records)


def config_entries(file: Path) -> tuple[ConfigEntry, ...]:
    return parse_config(read_small(file) or b"") or ()


def operator_config_files() -> list[Path]:
    home = Path(os.path.expanduser("~"))
    usual = [Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git/config"), home / ".gitconfig"]
    chosen = os.environ.get("GIT_CONFIG_GLOBAL")
    return [Path("/etc/gitconfig"), *([Path(chosen)] if chosen else usual)]


def with_includes(files: list[Path]) -> list[Path]:
    """Returns the files and all that they include.

    Conditions are ignored, because a command can make one true by changing the branch.
    """
    found = list(files)
    for file in found:
        for key, value in config_entries(file):
            if value and key.startswith(("include.", "includeif.")) and key.endswith(".path"):
                included = file.parent / os.path.expanduser(value)
                if included not in found and len(found) < _MOST_INCLUDES:
                    found.append(included)
    return found


class GitControls(NamedTuple):
    """These are the paths beyond its own configuration that decide what git runs. They need not exist."""

    includes: list[Path]
    hook_folders: list[Path]
    programs: list[Path]


def git_controls(checkout: GitCheckout) -> GitControls:
    own = [checkout.common_folder / "config", checkout.git_folder / "config.worktree"]
    configs = with_includes([*operator_config_files(), *own])
    folders, programs = [checkout.common_folder / "hooks"], []
    for key, value in (entry for file in configs for entry in config_entries(file)):
        if value and key == "core.hookspath":
            folder = checkout.tree / os.path.expanduser(value)
            # Husky keeps stubs in `.husky/_`, which run the scripts one level up.
            folders += [folder.parent, folder] if folder.parts[-2:] == (".husky", "_") else [folder]
        elif value and key == "core.fsmonitor" and "/" in value:
            programs.append(checkout.tree / os.path.expanduser(value))
    for folder in folders:
        # Where the hooks lie at the top of the working tree, the other files there must stay free.
        programs += _hooks(folder, only_known=real_path(folder) == checkout.tree)
    return GitControls(
        [file for file in configs if file not in own or os.path.islink(file)], folders, programs
    )


def control_paths(checkout: GitCheckout) -> list[Path]:
    """Returns the resolved paths that control what git runs, with each folder before what it holds."""
    return sorted({real_path(path) for paths in git_controls(checkout) for path in paths} - {checkout.tree})


def _hooks(folder: Path, *, only_known: bool) -> list[Path]:
    try:
        names = [name for name in os.listdir(folder) if not name.endswith((".sample", ".disarmed"))]
    except OSError:
        return []
    starts = ("pre-", "post-", "prepare-", "commit-msg", "applypatch-", "reference-", "push-to-", "update")
    return [folder / name for name in names if not only_known or name.startswith(starts)]


def controls_git(workspace: Path, real: Path) -> bool:
    """Say whether writing this resolved path could change what git runs."""
    inner = real.relative_to(workspace)
    # A file named HEAD is what turns a plain folder into a repository.
    if ".git" in map(str.casefold, inner.parts) or real.name == "HEAD":
        return True
    if any(is_git_folder(workspace / folder) for folder in inner.parents):
        return True
    if any(real.is_relative_to(link.readlink()) for link in LOCKED.glob("*")):
        return True
    checkouts = filter(None, map(checkout_at, real.parents))
    paths = (path for checkout in checkouts for path in control_paths(checkout))
    return any(real.is_relative_to(path) for path in paths if path.is_relative_to(workspace))
