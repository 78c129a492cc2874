"""The first code that runs on a far machine. It says what is there, installs the host and becomes it.

It is sent as text, so it imports nothing of Sidegate's. Its syntax suits an old Python, which it must report.
"""

from __future__ import annotations

import fcntl
import hashlib
import importlib
import io
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

MARK = "sidegate-host "
"""A login script may print first, so the gateway looks for this."""
OLDEST_PYTHON = (3, 11)
_PROGRAMS = ("bash", "git", "rg", "bwrap")
_INSTALLERS = ("apt-get", "apk", "dnf")


class _Input(io.RawIOBase):
    """An engine may keep this open after the gateway has gone, so a long silence ends the process."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        return os.readv(0, [buffer])


def main(order: dict[str, Any]) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    sys.stdin = io.TextIOWrapper(io.BufferedReader(_Input(order["silence"])))
    for name in ("SSH_CLIENT", "SSH2_CLIENT"):  # With either, bash reads ~/.bashrc before each command.
        os.environ.pop(name, None)
    state = Path(os.path.realpath(os.path.expanduser(order["state"])))
    facts = {
        "system": sys.platform,
        "python": sys.version_info[:3],
        "missing": [name for name in _PROGRAMS if not shutil.which(name)],
        "installer": next(filter(shutil.which, _INSTALLERS), ""),
        "state": str(state),
    }
    if sys.version_info < OLDEST_PYTHON:
        return _say(facts)
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    (versions := state / "sandbox/code").mkdir(mode=0o700, parents=True, exist_ok=True)
    code = versions / order["digest"]
    with open(versions / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Keepers inherit this lock, so a version stays for as long as one of its jobs runs.
        fcntl.flock(os.open(f"{code}.used", os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_SH)
        _remove_unused(versions)
        facts["identity"] = _identity(state / "sandbox/identity")
    installed = code.is_dir()
    _say({**facts, "installed": installed})
    if not installed:
        _install(sys.stdin.buffer.read(order["size"]), code)
    sys.path.append(str(code))
    if order["masked"]:
        importlib.import_module("core.host.sandbox.masked").stand_in(code)
    importlib.import_module("core.host.server").main()


def _say(facts: dict[str, Any]) -> None:
    print(f"\n{MARK}{json.dumps(facts)}", flush=True)


def _identity(file: Path) -> str:
    """Returns the state folder's identity, which is made at first use.

    It lasts for life, so the gateway can tell the folder from an empty one in its place.
    """
    if not file.exists():
        with open(draft := file.with_suffix(".new"), "w") as opened:
            print(os.urandom(16).hex(), file=opened, flush=True)
            os.fsync(opened.fileno())
        draft.rename(file)
    return file.read_text().strip()


def _install(archive: bytes, code: Path) -> None:
    import zipfile

    if hashlib.sha256(archive).hexdigest() != code.name:
        sys.exit("The host's code arrived damaged.")
    with tempfile.TemporaryDirectory(prefix=f"{code.name}.", dir=code.parent) as scratch:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(draft := Path(scratch, "code"))
        try:
            draft.rename(code)
        except OSError:
            if not code.is_dir():  # Otherwise another connection was quicker.
                raise


def _remove_unused(versions: Path) -> None:
    for marker in versions.glob("*.used"):
        with open(marker, "w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if (code := marker.with_suffix("")).is_dir():  # Half of it must never pass for the whole.
                code.rename(f"{code}.{os.urandom(4).hex()}")
            for folder in versions.glob(f"{code.name}.*"):
                shutil.rmtree(folder, ignore_errors=True)
            marker.unlink()
