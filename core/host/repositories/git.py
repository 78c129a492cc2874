"""The two ways to run git: on the operator's repository, and confined to one that commands can write."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile

from core.host.errors import GitError, GitMissing
from core.host.git_layout import GitCheckout, real_path
from core.host.sandbox.view import SYSTEM_FOLDERS

_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "TZ")
_UNATTENDED = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "GIT_TERMINAL_PROMPT": "0"}
_INERT = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_FILTER = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
_LFS = Path("/sandbox/bin/git-lfs")
"""A confined git finds Git LFS here, since it may be installed apart from git."""
_SECONDS = 500
_LARGEST_BYTES = 256_000_000


@dataclass(frozen=True, slots=True)
class Git:
    folder: Path
    variables: Mapping[str, str]
    launcher: Sequence[str] = ()
    settings: Mapping[str, str] = field(default_factory=_INERT.copy)

    def __call__(self, *arguments: str | Path, stdin: str = "", check: bool = True) -> str:
        return self.run(["git", *arguments], stdin, check=check).removesuffix("\n")

    def succeeds(self, *arguments: str | Path, stdin: str = "") -> bool:
        try:
            self(*arguments, stdin=stdin)
        except GitError:
            return False
        return True

    def script(self, text: str) -> str:
        """Runs several commands at the price of one sandbox."""
        return self.run(["sh", "-e"], text)

    def run(self, command: Sequence[str | Path], stdin: str = "", *, check: bool = True) -> str:
        with TemporaryFile() as output:
            self.pipe(command, os.fsencode(stdin), output.fileno(), check=check)
            if (size := os.fstat(output.fileno()).st_size) > _LARGEST_BYTES:
                raise GitError("The repository is too large to read.")
            return os.fsdecode(os.pread(output.fileno(), size, 0))

    def pipe(
        self, command: Sequence[str | Path], stdin: bytes | int, stdout: int, *, check: bool = True
    ) -> None:
        variables = {**_UNATTENDED, **self.variables, "GIT_CONFIG_COUNT": str(len(self.settings))}
        for number, (key, value) in enumerate(self.settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        with TemporaryFile() as errors:
            try:
                code = subprocess.run(
                    [*self.launcher, *command],
                    input=stdin if isinstance(stdin, bytes) else None,
                    stdin=stdin if isinstance(stdin, int) else None,
                    stdout=stdout,
                    stderr=errors,
                    cwd=self.folder,
                    env=variables,
                    timeout=_SECONDS,
                ).returncode
            except subprocess.TimeoutExpired:
                raise GitError(f"git took over {_SECONDS} s, and was ended.") from None
            complaint = os.pread(errors.fileno(), 2000, 0).decode(errors="replace").strip()
        if check and code:
            raise GitError(f"git failed: {complaint or f'exit code {code}'}")

    def config(self) -> list[tuple[str, str, str]]:
        """Returns the scope, key and value of each setting, as the operator's own git would find them."""
        fields = replace(self, settings={})("config", "--list", "--show-scope", "--null").split("\0")
        pairs = zip(fields[::2], (each.partition("\n") for each in fields[1::2]), strict=False)
        return [(scope, key, value if has_value else "true") for scope, (key, has_value, value) in pairs]

    def filters(self) -> frozenset[str]:
        return frozenset(found[1] for _, key, _ in self.config() if (found := _FILTER.fullmatch(key)))

    def without_filters(self, spared: Collection[str] = ()) -> "Git":
        """Returns a git with its filters off, since commands may have changed their programs."""
        names = self.filters().difference(spared)
        off = {"clean": "", "smudge": "", "process": "", "required": "false"}
        return self.setting({f"filter.{name}.{key}": value for name in names for key, value in off.items()})

    def setting(self, settings: Mapping[str, str]) -> "Git":
        return replace(self, settings={**self.settings, **settings})


def desk_git(checkout: GitCheckout) -> Git:
    """Returns a git with the operator's rights, which is only for a git folder that no command can write."""
    _program()
    variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return Git(
        checkout.tree, variables | {"GIT_DIR": str(checkout.git_folder), "GIT_WORK_TREE": str(checkout.tree)}
    )


def confined_git(mounts: Sequence[str | Path], variables: Mapping[str, str]) -> Git:
    """Returns a sandboxed git.

    Whatever a repository makes it run sees only the system's programs and these mounts.
    """
    if not (bubblewrap := shutil.which("bwrap")):
        raise GitError("bubblewrap is not installed.")
    program = real_path(Path(_program()))
    is_in_system = any(program.is_relative_to(folder) for folder in SYSTEM_FOLDERS)
    installed = [] if is_in_system else [program.parent.with_name(name) for name in ("bin", "lib", "libexec")]
    shown = (*SYSTEM_FOLDERS, Path("/etc/alternatives"), Path("/etc/ld.so.cache"), *installed)
    words: list[str | Path] = [bubblewrap, "--unshare-all", "--cap-drop", "ALL", "--new-session"]
    words += [word for path in shown for word in ("--ro-bind-try", path, path)]
    words += ["--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    words += [*(("--ro-bind", lfs, _LFS) if (lfs := shutil.which(_LFS.name)) else ()), *mounts]
    base = {"PATH": f"{program.parent}:{os.environ.get('PATH', os.defpath)}:{_LFS.parent}", "HOME": "/tmp"}
    base |= {"GIT_COMMITTER_NAME": "Sidegate", "GIT_COMMITTER_EMAIL": "sidegate@localhost"}
    return Git(Path("/"), {**base, **variables}, list(map(str, words)))


def _program() -> str:
    if not (git := shutil.which("git")):
        raise GitMissing("git is not installed.")
    return git
