"""The sandbox of the workers that parse strangers' files. All of this blocks."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from core.host.git_layout import real_path
from core.host.sandbox import interpreter
from core.host.sandbox.bubblewrap import Bubblewrap
from core.host.sandbox.view import SYSTEM_FOLDERS

CODE = Path(__file__).parents[3]
_ETC = ("ld.so.cache", "localtime", "mime.types")


def launcher(shown: Path, hidden: Sequence[Path]) -> list[str]:
    """Returns the words that confine a worker, or none where bubblewrap doesn't work.

    It has no network, and reads only Python, the program, and the folder `shown`.
    """
    if (bubblewrap := _bubblewrap()).problem:
        return []
    words = [
        *bubblewrap.launcher(),
        "--die-with-parent",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
    ]
    for path in (readable := _runtime()):
        words += ["--ro-bind-try", str(path), str(path)]
    for path in map(real_path, hidden):
        if any(each in path.parents for each in readable) and path.exists():
            words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    return [*words, "--ro-bind", str(shown), str(shown.absolute())]


def _runtime() -> list[Path]:
    """A checkout and the working folder are on Python's path too, but may hold anything."""
    apart = {CODE, Path.cwd(), Path.home(), *Path.home().parents}
    searched = (Path(os.path.abspath(each)) for each in sys.path if each)
    wanted = {
        *SYSTEM_FOLDERS,
        *interpreter.files(),
        *(Path("/etc", name) for name in _ETC),
        *(CODE / name for name in ("adapters", "core", "gateway")),
        *(each for each in searched if each not in apart or each.name.endswith("-packages")),
    }
    return sorted(each for each in wanted if wanted.isdisjoint(each.parents))


@cache
def _bubblewrap() -> Bubblewrap:
    return Bubblewrap(enabled=True)
