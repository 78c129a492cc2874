"""Which of the machine's files a sandboxed command sees."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from core.host.git_layout import real_path
from core.host.sandbox import etc
from core.host.sandbox.links import root_of

SYSTEM_FOLDERS = tuple(
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "nix/store")
)
_ETC, _TMP = Path("/etc"), Path("/tmp")
_OWN_ETC_FILES = ("passwd", "gitconfig", "gitignore")

PathAccess = Literal["read", "write", "hidden"]
_Mounts = Mapping[Path, list[str]]
"""Each target has its option and its source."""


class SandboxView:
    """The innermost rule decides, so that folders may nest in any way. Making a view blocks."""

    def __init__(
        self,
        writable: Sequence[Path],
        readable: Iterable[Path],
        hidden: Iterable[Path],
        replaced: Sequence[Path] = (),
    ) -> None:
        """Works out what a sandbox shows. The writable and the replaced paths are already resolved.

        A `replaced` folder is shown as a sifted copy, so whatever is shown inside it has a mount of its own.
        """
        self._replaced = replaced
        wanted = list(SYSTEM_FOLDERS)
        resolved = cache(real_path)
        for path in map(Path.absolute, readable):
            # A command could turn what lies in a writable folder into a link to anywhere.
            if not any(root_of(resolved(each), writable) for each in path.parents):
                wanted += _top_folders() if path == Path("/") else [path]
        # Nothing can be mounted inside the copy of /etc, so then its parts are mounted one by one.
        self._copies_etc = not any(root_of(path, [_ETC]) for path in (*wanted, *writable))
        if not self._copies_etc:
            wanted += map(Path, etc.harmless_parts())
        self._shown = {path: real_path(path) for path in wanted if os.path.exists(path)}
        self._rules: dict[Path, PathAccess] = {}
        hiding = sorted(map(real_path, hidden))
        for path in sorted({*self._shown.values(), *replaced}):
            if (
                not self._exposes(path)
                or root_of(path, hiding)
                or self._ruler(path) in replaced
                or path in replaced
            ):
                self._rules[path] = "read"
        self._rules.update(dict.fromkeys(writable, "write"))
        for path in hiding:
            if path not in writable and os.path.exists(path) and self._exposes(path):
                self._rules[path] = "hidden"
        self._links = {
            path: real
            for path, real in self._shown.items()
            if path != real and not self._exposes(path) and self._shown.keys().isdisjoint(path.parents)
        }
        tops = (path for path in self._rules if not root_of(path.parent, replaced))
        self.paths = [*(path for path in tops if self._rules[path] != "hidden"), *self._links]
        self.names_in_tmp = {path.parts[2] for path in self.paths if root_of(path, [_TMP]) and path != _TMP}

    def shows(self, path: Path) -> bool:
        """Whether the sandbox shows a path. A folder counts as shown if something directly inside it is."""
        named = self._exposes(path) or bool(root_of(path, list(self._shown)))
        return (named and self._exposes(real_path(path))) or any(path == each.parent for each in self._shown)

    def holds(self, real: Path) -> bool:
        """Whether the file itself is there, and not what a sifted copy has under its name."""
        return self._exposes(real) and self._ruler(real) not in self._replaced

    def mounted_in(self, folder: Path) -> list[Path]:
        return [path for path in self._rules if path != folder and self._ruler(path.parent) == folder]

    def arguments(self, lasting: _Mounts, staged_etc: Path, extra: _Mounts) -> list[str]:
        """Returns bubblewrap's arguments for the mounts.

        The view's own mounts overrule the `lasting` ones, and the `extra` ones overrule all.
        """
        mounts = dict(lasting)
        sealed = [Path("/"), Path("/dev")]
        # Bubblewrap must not make mount points in the lasting /tmp, where a command could have put links.
        for path in (_TMP / name for name in self.names_in_tmp):
            if path not in self._rules and path not in self._links and not self._exposes(path):
                mounts[path] = ["--tmpfs"]
                sealed.append(path)
        for path, access in self._rules.items():
            if access != "hidden":
                mounts[path] = ["--ro-bind" if access == "read" else "--bind", str(path)]
            elif path.is_dir():
                mounts[path] = ["--tmpfs"]
                sealed.append(path)
            else:
                mounts[path] = ["--ro-bind", os.devnull]
        mounts |= {path: ["--symlink", str(real)] for path, real in self._links.items()}
        if self._copies_etc:
            mounts[_ETC] = ["--ro-bind", str(staged_etc)]
        elif _ETC not in self._rules:
            mounts |= {_ETC / name: ["--ro-bind", str(staged_etc / name)] for name in _OWN_ETC_FILES}
        mounts |= extra
        words = ["--proc", "/proc", "--dev", "/dev"]
        words += [word for path in sorted(mounts, key=str) for word in (*mounts[path], str(path))]
        return words + [word for path in sealed for word in ("--remount-ro", str(path))]

    def _exposes(self, path: Path) -> bool:
        return (ruler := self._ruler(path)) is not None and self._rules[ruler] != "hidden"

    def _ruler(self, path: Path) -> Path | None:
        """Returns the innermost path with a rule that holds this one."""
        return next((each for each in (path, *path.parents) if each in self._rules), None)


def _top_folders() -> list[Path]:
    return [path for path in Path("/").iterdir() if path.name not in ("proc", "dev", "tmp", "sandbox")]
