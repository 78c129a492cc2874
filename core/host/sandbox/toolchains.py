"""Which files make up the toolchains on the gateway's PATH. All of this blocks.

A toolchain's folder often holds credentials too, as `~/.cargo` does. So the folder is never shown whole:
only the parts that are known to be an installer's are, and what is named like a key in them is covered.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from core.host.git_layout import real_path
from core.host.sandbox import layouts
from core.host.sandbox.installed import Programs, Reader, is_binary, is_program
from core.host.sandbox.layouts import LIBRARIES, layouts_of, matching
from core.host.sandbox.links import is_steerable, root_of
from core.host.sandbox.view import SYSTEM_FOLDERS

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_SYSTEM = tuple(f"{folder}/" for folder in SYSTEM_FOLDERS)
_LOCAL_FOLDERS = (Path("/usr/local/bin"), Path("/usr/local/sbin"))
"""These system folders are the operator's to fill, and not the distribution's."""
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
    """Whether a path looks like a credential, by its name and its start.

    A program may have any name, as `git-credential` does.
    """
    named = bool(_SECRET_NAME.fullmatch(path.name))
    if not os.path.isfile(path):
        return named and path.name.startswith(".")
    with suppress(OSError), path.open("rb") as file:
        start = file.read(100)
        return not start.startswith((b"\x7fELF", b"#!")) and (named or b"PRIVATE KEY" in start)
    return False


def list_folder(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in sorted(os.listdir(folder))]
    return []


class Toolchains:
    def __init__(self, path: Sequence[str], changeable: Sequence[Path], *, owner: bool) -> None:
        """Finds the toolchains that the `PATH` leads to. A user gets only what is in the system's folders.

        Nothing is taken from the `changeable` folders, since a command could have put it there.
        """
        self.shown: set[Path] = set()
        self.secret: set[Path] = set()
        self.mixed: dict[Path, Programs] = {}
        """These folders may hold a person's scripts, and so are shown as sifted copies."""
        self.variables: dict[str, str] = {}
        self._changeable, self._owner = changeable, owner
        self._home = real_path(Path(os.path.expanduser("~")))
        self._stamps: dict[str, int] = {}
        self._visited: set[Path] = set()
        self._followed: set[Path] = set()
        self._installed: set[Path] = set()
        for folder in _LOCAL_FOLDERS:
            if real_path(folder) == folder:
                self._sort(folder, may_stay=True)
        if owner:
            self._add_owners(path)
        installed = list(self._installed)
        self.mixed = {folder: each for folder, each in self.mixed.items() if not root_of(folder, installed)}

    def is_current(self) -> bool:
        return all(_stamp(folder) == stamp for folder, stamp in self._stamps.items())

    def _add_owners(self, path: Sequence[str]) -> None:
        self.variables = {name: os.environ[name] for name in _VERSION_VARIABLES if name in os.environ}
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

    def _add_programs(self, folder: Path) -> None:
        if folder in self._visited or not self._allowed(folder):
            return
        self._visited.add(folder)
        if not self._list(folder):
            return
        real = real_path(folder)
        prefix = real.parent if real.name in _PROGRAM_FOLDERS else real
        known = layouts_of(prefix)
        if known:
            self._add_parts(prefix, [*LIBRARIES, *(part for each in known for part in each.parts)])
            self.secret.update(matching(prefix, *layouts.SETTINGS))
        elif not self._home.is_relative_to(prefix):
            self._add_parts(prefix, layouts.PACKAGES)
        if self._add_packages(real) or (known and prefix != real and all(each.sealed for each in known)):
            self._show(folder)
            self._follow_all(folder)
        else:
            self.shown.add(folder)
            self._sort(real, may_stay=prefix != real and layouts.is_for_binaries(prefix))

    def _sort(self, folder: Path, *, may_stay: bool) -> None:
        """Judges a folder file by file.

        One that `may_stay` is shown as it is while it holds nothing to withhold, which saves its mounts.
        """
        if folder in self._followed:
            return
        self._followed.add(folder)
        reader = Reader(folder)
        for entry in self._list(folder):
            reader.add(entry)
        found = reader.programs
        for name in (*found.binaries, *found.copied):
            self._stamp(folder / name)
        afar = (each for each in found.targets.values() if not root_of(each, SYSTEM_FOLDERS))
        if not may_stay or found.withheld or found.has_loose_files or not all(map(is_binary, afar)):
            self.mixed[folder] = found
        for target in reader.leads if self._owner else ():
            self._follow(target)

    def _follow_all(self, folder: Path) -> None:
        if (real := real_path(folder)) in self._followed:
            return
        self._followed.add(real)
        self._stamp(folder)
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink() and "/" in (text := os.readlink(entry)) and is_program(entry.path):
                    target = os.path.normpath(os.path.join(real, text))
                    if not (target.startswith((*_SYSTEM, "/etc/")) and _leads_into_system(entry.path)):
                        self._follow(Path(target))

    def _follow(self, target: Path) -> None:
        """Shows what a link leads to, since installers such as pipx and uv put only that on the PATH."""
        if not is_program(target) or not self._allowed(target):
            return
        binary = is_binary(real := real_path(target))
        for folder in (each.parent for each in _hops(target)):
            if folder.name in _PROGRAM_FOLDERS and (binary or layouts_of(real_path(folder).parent)):
                self._add_programs(Path(os.path.normpath(folder)))
        if not self._add_packages(real) and binary:
            self._stamp(real)
            self._show(Path(os.path.normpath(target)))

    def _add_packages(self, real: Path) -> bool:
        """Shows the `node_modules` that a path lies in, if there is one."""
        packages = [each for each in real.parents if each.name == "node_modules"]
        if packages:
            self._show(packages[-1])
        return bool(packages)

    def _add_parts(self, folder: Path, parts: Sequence[str]) -> None:
        self._stamp(folder)
        if os.path.isdir(folder / "lib"):
            self._stamp(folder / "lib")
        for part in matching(folder, *parts):
            self._show(part)

    def _show(self, path: Path) -> None:
        if path not in self.shown and os.path.exists(path) and self._allowed(path):
            self.shown.add(path)
            self._installed.add(real := real_path(path))
            if real.is_dir():
                self.secret.update(self._secrets(real, 3 if path.name in _VERSION_FOLDERS else 1))

    def _secrets(self, folder: Path, depth: int) -> Iterator[Path]:
        for entry in self._list(folder):
            if os.path.islink(entry):
                continue
            if is_secret(entry):
                yield entry
            elif depth > 1 and os.path.isdir(entry) and entry.name not in (*LIBRARIES, "share"):
                yield from self._secrets(entry, depth - 1)

    def _allowed(self, path: Path) -> bool:
        real = real_path(path)
        apart = root_of(self._home, [real]) or root_of(real, (*SYSTEM_FOLDERS, *self._changeable))
        return not apart and real != Path("/tmp") and not is_steerable(path, self._changeable)

    def _list(self, folder: Path) -> list[Path]:
        self._stamp(folder)
        return list_folder(folder)

    def _stamp(self, path: Path) -> None:
        self._stamps[str(path)] = _stamp(str(path))


def _hops(path: Path) -> Iterator[Path]:
    """Yields a path that exists, and each that its links lead on to."""
    yield path
    while path.is_symlink():
        yield (path := real_path(path.parent) / os.readlink(path))


def _leads_into_system(link: str) -> bool:
    """The kernel is asked, since `realpath` takes long over the hundreds of links in the system's folders."""
    held = os.open(link, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{held}").startswith(_SYSTEM)
    finally:
        os.close(held)


def _stamp(folder: str) -> int:
    try:
        return os.stat(folder).st_ctime_ns
    except OSError:
        return 0
