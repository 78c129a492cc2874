"""The git settings that a command starts with. All of this blocks."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from core.host import git_layout
from core.host.policy import Author, Policy
from core.host.sandbox.home import opened_folder
from core.host.sandbox.links import is_steerable, root_of

# While a git-crypt repository is locked, git would commit a new secret as it is.
_LOCKED = (
    'f=$(mktemp); trap "rm $f" EXIT; cat >"$f"; head -c 9 "$f" | grep -aq GITCRYPT && cat "$f"'
    " || { echo This file must be encrypted, and git-crypt is locked. >&2; exit 1; }"
)
_BASE = (
    ("core.editor", "true"),
    ("core.excludesFile", "/etc/gitignore"),
    ("init.templateDir", "/sandbox/git/gate/template"),  # It marks a command's repositories, libgit2's too.
    ("filter.git-crypt.clean", _LOCKED),
    ("filter.git-crypt.smudge", "cat"),
    ("filter.git-crypt.required", "true"),
)
_CARRIED = r"^(user\.(name|email)|init\.defaultbranch|core\.((excludes|attributes)file|autocrlf|eol))$"
_SECONDS = 10


@dataclass(frozen=True, slots=True)
class OperatorGit:
    """What is carried of the operator's git settings, and the two files of rules that they name."""

    settings: dict[str, str] = field(default_factory=dict)
    ignore: bytes = b""
    attributes: bytes = b""


def git_files(policy: Policy, changeable: Sequence[Path]) -> dict[str, bytes]:
    """Return files for `/etc`. Only chosen keys are carried, because the others may hold credentials."""
    root = policy.workspace
    is_owners = policy.owner or policy.author.for_owner
    operator = operator_git(root, changeable) if is_owners else OperatorGit()
    carried, identity = operator.settings, identity_of(policy.author)
    settings = identity | carried if policy.author.signs_as_operator else carried | identity
    mounted = (each.target.relative_to(root) for each in policy.mounts if root in each.target.parents)
    ignored = b"".join(os.fsencode(f"\n/{each}\n") for each in mounted)
    return {"gitconfig": config_text((*_BASE, *settings.items())), "gitignore": operator.ignore + ignored}


def with_author(environment: dict[str, str], policy: Policy, folder: Path) -> dict[str, str]:
    """Makes the person the author of the commits of a command that runs the operator's own git.

    The operator stays the committer if git knows them, since a signature is checked against that name.
    """
    if not ((identity := identity_of(policy.author)) and (git := shutil.which("git"))):
        return environment

    def variables(role: str) -> dict[str, str]:
        return {f"GIT_{role}_NAME": identity["user.name"], f"GIT_{role}_EMAIL": identity["user.email"]}

    asking = [git, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"]
    try:
        subprocess.run(
            asking, cwd=folder, env=environment, input=b"", capture_output=True, timeout=_SECONDS, check=True
        )
    except (subprocess.SubprocessError, OSError):
        return environment | variables("AUTHOR") | variables("COMMITTER")
    is_operator = (policy.owner or policy.author.for_owner) and policy.author.signs_as_operator
    return environment if is_operator else environment | variables("AUTHOR")


def identity_of(author: Author) -> dict[str, str]:
    """Returns git's settings for an author's name and address.

    A person who has chosen no address gets one that can never be delivered to.
    """
    if not author.account:
        return {}
    name = " ".join(re.sub(r"[<>\0]", " ", author.name).split()).strip(".,:;\"'\\ ")
    mailbox = re.sub(r"[^A-Za-z0-9]+", "-", author.account).strip("-")
    return {"user.name": name or mailbox, "user.email": author.email or f"{mailbox}@sidegate.invalid"}


def operator_git(workspace: Path, changeable: Sequence[Path]) -> OperatorGit:
    checkout = git_layout.acknowledged_checkout(workspace)
    local = [checkout.common_folder / "config", checkout.git_folder / "config.worktree"] if checkout else []
    sources = git_layout.with_includes([*git_layout.operator_config_files(), *local])
    version = tuple((file, git_layout.read_small(file)) for file in sources)
    carried = dict(found := _operator_settings(workspace, bool(checkout), version))
    for key, variable in (("user.name", "GIT_AUTHOR_NAME"), ("user.email", "GIT_AUTHOR_EMAIL")):
        if value := os.environ.get(variable):
            carried[key] = value

    def rules(key: str, name: str) -> bytes:
        """Reads the file that git would, or else the next in line, since without one a secret may slip."""
        carried.pop(key, None)
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", name)
        names = [*(value for each, value in reversed(found) if each == key), str(usual)]
        texts = (_unsteered(_located(each, workspace, checkout), changeable) for each in names)
        return next((each for each in texts if each is not None), b"")

    ignore, attributes = rules("core.excludesfile", "ignore"), rules("core.attributesfile", "attributes")
    return OperatorGit(carried, ignore, attributes)


def _located(name: str, workspace: Path, checkout: git_layout.GitCheckout | None) -> Path:
    """Returns the file that a setting names. A task takes a relative name from the operator's checkout."""
    common = checkout.common_folder if checkout else None
    file = (common.parent if common and common.name == ".git" else workspace) / os.path.expanduser(name)
    if common and common in file.parents and file.is_symlink():  # No command can have made a link there.
        return Path(os.path.normpath(file.parent / file.readlink()))
    return file


def _unsteered(file: Path, changeable: Sequence[Path]) -> bytes | None:
    """Reads a file, unless a command could have made its path lead elsewhere, even just now."""
    if not (root := root_of(file.parent, changeable)):
        return None if is_steerable(file, changeable) else git_layout.read_small(file)
    with suppress(OSError), opened_folder(root, file.parent.relative_to(root)) as folder:
        handle = os.open(file.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            return git_layout.read_small(Path(f"/dev/fd/{handle}"))
        finally:
            os.close(handle)
    return None


def config_text(entries: Iterable[git_layout.ConfigEntry]) -> bytes:
    return b"".join(map(_written, entries))


def _written(entry: git_layout.ConfigEntry) -> bytes:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    key, value = entry
    section, dot, subsection = key.rpartition(".")[0].partition(".")
    header = f"{section} {quoted(subsection)}" if dot else section
    assignment = "" if value is None else f" = {quoted(value)}"
    return os.fsencode(f"[{header}]\n\t{key.rpartition('.')[2]}{assignment}\n")


@lru_cache(maxsize=64)
def _operator_settings(workspace: Path, is_repository: bool, _version: object) -> tuple[tuple[str, str], ...]:
    """Reads the global git settings that are carried, and the files of rules that a repository names.

    Git is asked in the workspace, so that an identity under `includeIf` is the one that applies there.
    """
    if not (git := shutil.which("git")):
        return ()
    variables = {k: v for k, v in os.environ.items() if k in ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")}
    command = [git, "config", "--show-scope", "--null", "--get-regexp", _CARRIED]
    try:
        done = subprocess.run(
            command,
            cwd=workspace,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (subprocess.TimeoutExpired, OSError):
        return ()
    fields = os.fsdecode(done.stdout).split("\0")
    records = zip(fields[::2], (field.partition("\n") for field in fields[1::2]), strict=False)
    return tuple(
        (key, value)
        for scope, (key, _, value) in records
        if scope in ("system", "global") or (is_repository and key.endswith("file"))
    )
