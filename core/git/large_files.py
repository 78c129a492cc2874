"""Sends the remote the contents that new commits name in Git LFS. They go before the commits do."""

import asyncio
import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from core.git.copy import REMOTE, Copy
from core.git.outgoing import HoldsKey
from core.git.remotes import Remote
from core.git.trees import remove_tree
from core.host.errors import GitError, require_room
from core.host.repositories import exchange

_MOST_BYTES = 5_000_000_000


class LargeFiles(GitError):
    """The commits name contents in Git LFS that can't be sent, and would be missing on the remote."""


async def send(remote: Remote, files: Mapping[str, str]) -> None:
    """Sends the contents of each hash, whose file's path is for errors."""
    if files and not shutil.which("git-lfs"):
        raise LargeFiles(next(iter(files.values())))
    copy = _for_lfs(remote)
    # A remote that is a folder would follow `lfs.storage` too, so the contents go in the usual place.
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


def _for_lfs(remote: Remote) -> Copy:
    """Returns the copy with the token only for the call that asks where to upload.

    Its answer has a login for the upload, and GitLab and nginx refuse a request that has two.
    """
    settings = {key: each for key, each in remote.copy.settings.items() if not key.endswith(".extraHeader")}
    if remote.forge:
        settings |= remote.forge.git_config(remote.repo, "/info/lfs/objects/batch")
    return replace(remote.copy, settings={**settings, "lfs.locksverify": "false"})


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
