"""The processes of one command, in a sandbox or bare. Whatever it leaves in the background ends with it."""

import os
import re
import resource
import shlex
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from core.host.commands.loopback import Loopback, adopt_orphans, receive_socket, send_socket
from core.host.commands.syscalls import seccomp_filter
from core.host.messages import Message
from core.host.policy import Keys, Limits, Network
from core.host.sandbox.bubblewrap import Anchor, identity, pinned_options

# This is the sandbox's first process. The kernel ends all the others with it, before bubblewrap exits. If
# the machine runs out of memory, the kernel picks the command and not the gateway.
_FIRST_PROCESS = """exec 3>&2 2>/dev/null
echo 1000 >/proc/self/oom_score_adj
ulimit -u "$1" || ulimit -p "$1"
eval "$3"
(exec bash -c -- "$2" 2>&3 3>&-)
exit"""
_LONGEST_WORD = 2**17 - 1
"""Linux passes no longer one to a program."""
_CHILD = re.compile(rb'"child-pid": (\d+)\D')
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")


@dataclass(kw_only=True)
class Launch(Message):
    """All that a keeper needs. It is never written to disk, since the variables may hold keys."""

    line: str
    folder: Path
    environment: Mapping[str, str] = field(repr=False)
    piped: bool
    record: Path | None
    lease: float
    bubblewrap: Sequence[str] = ()
    """Without these words, the command runs bare."""
    pinned: Sequence[Path | Anchor] = ()
    prelude: str = ""
    home: Path | None = None
    limits: Limits = field(default_factory=Limits)
    network: Network = field(default_factory=Network)
    proxies: Mapping[str, str] = field(default_factory=dict, repr=False)
    keys: Keys | None = None
    locks: Sequence[Path] = ()
    """The keeper holds these while the command runs, which tells any later host that it does."""
    ahead: bool = False
    """The keeper builds the sandbox, answers `Started`, and waits for the `Launch` that is meant."""


class BareRun:
    """On Linux the keeper adopts every orphan, so that not even a daemon escapes."""

    def __init__(self, launch: Launch, streams: tuple[int, int, int]) -> None:
        if sys.platform == "linux":
            adopt_orphans()
        stdin, stdout, stderr = streams
        self._leader = subprocess.Popen(
            ["bash", "-c", "--", launch.line],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=launch.folder,
            env=launch.environment,
            start_new_session=True,
        )

    def stop(self) -> None:
        if self._leader.returncode is None:
            _kill(-self._leader.pid)

    def wait(self) -> int:
        while (ended := os.wait())[0] != self._leader.pid:
            pass
        self.stop()
        self._leader.returncode = code = os.waitstatus_to_exitcode(ended[1])
        with suppress(ChildProcessError, FileNotFoundError):
            os.waitpid(-1, os.WNOHANG)
            while killed := [child for child in _children() if _kill(child)]:
                for child in killed:  # Their own children are adopted in turn.
                    os.waitpid(child, 0)
        return code


class SandboxedRun:
    def __init__(self, launch: Launch, streams: tuple[int, int, int], loopback: Loopback | None) -> None:
        self.password = os.urandom(16).hex()
        """Commands that share a loopback can reach each other's proxies, and so each has its own."""
        self._info = os.memfd_create("info")
        first = ["/bin/sh", *([] if launch.ahead else ["-c", _FIRST_PROCESS, "sh", *_arguments(launch)])]
        with ExitStack() as held:
            pins, descriptors = pinned_options(launch.pinned, held)
            words = [*launch.bubblewrap[1:], *pins, "--chdir", str(launch.folder), "--die-with-parent"]
            words += ["--as-pid-1", "--info-fd", str(self._info), *(["--share-net"] if loopback else [])]
            if rules := seccomp_filter():
                held.callback(os.close, filtering := os.memfd_create("seccomp"))
                os.pwrite(filtering, rules, 0)
                words, descriptors = [*words, "--seccomp", str(filtering)], [*descriptors, filtering]
            held.callback(os.close, options := os.memfd_create("options"))
            # Variables are set only inside, since one such as LD_PRELOAD would also act on bubblewrap itself.
            size = os.pwrite(options, _encoded([*words, *_setting(launch.environment)]), 0)
            ours, theirs = map(held.enter_context, socket.socketpair())

            def join_network() -> None:
                assert loopback
                loopback.enter()
                (proxy := socket.socket()).bind(("127.0.0.1", 0))
                proxy.listen(128)
                send_socket(theirs, proxy)
                address = f"http://sidegate:{self.password}@127.0.0.1:{proxy.getsockname()[1]}"
                os.pwrite(options, _encoded(_setting(dict.fromkeys(_PROXY_VARIABLES, address))), size)

            stdin, stdout, stderr = streams
            self._child = subprocess.Popen(
                [launch.bubblewrap[0], "--args", str(options), *first],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd="/",
                env={},
                pass_fds=[options, self._info, *descriptors],
                preexec_fn=join_network if loopback else None,
                start_new_session=True,
            )
            self.proxy = receive_socket(ours) if loopback else None

    def first_process(self) -> int | None:
        """Returns the id of the sandbox's first process, which bubblewrap reports before that goes on."""
        found = _CHILD.search(os.pread(self._info, 200, 0))
        return int(found[1]) if found and self._child.returncode is None else None

    def stop(self) -> None:
        if self._child.returncode is None and not self.first_process():
            _kill(-self._child.pid)
        if first := self.first_process():  # It may have been let go since the first look.
            _kill(first)

    def wait(self) -> int:
        return self._child.wait()


class WaitingRun(SandboxedRun):
    """A sandbox in which a shell waits to become a command's first process."""

    def __init__(self, launch: Launch, output: tuple[int, int], loopback: Loopback | None) -> None:
        """Builds the sandbox, which prints to the pipe `output`, and closes the end for writing."""
        self._built_from = _makings(launch)
        self._orders, theirs = socket.socketpair()
        with theirs, open(output[1], "wb"):
            super().__init__(launch, (theirs.fileno(), output[1], output[1]), loopback)
        self._mounts = b""
        with suppress(OSError):
            self._orders.sendall(b"echo\n")
            self._mounts = self._read_mounts() if os.read(output[0], 1) == b"\n" else b""

    def begin(self, launch: Launch) -> bool:
        """Runs a command, unless a sandbox that was built for it now could differ from this one."""
        with suppress(OSError, ValueError), self._orders:
            words = _arguments(launch)
            fits = all(len(_encoded([word])) <= _LONGEST_WORD for word in words)
            if fits and self._built_from == _makings(launch) and self._mounts == self._read_mounts():
                largest_file = resource.getrlimit(resource.RLIMIT_FSIZE)
                resource.prlimit(self.first_process() or 0, resource.RLIMIT_FSIZE, largest_file)
                # With the braces, a shell that gets only a part runs nothing.
                script = f"{{ set -- {shlex.join(words)}; exec </dev/null\n{_FIRST_PROCESS}\n}}\n"
                self._orders.sendall(os.fsencode(script))
                return True
        return False

    def _read_mounts(self) -> bytes:
        """The kernel's list shows each mount that has come off, or whose source has moved or gone."""
        return Path(f"/proc/{self.first_process()}/mountinfo").read_bytes()


def _makings(launch: Launch) -> tuple[object, ...]:
    """Returns all that a sandbox is built from, with what each of its paths now leads to."""
    pins = ((each.path, each.source) if isinstance(each, Anchor) else (each,) for each in launch.pinned)
    paths = [launch.folder, *(path for each in pins for path in each if path)]
    found = [*map(identity, paths), *(identity(word) for word in launch.bubblewrap if word[:1] == "/")]
    return launch.bubblewrap, launch.pinned, launch.folder, launch.environment, launch.piped, found


def _arguments(launch: Launch) -> list[str]:
    """Returns what the first process takes."""
    # The kernel's limit is a little higher, so that the sampled one, which explains itself, comes first.
    backstop = launch.limits.processes + launch.limits.processes // 4 + 16
    return [str(backstop), launch.line, launch.prelude]


def _setting(variables: Mapping[str, str]) -> list[str]:
    return [word for name, value in variables.items() for word in ("--setenv", name, value)]


def _encoded(words: Sequence[str]) -> bytes:
    if any("\0" in word for word in words):
        raise ValueError("An option holds a NUL")
    return os.fsencode("\0".join(words) + "\0")


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children


def _kill(target: int) -> bool:
    try:
        os.kill(target, signal.SIGKILL)
    except OSError:
        return False
    return True
