"""Which files make up the toolchains on the gateway's PATH. All of this blocks.

A toolchain's folder often holds credentials too, as `~/.cargo` does. So the folder is never shown whole:
only the parts that are known to be programs and libraries are, and what looks like a key in them is covered.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from core.host.git_layout import real_path
from core.host.sandbox.links import is_steerable, root_of
from core.host.sandbox.tokens import holds_token
from core.host.sandbox.view import SYSTEM_FOLDERS

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_SYSTEM = tuple(f"{folder}/" for folder in SYSTEM_FOLDERS)
_SCRIPT_BYTES = 2**16
_LIBRARIES = ("lib", "lib64", "libexec", "include")
# The key is a path that marks a kind of installation, and the value names its further parts.
_PARTS = {
    "pyvenv.cfg": ("pyvenv.cfg", "share"),
    # The hooks in pyenv.d are left out. They rewrite the read-only shims, and so fail every `pip install`.
    "shims": ("bin", "shims", "versions", "version", "installs", "plugins", "rbenv.d"),
    "conda-meta": ("bin", "conda-meta", "envs", "share", "ssl", "x86_64-conda-linux-gnu"),
    "pkg/tool": ("pkg", "src", "api", "misc", "go.env", "VERSION"),
    "lib/modules": ("conf", "jmods", "release"),
    "bin/m2.conf": ("boot", "conf/logging"),
    "Cellar": ("Cellar", "opt", "share", "Homebrew/Library", "Homebrew/bin"),
    "tools/image": ("tools",),
}
# A program keeps these parts elsewhere: in the folder that the variable names, or else in the usual one.
_COMPANIONS = (
    ("rustup", "RUSTUP_HOME", "~/.rustup", ("toolchains", "settings.toml", "update-hashes")),
    ("uv", "UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", (".",)),
    ("asdf", "", "~", (".tool-versions",)),
)
_VARIABLES = (
    *("PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR", "JAVA_HOME", "GOROOT"),
    *("ASDF_DATA_DIR", "VOLTA_HOME", "DOTNET_ROOT"),
)
_VERSION_VARIABLES = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")
_VERSION_FOLDERS = ("versions", "installs", "envs", "toolchains", "python")
_SECRET_NAME = re.compile(
    r"\.(ssh|gnupg|aws|azure|kube|docker|netrc|npmrc|yarnrc(\.yml)?|pypirc|condarc|pgpass|git-credentials)"
    r"|\.env(rc|\..*)?|.*\.env|npmrc|pip\.conf|auth\.json|settings(-security)?\.xml|gradle\.properties"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?|.*\.(key|p12|pfx|ppk|keystore)"
    r"|(.*[._-])?(credentials?|secrets?|tokens?|passwords?|api[_-]?keys?)(\.(toml|json|ya?ml|txt|ini))?",
    re.IGNORECASE,
)


def is_secret(path: Path) -> bool:
    """Whether a path looks like a credential.

    A program may have any name, as `git-credential` does, but a script may hold no token.
    Other files are judged by name and start.
    """
    named = bool(_SECRET_NAME.fullmatch(path.name))
    if not os.path.isfile(path):
        return named and path.name.startswith(".")
    with suppress(OSError), path.open("rb") as file:
        start = file.read(100)
        if start.startswith(b"\x7fELF"):
            return False
        is_script = start.startswith(b"#!") or (b"\0" not in start and os.access(path, os.X_OK))
        if is_script and holds_token(start + file.read(_SCRIPT_BYTES)):
            return True
        return not start.startswith(b"#!") and (named or b"PRIVATE KEY" in start)
    return False


def list_folder(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in sorted(os.listdir(folder))]
    return []


class Toolchains:
    def __init__(self, path: Sequence[str], changeable: Sequence[Path]) -> None:
        """Finds the toolchains that the `PATH` leads to.

        Nothing is taken from the `changeable` folders, since a command could have put it there.
        """
        self.shown: set[Path] = set()
        self.secret: set[Path] = set()
        self.variables = {name: os.environ[name] for name in _VERSION_VARIABLES if name in os.environ}
        self._changeable = changeable
        self._home = real_path(Path(os.path.expanduser("~")))
        self._stamps: dict[str, int] = {}
        self._visited: set[Path] = set()
        self._followed: set[Path] = set()
        for entry in path:
            self._add_programs(Path(entry))
            if root_of(real := real_path(Path(entry)), SYSTEM_FOLDERS):
                self._follow_all(real)
        for program, variable, usual, parts in _COMPANIONS:
            if shutil.which(program):
                folder = Path(os.environ.get(variable) or os.path.expanduser(usual))
                self._add_parts(folder, parts)
                self.variables |= {variable: str(folder)} if variable and folder.is_dir() else {}
        for name in _VARIABLES:
            if os.path.isabs(value := os.environ.get(name, "")):
                self._add_programs(Path(value, "bin"))
                self.variables[name] = value

    def is_current(self) -> bool:
        return all(_stamp(folder) == stamp for folder, stamp in self._stamps.items())

    def _add_programs(self, folder: Path) -> None:
        if folder in self._visited or not self._allowed(folder):
            return
        self._visited.add(folder)
        entries = self._list(folder)
        prefix = real_path(folder)
        if prefix.name in _PROGRAM_FOLDERS:
            self._show(folder)
            prefix = prefix.parent
        else:
            # A folder of another name may hold anything, so only its programs are shown.
            for entry in entries:
                if _is_program(str(entry)) and not is_secret(entry):
                    self._show(entry)
        if entries and not self._home.is_relative_to(prefix):
            marked = [
                part for mark, parts in _PARTS.items() if os.path.exists(prefix / mark) for part in parts
            ]
            self._add_parts(prefix, (*_LIBRARIES, *marked))
        self._follow_all(folder)

    def _follow_all(self, folder: Path) -> None:
        if (real := real_path(folder)) in self._followed:
            return
        self._followed.add(real)
        self._stamps[str(folder)] = _stamp(str(folder))
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink() and "/" in (text := os.readlink(entry)) and _is_program(entry.path):
                    target = os.path.normpath(os.path.join(real, text))
                    if not (target.startswith((*_SYSTEM, "/etc/")) and _leads_into_system(entry.path)):
                        self._follow(Path(entry), Path(target))

    def _follow(self, link: Path, target: Path) -> None:
        """Shows what a link leads to, since installers such as pipx and uv put only that on the PATH."""
        if target.is_relative_to("/etc/alternatives") and not is_steerable(target, self._changeable):
            target = real_path(target)
        if not self._allowed(target) or target.parent == link.parent:
            return
        if target.parent.name in _PROGRAM_FOLDERS:
            self._add_programs(target.parent)
        elif not is_secret(target):
            self._show(target)

    def _add_parts(self, folder: Path, parts: Sequence[str]) -> None:
        self._stamps[str(folder)] = _stamp(str(folder))
        for part in parts:
            self._show(folder / part)

    def _show(self, path: Path) -> None:
        if path not in self.shown and os.path.exists(path) and self._allowed(path):
            self.shown.add(path)
            self.secret.update(self._secrets(real_path(path), 3 if path.name in _VERSION_FOLDERS else 1))

    def _secrets(self, folder: Path, depth: int) -> Iterator[Path]:
        for entry in self._list(folder):
            if os.path.islink(entry):
                continue
            if is_secret(entry):
                yield entry
            elif depth > 1 and os.path.isdir(entry) and entry.name not in (*_LIBRARIES, "share"):
                yield from self._secrets(entry, depth - 1)

    def _allowed(self, path: Path) -> bool:
        real = real_path(path)
        apart = root_of(self._home, [real]) or root_of(real, (*SYSTEM_FOLDERS, *self._changeable))
        return not apart and not is_steerable(path, self._changeable)

    def _list(self, folder: Path) -> list[Path]:
        self._stamps[str(folder)] = _stamp(str(folder))
        return list_folder(folder)


def _leads_into_system(link: str) -> bool:
    """The kernel is asked, since `realpath` takes long over the hundreds of links in the system's folders."""
    held = os.open(link, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{held}").startswith(_SYSTEM)
    finally:
        os.close(held)


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _stamp(folder: str) -> int:
    try:
        return os.stat(folder).st_ctime_ns
    except OSError:
        return 0
