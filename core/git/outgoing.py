"""Looks through what a push would send, for keys of the operator's and for pointers to Git LFS."""

import asyncio
import os
import re
from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import IO

from core.git.remotes import Remote
from core.host.errors import GitError, require_room
from core.support.secrets import Keys

_POINTER = re.compile(rb"\s*version https?://\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")
_POINTER_BYTES = 1024


class HoldsKey(GitError):
    """A new commit has a key in this file, in a name in this folder, or in its message."""


async def look_through(remote: Remote, commit: str, known: Sequence[str]) -> dict[str, str]:
    """Returns each hash in Git LFS that is new to the remote, with its file's path, or raises `HoldsKey`.

    It reads every new object, since a later commit hides no earlier one.
    """
    copy = remote.copy
    listed = (await copy("rev-list", "--objects", commit, "--not", *known)).split("\n")
    names = {each: path or each[:8] for each, _, path in (line.partition(" ") for line in listed) if each}
    wanted = "".join(f"{each}\n" for each in names)
    sizes = [*map(int, (await copy("cat-file", "--batch-check=%(objectsize)", stdin=wanted)).split())]
    require_room(copy.folder, sum(sizes))
    with TemporaryFile(dir=copy.folder) as objects:
        await copy("cat-file", "--batch=%(objectsize)", stdin=wanted, stdout=objects)
        return await asyncio.to_thread(_read, objects, [*names.values()], remote.keys)


def _read(objects: IO[bytes], names: Sequence[str], keys: Keys) -> dict[str, str]:
    objects.seek(0)
    large = {}
    for name in names:
        size, start = int(objects.readline()), objects.tell()
        if keys.in_file(objects, size):
            raise HoldsKey(name)
        if size < _POINTER_BYTES and (found := _POINTER.fullmatch(os.pread(objects.fileno(), size, start))):
            large[found[1].decode()] = name
        objects.seek(1, os.SEEK_CUR)
    return large
