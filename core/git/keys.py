"""Keeps a key or a login of the operator's from being pushed."""

import asyncio
import os
from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import IO

from core.git.remotes import Remote
from core.host.errors import GitError, require_room
from core.support.secrets import Keys


class HoldsKey(GitError):
    """A new commit has a key in this file, or in its message."""


async def check(remote: Remote, commit: str, known: Sequence[str]) -> None:
    """Looks through every object that a push would send, since a later commit hides no earlier one."""
    if not remote.keys:
        return
    copy = remote.copy
    listed = (await copy("rev-list", "--objects", commit, "--not", *known)).split("\n")
    names = {each: path or each[:8] for each, _, path in (line.partition(" ") for line in listed) if each}
    wanted = "".join(f"{each}\n" for each in names)
    sizes = [*map(int, (await copy("cat-file", "--batch-check=%(objectsize)", stdin=wanted)).split())]
    require_room(copy.folder, sum(sizes))
    with TemporaryFile(dir=copy.folder) as objects:
        await copy("cat-file", "--batch=%(objectsize)", stdin=wanted, stdout=objects)
        if found := await asyncio.to_thread(_first_with_key, objects, [*names.values()], remote.keys):
            raise HoldsKey(found)


def _first_with_key(objects: IO[bytes], names: Sequence[str], keys: Keys) -> str:
    objects.seek(0)
    for name in names:
        if keys.in_file(objects, int(objects.readline())):
            return name
        objects.seek(1, os.SEEK_CUR)
    return ""
