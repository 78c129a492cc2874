"""Whether bubblewrap works here, and how it is called. All of this blocks."""

import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

_PROBE_SECONDS = 20
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--new-session")
# In a namespace of its own a command could rename what is mounted in this one. Old versions lack the option.
_NO_NESTING = ("--unshare-user", "--disable-userns")


@dataclass(frozen=True, slots=True)
class Anchor:
    """A path in a writable folder that stays writable, and can be neither moved nor removed."""

    path: Path
    source: Path | None = None
    """This is shown there, in place of what the path holds."""


class Bubblewrap:
    def __init__(self, *, enabled: bool) -> None:
        self.program = shutil.which("bwrap") or ""
        self._hardening: Sequence[str] = _NO_NESTING
        self.problem = self._probe() if enabled else "the sandbox is turned off in the settings"
        """This says why no sandbox works here."""

    def launcher(self) -> list[str]:
        return [self.program, *_ISOLATION, *self._hardening]

    def trial(self, *options: str, prepare: Callable[[], None] | None = None) -> str | None:
        """Runs nothing in a sandbox, and says why that fails."""
        with ExitStack() as held:
            pins, descriptors = pinned_options([Path("/usr")], held)
            mounts = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", *pins]
            try:
                done = subprocess.run(
                    [*self.launcher(), *options, "--die-with-parent", *mounts, "/bin/sh", "-c", ":"],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    env={},
                    pass_fds=descriptors,
                    preexec_fn=prepare,
                    timeout=_PROBE_SECONDS,
                )
            except subprocess.TimeoutExpired:
                return f"bubblewrap did not start within {_PROBE_SECONDS} s"
            except (OSError, subprocess.SubprocessError) as error:
                return f"bubblewrap fails here: {error}"
        cause = done.stderr.decode(errors="replace").strip()[:300]
        return f"bubblewrap fails here: {cause}" if done.returncode else None

    def _probe(self) -> str | None:
        if not self.program:
            return "bubblewrap is not installed (it exists only for Linux)"
        if not self.trial():
            return None
        self._hardening = ()
        return self.trial()


def pinned_options(pins: Sequence[Path | Anchor], held: ExitStack) -> tuple[list[str], list[int]]:
    """Returns the options that mount these, and the descriptors that they name. A plain path is read-only.

    A path could be swapped for a link before it is mounted, and would then show whatever that points at.
    """
    options, descriptors = [], []
    for pin in pins:
        path, source = (pin.path, pin.source or pin.path) if isinstance(pin, Anchor) else (pin, pin)
        with suppress(OSError):
            folder = os.path.realpath(source.parent) if source != path else source.parent
            descriptor = os.open(source, os.O_PATH | os.O_NOFOLLOW)
            held.callback(os.close, descriptor)
            is_there = Path(os.readlink(f"/proc/self/fd/{descriptor}")) == Path(folder, source.name)
            if is_there and not stat.S_ISLNK(os.fstat(descriptor).st_mode):
                option = "--bind-fd" if isinstance(pin, Anchor) else "--ro-bind-fd"
                options += [option, str(descriptor), str(path)]
                descriptors.append(descriptor)
    return options, descriptors


def identity(path: Path | str) -> tuple[int, ...]:
    """Returns what differs once a mount of or on this path is out of date.

    A mount holds on to a folder that has been replaced, and comes off a file that has been.
    """
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino, 0 if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns
    return ()
