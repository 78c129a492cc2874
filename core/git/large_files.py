"""Sends the remote the contents that new commits name in Git LFS. They go before the commits do."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from core.git.copy import REMOTE, Copy, without_login
from core.git.outgoing import HoldsKey
from core.git.remotes import Remote
from core.git.trees import remove_tree
from core.host.errors import GitError, require_room
from core.host.repositories import exchange

_MOST_BYTES = 5_000_000_000


class LargeFiles(GitError):
    """The commits name contents in Git LFS that can't be sent, and would be missing on the remote."""


class OtherStore(GitError):
    """These settings name an LFS server apart from the remote. An agent could choose one, so none is used."""


async def send(remote: Remote, files: Mapping[str, str], commits: Sequence[str]) -> None:
    """Sends the contents of each hash, whose file's path is for errors, to the remote's own store.

    It refuses if the operator's git or one of the commits would look for them in another.
    """
    if not files:
        return
    await _check_store(remote, commits)
    if not shutil.which("git-lfs"):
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
                # Git LFS obeys the `.lfsconfig` at HEAD, so HEAD must name no commit.
                await copy("symbolic-ref", "HEAD", "refs/sidegate/nothing")
                await copy("lfs", "push", "--object-id", REMOTE, name)
            finally:
                await remove_tree(store)


async def _check_store(remote: Remote, commits: Sequence[str]) -> None:
    copy, named = remote.copy, dict.fromkeys(remote.lfs_stores, "git config")
    for commit in commits:
        if await copy("ls-tree", commit, ".lfsconfig"):
            listed = await copy("config", f"--blob={commit}:.lfsconfig", "--no-includes", "--null", "--list")
            settings = (each.partition("\n")[::2] for each in listed.split("\0"))
            named |= dict.fromkeys(exchange.lfs_stores(settings, remote.name), ".lfsconfig")
    for address, file in named.items():
        if _repository_at(address) != _repository_at(copy.settings[f"remote.{REMOTE}.url"]):
            raise OtherStore(file)


def _repository_at(address: str) -> str:
    return re.sub(r"(\.git)?(/info/lfs)?/?$", "", without_login(address))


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
