"""The sandbox's `/etc`, which is a copy of the harmless parts of the machine's. All of this blocks.

One mount of a copy is much quicker than a mount for each part, and the copy can hold files of our own.
"""

import glob
import hashlib
import os
import pwd
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

# The rest of /etc holds passwords, keys, and package sources with tokens in them.
_HARMLESS = (
    *("passwd", "group", "nsswitch.conf", "hosts", "host.conf", "resolv.conf", "gai.conf"),
    *("services", "protocols", "localtime", "timezone", "os-release", "debian_version", "locale.alias"),
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "mime.types", "fonts", "terminfo"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust", "java*", "python3*", "perl"),
    *("maven/m2.conf", "maven/logging"),
)
_FOR_OPERATIONS = ("/etc/group", "/etc/nsswitch.conf", "/etc/localtime", "/etc/ld.so.cache")
"""Python, git and ripgrep need no more, unless git is reached through the alternatives, which are many."""


def harmless_parts() -> tuple[str, ...]:
    return _parts(os.stat("/etc").st_ctime_ns)


@cache
def passwd_with_home(home: Path) -> bytes:
    """Returns an `/etc/passwd` with this home, since Java and ssh look there and ignore the variable."""
    name = "sandbox"
    with suppress(KeyError):
        name = pwd.getpwuid(os.getuid()).pw_name
    own = f"{name}:x:{os.getuid()}:{os.getgid()}::{home}:/bin/bash\n"
    return os.fsencode(own + "nobody:x:65534:65534::/nonexistent:/bin/false\n")


def staged_etc(store: Path, own_files: Mapping[str, bytes], *, whole: bool = True) -> Path:
    """Returns a copy of the harmless parts of `/etc`.

    A copy never changes, since commands may be using it. A change to its sources makes a new one.
    """
    stamps = {}
    for part in harmless_parts() if whole else _for_operations():
        with suppress(OSError):
            stamps[part] = os.stat(part).st_ctime_ns

    def fill(draft: Path) -> None:
        for part in stamps:
            _copy(Path(part), draft / Path(part).relative_to("/etc"))
        for name, content in own_files.items():
            (draft / name).write_bytes(content)

    return staged(store / hashlib.sha256(ascii((stamps, own_files)).encode()).hexdigest()[:16], fill)


def staged(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Makes a folder in one step unless it is there, and marks it as used."""
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            fill(draft)
            # Another command may have made the same copy meanwhile.
            with suppress(OSError):
                draft.rename(folder)
    os.utime(folder)
    return folder


@cache
def _for_operations() -> tuple[str, ...]:
    return (*_FOR_OPERATIONS, *["/etc/alternatives"] * os.path.islink(shutil.which("git") or ""))


@cache
def _parts(_stamp: int) -> tuple[str, ...]:
    return tuple(path for pattern in _HARMLESS for path in sorted(glob.glob(f"/etc/{pattern}")))


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        target.mkdir(exist_ok=True)
        real = os.path.realpath(source)
        with suppress(PermissionError), os.scandir(source) as children:
            for child in children:
                if child.is_symlink():
                    os.symlink(os.path.join(real, os.readlink(child)), f"{target}/{child.name}")
                else:
                    _copy(Path(child), target / child.name)
    elif source.name == "localtime" and source.is_symlink():
        # Programs read the time zone's name from this link.
        target.symlink_to(source.resolve())
    elif source.is_file() and os.access(source, os.R_OK):
        shutil.copyfile(source, target)
