"""Sends the remote the contents that new commits name in Git LFS. They go before the commits do."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from core.git.copy import REMOTE
from core.git.keys import HoldsKey
from core.git.remotes import Remote
from core.git.trees import remove_tree
from core.host.errors import GitError, require_room
from core.host.repositories import exchange

_MOST_BYTES = 5_000_000_000
_LINE = "oid sha256:([0-9a-f]{64})$"
_ADDED = re.compile(rf"^\+\+\+ (.+)$|^\++{_LINE}", re.MULTILINE)


class LargeFiles(GitError):
    """The commits name contents in Git LFS that can't be sent, and would be missing on the remote."""


async def send(remote: Remote, commit: str, known: Sequence[str]) -> None:
    """The remote has the `known` commits already, and so their contents."""
    if not (files := await _named(remote, commit, known)):
        return
    if not shutil.which("git-lfs"):
        raise LargeFiles(next(iter(files.values())))
    # A remote that is a folder would follow `lfs.storage` too, so the contents go in the usual place.
    copy = replace(remote.copy, settings={**remote.copy.settings, "lfs.locksverify": "false"})
    store = copy.folder / "lfs/objects"
    for name, path in files.items():
        async with copy.lock:
            try:
                if not await _take(remote, name, file := store / name[:2] / name[2:4] / name):
                    raise LargeFiles(path)
                if await asyncio.to_thread(remote.keys.in_path, file):
                    raise HoldsKey(path)
                await copy("lfs", "push", "--object-id", REMOTE, name)
            finally:
                await remove_tree(store)


async def _named(remote: Remote, commit: str, known: Sequence[str]) -> dict[str, str]:
    """Returns each hash that a new commit adds, with its file's path."""
    plain = ("--format=", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--find-renames")
    patches = await remote.copy("log", "-p", "-c", "-U0", *plain, f"-G^{_LINE}", commit, "--not", *known)
    files, path = {}, ""
    for heading, name in _ADDED.findall(patches):
        path = heading.strip() or path
        if name:
            files[name] = path
    return files


async def _take(remote: Remote, name: str, target: Path) -> bool:
    """Returns whether the workspace has the very contents of that hash."""
    target.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with await asyncio.to_thread(target.open, "wb") as file:
        while part := await remote.repository.call(exchange.read_large, name, file.tell()):
            require_room(target.parent, len(part))
            digest.update(part)
            await asyncio.to_thread(file.write, part)
            if len(part) < exchange.PART_BYTES or file.tell() > _MOST_BYTES:
                break
    return digest.hexdigest() == name
