"""The files without which the running Python can't start in a sandbox. All of this blocks."""

import os
import re
import subprocess
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path

from core.host.git_layout import real_path
from core.host.sandbox.links import root_of
from core.host.sandbox.view import SYSTEM_FOLDERS

PYTHON = real_path(Path(sys.executable))
_FOR_WHEELS = ("libstdc++.so.6", "libz.so.1", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0")
"""A compiled package may expect these of the machine."""
_MAPPED = re.compile(r" (/.*\.so[.\d]*)$", re.MULTILINE)
_LISTED = re.compile(r"^\t(?:\S+ => )?(/.*?)(?: => .*)? \(0x", re.MULTILINE)
_TRACE_SECONDS = 20


def library_path() -> dict[str, str]:
    """Leaves out empty and relative entries, by which git and ripgrep would load a workspace's libraries."""
    folders = filter(os.path.isabs, re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", "")))
    return {"LD_LIBRARY_PATH": path} if (path := ":".join(folders)) else {}


@cache
def files() -> tuple[Path, ...]:
    """Returns the program and its libraries, and its loader if that lies elsewhere, as Homebrew's does."""
    prefixes = (Path(sys.base_prefix), PYTHON.parents[1])
    own = [PYTHON, *(prefix / name for prefix in prefixes for name in ("lib", "lib64"))]
    usual = [*SYSTEM_FOLDERS, *map(real_path, own)]
    if any(not root_of(each, usual) for each in _mapped()):
        own += (each for named in _loaded() for each in (named, real_path(named)))
    return tuple(each for each in dict.fromkeys(own) if each == PYTHON or not root_of(each, SYSTEM_FOLDERS))


def _mapped() -> list[Path]:
    with suppress(OSError):
        found = _MAPPED.findall(os.fsdecode(Path("/proc/self/maps").read_bytes()))
        return [Path(each) for each in set(found) if "-packages/" not in each]
    return []


def _loaded() -> list[Path]:
    """Asks the loader for every library that the standard library can need.

    The kernel's list lacks those that are not in use yet, and the links by which they are found.
    """
    modules = Path(sysconfig.get_path("platstdlib", vars={"platbase": sys.base_exec_prefix}), "lib-dynload")
    preloaded = " ".join([*(f"./{each.name}" for each in modules.glob("*.so")), *_FOR_WHEELS])
    with suppress(OSError, subprocess.SubprocessError):
        listed = subprocess.run(
            [PYTHON, "-V"],
            env={"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": preloaded, **library_path()},
            cwd=modules if modules.is_dir() else "/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRACE_SECONDS,
        )
        return [Path(os.path.normpath(each)) for each in _LISTED.findall(os.fsdecode(listed.stdout))]
    return []
