"""Which of the machine's files a sandboxed command sees."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "nix/store")
# The rest of /etc holds passwords, keys, and package sources with tokens in them.
_ETC = (
    *("passwd", "group", "nsswitch.conf", "hosts", "host.conf", "resolv.conf", "gai.conf"),
    *("services", "protocols", "localtime", "timezone", "os-release", "debian_version", "locale.alias"),
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "mime.types", "fonts", "terminfo"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust", "java*", "python3*", "perl", "maven/m2.conf"),
)

Access = Literal["read", "write", "scratch", "hidden"]


class View:
    """The innermost rule decides, so that folders may nest in any way. Blocks."""

    def __init__(self, workspace: Path, readable: Sequence[Path], hidden: Sequence[Path]) -> None:
        system = [Path("/", name) for name in _SYSTEM]
        system += [path for pattern in _ETC for path in Path("/etc").glob(pattern)]
        # A command could turn what lies in the workspace into a link to anywhere.
        wanted = system + [path.absolute() for path in readable if not path.is_relative_to(workspace)]
        self._shown = {path: _real(path) for path in wanted if os.path.exists(path)}
        self._rules: dict[Path, Access] = {Path("/tmp"): "scratch"}
        self.home = _real(Path(os.path.expanduser("~")))
        if self.home == Path("/") or not os.path.isdir(self.home):
            self.home = Path("/tmp")
        self._rules[self.home] = "scratch"
        self._rules.update(dict.fromkeys(self._shown.values(), "read"))
        self._rules[workspace] = "write"
        for path in sorted(map(_real, hidden)):
            if path != workspace and os.path.exists(path) and self._exposes(path):
                self._rules[path] = "hidden"

    def shows(self, path: Path) -> bool:
        named = self._exposes(path) or any(path.is_relative_to(shown) for shown in self._shown)
        return named and self._exposes(_real(path))

    def arguments(self) -> list[str]:
        """For bubblewrap, which mounts in the order given."""
        mounts: list[str] = []
        sealed = ["--remount-ro", "/"]
        for path, access in sorted(self._rules.items()):
            name = str(path)
            if access in ("read", "write"):
                mounts += ["--ro-bind" if access == "read" else "--bind", name, name]
            elif access == "scratch":
                mounts += ["--tmpfs", name]
            elif path.is_dir():
                mounts += ["--tmpfs", name]
                sealed += ["--remount-ro", name]
            else:
                mounts += ["--ro-bind", os.devnull, name]
        for path, real in self._shown.items():
            if path != real and not self._exposes(path) and self._shown.keys().isdisjoint(path.parents):
                mounts += ["--symlink", str(real), str(path)]
        return [*mounts, "--proc", "/proc", "--dev", "/dev", *sealed]

    def _exposes(self, path: Path) -> bool:
        rules = (self._rules[each] for each in (path, *path.parents) if each in self._rules)
        return next(rules, "hidden") in ("read", "write")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
