"""Forks the tests' hosts from a process that has done a host's imports, which are most of its start.

The gateway starts a small stand-in, which hands over its streams and variables, and lasts as long as the
host. The host itself is the real one. The stories and `test_seam.py` start theirs as a gateway does.
"""

import marshal
import os
import select
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_STAND_IN = """
import _socket, _struct, marshal, posix
server = _socket.socket(_socket.AF_UNIX)
server.connect({address!r})
streams = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, _struct.pack("3i", 0, 1, 2)
server.sendmsg([b"h"], [streams])
server.sendall(marshal.dumps((posix.environ, posix.umask(0))))
server.shutdown(_socket.SHUT_WR)
posix.closerange(0, 3)
server.recv(1)
posix._exit(0)
"""


@contextmanager
def serving():
    """Gives the stand-in's code."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/hosts")
        listener.listen(64)
        command = [sys.executable, "-I", "-S", "-Xutf8", __file__, str(listener.fileno())]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], cwd="/", env={"LANG": "C.UTF-8"}
        ):
            listener.close()
            yield _STAND_IN.format(address=address)


def _serve(listener):
    """Ends with its standard input."""
    sys.path.append(str(Path(__file__).resolve().parents[1]))
    from core.host import messages, server
    from core.host.codec import prepare
    from core.host.commands.running import Launch
    from core.host.repositories import operations  # noqa: F401
    from core.host.snapshots import diffs, moves, taking  # noqa: F401

    for kind in (messages.Setup, messages.Call, messages.Start, Launch):
        prepare(kind)
    while 0 not in select.select([0, listener], [], [])[0]:
        with listener.accept()[0] as stand_in:
            if not os.fork():
                listener.close()
                _become_host(stand_in, server.main)
        while _has_reaped():
            pass


def _has_reaped():
    try:
        return os.waitpid(-1, os.WNOHANG)[0]
    except ChildProcessError:
        return False


def _become_host(stand_in, main):
    try:
        os.setsid()
        for number, descriptor in enumerate(socket.recv_fds(stand_in, 1, 3)[1]):
            os.dup2(descriptor, number)
            os.close(descriptor)
        with stand_in.makefile("rb") as sent:
            variables, mask = marshal.loads(sent.read())
        os.umask(mask)
        os.environb.clear()
        os.environb.update(variables)
        # A keeper outlives its host, and must not keep the stand-in waiting.
        os.register_at_fork(after_in_child=stand_in.close)
        main()
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
