"""Runs git-crypt's filters for sandboxes, so that none of them holds the key.

A relay serves one repository on a socket. It belongs to no host, since jobs outlive those, and it ends once
no command is at work.
"""

import fcntl
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from shlex import join
from tempfile import TemporaryFile
from typing import IO

from core.host.repositories.presence import is_in_use
from core.host.repositories.seats import Seat, Shelf

_SETTING = re.compile(r"(?:filter|diff)\.git-crypt(?:-([\w-]+))?\.(clean|smudge|textconv)", re.ASCII)
_REQUEST = re.compile(rb"(clean|smudge) ([\w-]+)\n")
_ENCRYPTED = b"\0GITCRYPT\0"
_LARGEST_BYTES = 2**28
_AT_ONCE, _LOOK_SECONDS, _SECONDS = 4, 2, 60
_START = "import sys; sys.path.append(sys.argv[1]); from core.host.repositories.crypt import main; main()"
# The shell can't reach a socket, and Perl comes with git. A reply begins with its size, or a complaint.
_CLIENT = r"""use IO::Socket::UNIX;
my ($path, $request, $file) = @ARGV;
!defined $file or open STDIN, "<", $file or die "$file: $!\n";
my $relay = IO::Socket::UNIX->new($path) or die "git-crypt's key is out of reach: $!\n";
binmode STDIN; binmode STDOUT; $SIG{PIPE} = "IGNORE"; print $relay "$request\n";
print $relay $_ while read STDIN, $_, 65536;
shutdown $relay, 1;
my $left = <$relay>;
$left =~ /^\d+$/ or die "git-crypt failed: $left\n";
while (my $size = read $relay, $_, 65536) { print; $left -= $size }
exit($left != 0);
"""


def relayed(seat: Seat, key: str) -> str | None:
    """Returns what a seat has for one of git-crypt's settings, and None for any other."""
    if not (found := _SETTING.fullmatch(key)):
        return None
    request = f"{'clean' if found[2] == 'clean' else 'smudge'} {found[1] or 'default'}"
    folder = seat.inside / seat.relay.name
    return join(["env", "LC_ALL=C", "perl", str(folder / "client"), str(folder / "socket"), request])


def serve(seat: Seat) -> None:
    """Starts the repository's relay, if it has keys and none runs. The shelf must be locked."""
    if not (keys := seat.desk.common_folder / "git-crypt/keys").is_dir():
        return
    seat.relay.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(seat.relay, os.O_PATH)
    address = f"/proc/self/fd/{folder}/socket"  # An address holds only about 100 bytes.
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            with suppress(FileNotFoundError, ConnectionRefusedError):
                with suppress(BlockingIOError):
                    probe.connect(address)
                return
        (seat.relay / "client").write_text(_CLIENT)
        (seat.relay / "socket").unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen(64)
            given = (Path(__file__).resolve().parents[3], seat.shelf.state, seat.shelf.root, keys)
            subprocess.run(
                [sys.executable, "-I", "-S", "-Xutf8", "-c", _START, *given],
                stdin=listener.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PATH": os.environ.get("PATH", os.defpath)},
                start_new_session=True,
            )
    finally:
        os.close(folder)


def main() -> None:
    state, root, keys = map(Path, sys.argv[2:])
    if os.fork():
        os._exit(0)
    shelf, listener = Shelf(state, root), socket.socket(fileno=0)

    def work() -> None:
        while True:
            with suppress(OSError, subprocess.SubprocessError), listener.accept()[0] as client:
                client.settimeout(_SECONDS)
                _answer(client, keys, shelf.folder)

    for _ in range(_AT_ONCE):
        threading.Thread(target=work, daemon=True).start()
    while not threading.Event().wait(_LOOK_SECONDS) and shelf.folder.exists():
        if not is_in_use(shelf):
            # With the shelf locked, nobody has just found this relay and is about to rely on it.
            with suppress(BlockingIOError), open(shelf.folder / "lock", "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not is_in_use(shelf):
                    listener.shutdown(socket.SHUT_RDWR)
                    break
    os._exit(0)


def _answer(client: socket.socket, keys: Path, scratch: Path) -> None:
    with (
        client.makefile("rb") as asked,
        TemporaryFile(dir=scratch) as given,
        TemporaryFile(dir=scratch) as made,
    ):
        if not (request := _REQUEST.fullmatch(asked.readline(300))):
            return None
        while part := asked.read(2**16):
            if given.tell() + given.write(part) > _LARGEST_BYTES:
                return client.sendall(b"the file is over %d MB.\n" % (_LARGEST_BYTES >> 20))
        given.seek(0)
        mode, name = map(bytes.decode, request.groups())
        result: IO[bytes] = given
        # A file may have been checked out without the key, or committed before there was one.
        if (os.pread(given.fileno(), len(_ENCRYPTED), 0) == _ENCRYPTED) == (mode == "smudge"):
            if not (program := shutil.which("git-crypt")):
                return client.sendall(b"it is not installed.\n")
            command = [program, mode, f"--key-file={keys / name}"]
            if subprocess.run(command, stdin=given, stdout=made, env={}, timeout=_SECONDS).returncode:
                return client.sendall(b"the key is missing, or does not fit this file.\n")
            result = made
        client.sendall(b"%d\n" % os.fstat(result.fileno()).st_size)
        result.seek(0)
        client.sendfile(result)
