"""The git settings that a sandboxed command starts with. All of this blocks."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from core.host import git_layout
from core.host.sandbox.links import is_steerable

# Git would record a new branch's upstream in the repository's configuration, which is read-only.
_BASE = (("branch.autoSetupMerge", "false"), ("core.excludesFile", "/etc/gitignore"))
_CARRIED = r"^(user\.(name|email)|init\.defaultbranch|core\.(excludesfile|autocrlf|eol))$"
_SECONDS = 10


def git_files(workspace: Path, changeable: Sequence[Path], *, owner: bool) -> dict[str, bytes]:
    """Return files for `/etc`. Only chosen keys are carried, because the others may hold credentials."""
    if not owner:
        return {"gitconfig": config_text(_BASE), "gitignore": b""}
    carried, patterns = operator_settings(workspace, changeable)
    return {"gitconfig": config_text((*_BASE, *carried.items())), "gitignore": patterns}


def operator_settings(workspace: Path, changeable: Sequence[Path]) -> tuple[dict[str, str], bytes]:
    """Return the keys that are carried, and the operator's global ignore file."""
    sources = git_layout.with_includes(git_layout.operator_config_files())
    version = tuple((file, git_layout.read_small(file)) for file in sources)
    carried = dict(_operator_settings(workspace, (workspace / ".git").exists(), version))
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    ignore = Path(os.path.expanduser(carried.pop("core.excludesfile", usual)))
    for key, variable in (("user.name", "GIT_AUTHOR_NAME"), ("user.email", "GIT_AUTHOR_EMAIL")):
        if value := os.environ.get(variable):
            carried[key] = value
    readable = ignore.is_absolute() and not is_steerable(ignore, changeable)
    patterns = git_layout.read_small(ignore) if readable else None
    return carried, patterns or b""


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
def _operator_settings(workspace: Path, *_version: object) -> tuple[tuple[str, str], ...]:
    """Git is asked in the workspace, so that an identity under `includeIf` is the one that applies there."""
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
    return tuple((key, value) for scope, (key, _, value) in records if scope in ("system", "global"))
