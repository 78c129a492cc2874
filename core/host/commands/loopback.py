"""A private network with nothing but loopback, which several commands can share. All of this blocks."""

import ctypes
import os
import socket
import subprocess
from dataclasses import dataclass

_LIBC = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True, slots=True)
class Loopback:
    """Open descriptors keep the namespaces alive, so it needs no process, and goes with its last holder."""

    user: int
    network: int

    @classmethod
    def make(cls, bwrap: str) -> "Loopback | None":
        """Makes a network with only a loopback.

        Bubblewrap does it, since a security module may let no other program make namespaces.
        """
        options = ("--unshare-user", "--unshare-net", "--ro-bind", "/", "/")
        pipe, command = subprocess.PIPE, [bwrap, *options, "/bin/sh", "-c", "echo $$; read _"]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env={}) as maker:
            assert maker.stdout
            if not (line := maker.stdout.readline()):
                return None
            return cls(*(os.open(f"/proc/{int(line)}/ns/{name}", os.O_RDONLY) for name in ("user", "net")))

    @property
    def name(self) -> int:
        """Returns a number that only its copies share."""
        return os.fstat(self.network).st_ino

    def enter(self) -> None:
        """Moves this process into the loopback's namespaces. Only a process with one thread can do this."""
        for descriptor in (self.user, self.network):
            if _LIBC.setns(descriptor, 0):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def new_socket(self) -> socket.socket:
        """Makes a socket on the loopback, in a child process.

        A socket belongs to the network in which it was made, whoever holds it afterwards.
        """
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                if not (child := os.fork()):
                    try:
                        self.enter()
                        send_socket(theirs, socket.socket())
                    finally:
                        os._exit(0)
            os.waitpid(child, 0)
            return receive_socket(ours)

    def copy(self) -> "Loopback":
        return Loopback(os.dup(self.user), os.dup(self.network))

    def close(self) -> None:
        os.close(self.user)
        os.close(self.network)


def send_socket(channel: socket.socket, sent: socket.socket) -> None:
    socket.send_fds(channel, [b"s"], [sent.fileno()])


def receive_socket(channel: socket.socket) -> socket.socket:
    if not (descriptors := socket.recv_fds(channel, 1, 1)[1]):
        raise ConnectionError("The sandbox's network can't be entered")
    return socket.socket(fileno=descriptors[0])


def adopt_orphans() -> None:
    _LIBC.prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
