"""Whether bubblewrap works here, and how it is called. All of this blocks."""

import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

_PROBE_SECONDS = 20
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--new-session")
# In a namespace of its own a command could rename what is mounted in this one. Old versions lack the option.
_NO_NESTING = ("--unshare-user", "--disable-userns")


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


def pinned_options(paths: Sequence[Path], held: ExitStack) -> tuple[list[str], list[int]]:
    """Returns the options that make these read-only, and the descriptors that they name.

    A path could be swapped for a link before it is mounted, and would then show whatever that points at.
    """
    options, descriptors = [], []
    for path in paths:
        with suppress(OSError):
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            held.callback(os.close, descriptor)
            if not stat.S_ISLNK(os.fstat(descriptor).st_mode):
                options += ["--ro-bind-fd", str(descriptor), str(path)]
                descriptors.append(descriptor)
    return options, descriptors
