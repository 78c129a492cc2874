"""A script that runs one command, and leaves none of its processes behind.

Its standard input is a pipe from the gateway, which closes to stop the command or because the gateway died.
On Linux it adopts every orphan, so that not even a daemon escapes; elsewhere it has only the process group.
It starts for every command, so it imports little.
"""

import _thread
import os
import signal
import sys


def main(command: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
    try:
        leader = os.posix_spawnp(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # which Python ignores
        )
    except OSError as error:
        print(f"Can't run {command[0]}: {error.strerror}")
        return 127

    def stop_when_cut_off() -> None:
        os.read(0, 1)
        _kill(-leader)

    signal.signal(signal.SIGTERM, lambda *_: _kill(-leader))
    _thread.start_new_thread(stop_when_cut_off, ())
    while (ended := os.wait())[0] != leader:
        pass
    _kill(-leader)
    _sweep()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def _sweep() -> None:
    """Kill the adopted, whose own children are then adopted, until none are left."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    while killed := [child for child in _children() if _kill(child)]:
        for child in killed:
            os.waitpid(child, 0)


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(name))
        except (OSError, IndexError):  # it has just ended
            continue
    return children


def _kill(target: int) -> bool:
    try:
        os.kill(target, signal.SIGKILL)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
