"""Stands in for `ssh`. Each host is this machine, with a home of its own under a folder.

What goes to a host is late by the seconds in the file `delay`. A link is cut when the file `cut` grows.
While the file `apart` exists, hosts leave the first core to the gateway, as other machines would.
"""

import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path


def install(folder, delay=0.0):
    """Returns a PATH that leads to it."""
    (folder / "bin").mkdir(parents=True)
    (folder / "delay").write_text(str(delay))
    (folder / "cut").touch()
    (script := folder / "bin/ssh").write_text(
        f'#!/bin/sh\nexec {sys.executable} -IS {__file__} {folder} "$@"\n'
    )
    script.chmod(0o755)
    return f"{script.parent}:{os.environ['PATH']}"


def entry(host):
    return {"ssh": host, "python": sys._base_executable}


def main(folder, host, command):
    if (folder / "apart").exists() and (cores := sorted(os.sched_getaffinity(0))[1:]):
        os.sched_setaffinity(0, cores)
    (home := folder / host).mkdir(exist_ok=True)
    variables, delay = os.environ | {"HOME": str(home)}, float((folder / "delay").read_text())
    child = subprocess.Popen(["sh", "-c", command], stdin=subprocess.PIPE, env=variables, bufsize=0)
    cuts, under_way = (folder / "cut").stat().st_size, queue.SimpleQueue()

    def take():
        while data := os.read(0, 2**16):
            under_way.put((time.monotonic() + delay, data))
        under_way.put(None)

    def give():
        while piece := under_way.get():
            time.sleep(max(0, piece[0] - time.monotonic()))
            child.stdin.write(piece[1])
        child.stdin.close()

    for work in (take, give):
        threading.Thread(target=work, daemon=True).start()
    while child.poll() is None:
        time.sleep(0.1)
        if (folder / "cut").stat().st_size != cuts:
            child.kill()
            with (folder / "felt").open("a") as felt:
                felt.write("x")
            break
    os._exit(255)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[-2:])
