"""Copies a task's commits and files from another machine for a backup, and puts them back there.

The gateway only stores what the machine sends. It opens neither the pack nor the archive.
"""

import asyncio
import re
import secrets
from pathlib import Path

from core.git import worktrees
from core.host.errors import GitError, require_room
from core.host.repositories import exchange, saving
from core.host.repositories.starts import branch_commit
from core.host.repositories.tasks import commit_at
from core.workspace.protocols import Workspace

SAVED = Path("workspaces/from-machines")
"""This lies in the data folder. Each copy is the folder `IDENTITY/TASK@TIME` in it."""
FILES = "files.tar.gz"
_COMMITS, _HEAD, _BEGUN = "commits.pack", "HEAD", "begun"


async def save(folder: Workspace, repository: Workspace, base: str, target: Path) -> list[str]:
    """Fills `target`, and returns some names that could not be read. `folder` mounts `saving.PARCELS`."""
    if not re.fullmatch("[0-9a-f]{40,64}", commit := await folder.call(commit_at)):
        raise GitError("Its folder is gone, or is no checkout.")
    await asyncio.to_thread(target.mkdir, 0o700, parents=True)
    key, known = secrets.token_hex(16), await repository.call(saving.known_elsewhere, base)
    await _fetch(repository, key, await repository.call(exchange.pack, key, commit, known), target / _COMMITS)
    size, unread = await folder.call(saving.pack, key)
    await _fetch(repository, key, size, target / FILES)
    (target / _HEAD).write_text(commit)
    return unread[:20]


async def put_back(folder: Workspace, repository: Workspace, branch: str, source: Path) -> bool:
    """Makes a task's folder again if the machine has lost it, and returns whether it had.

    It never replaces later work. Where that is in the way, it raises `GitError`.
    """
    if not (source / _BEGUN).exists():
        if await folder.call(commit_at):
            return False
        if await folder.call(saving.has_files):
            raise GitError("Its folder there holds other files.")
        (source / _BEGUN).touch()
    commit, key = (source / _HEAD).read_text(), secrets.token_hex(16)
    if not (tip := await repository.call(branch_commit, branch)):
        await _send(repository, key, source / _COMMITS)
        await repository.call(exchange.unpack, key, {_HEAD: commit})
    await worktrees.create(folder, repository.path, branch, commit)
    if tip not in ("", commit):
        raise GitError("Its branch has moved since the backup, so its folder has only that branch's files.")
    await _send(repository, key, source / FILES)
    await folder.call(saving.unpack, key)
    return True


async def _fetch(machine: Workspace, key: str, size: int, file: Path) -> None:
    require_room(file.parent, 2 * size)
    with await asyncio.to_thread(file.open, "wb") as out:
        for offset in range(0, size, exchange.PART_BYTES):
            if len(part := await machine.call(exchange.read, key, offset)) != min(
                exchange.PART_BYTES, size - offset
            ):
                raise GitError("Its machine sent something else than it had announced.")
            await asyncio.to_thread(out.write, part)


async def _send(machine: Workspace, key: str, file: Path) -> None:
    with await asyncio.to_thread(file.open, "rb") as source:
        while part := await asyncio.to_thread(source.read, exchange.PART_BYTES):
            await machine.call(exchange.write, key, part)
