"""Where the socket is. It lies in the data folder, which no sandbox sees, in a folder closed to others."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

LINE_BYTES = 2**24
_ADDRESS_BYTES = 100


def socket_in(data_dir: Path) -> Path:
    return data_dir.absolute() / "sidegate-desk" / "socket"


@contextmanager
def short(socket: Path) -> Iterator[str]:
    """Gives a path that is short enough to bind or connect to. A long one is reached through a link."""
    if len(os.fsencode(socket)) <= _ADDRESS_BYTES:
        yield str(socket)
        return
    with TemporaryDirectory(prefix="sidegate-", dir="/tmp") as folder:
        (link := Path(folder, "desk")).symlink_to(socket.parent)
        yield str(link / socket.name)
