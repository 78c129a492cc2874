"""Bubblewrap for a pod. Parts of a pod's `/proc` are masked, so the kernel refuses to mount another.

A sandbox gets the pod's own instead. It then sees the command lines of the pod's other processes, but not
their files, memory or variables, which its user namespace keeps from it. This file also runs as a program.
"""

import os
import signal
import sys

_FRESH, _SHARED = [b"--proc", b"/proc"], [b"--ro-bind", b"/proc", b"/proc"]


def stand_in(code: os.PathLike[str]) -> None:
    """Puts this program ahead of bubblewrap on the host's `PATH`."""
    import shlex
    import shutil

    if not (real := shutil.which("bwrap")):
        return
    os.makedirs(folder := os.path.join(code, "programs"), exist_ok=True)
    with open(draft := os.path.join(folder, str(os.getpid())), "w") as file:
        file.write(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", __file__, real])} "$@"\n')
    os.chmod(draft, 0o700)
    os.replace(draft, os.path.join(folder, "bwrap"))
    os.environ["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])


def with_shared_proc(words: list[bytes]) -> list[bytes]:
    for at in range(len(words)):
        if words[at : at + 2] == _FRESH:
            return [*words[:at], *_SHARED, *words[at + 2 :]]
    return words


def _run(words: list[bytes]) -> None:
    if words[1:2] == [b"--args"]:
        options = int(words[2])
        given = os.pread(options, os.fstat(options).st_size, 0).split(b"\0")
        os.pwrite(options, b"\0".join(with_shared_proc(given)), 0)
    else:
        words = with_shared_proc(words)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a command would too.
        signal.signal(number, signal.SIG_DFL)
    os.execv(words[0], words)


if __name__ == "__main__":
    _run([os.fsencode(word) for word in sys.argv[1:]])
