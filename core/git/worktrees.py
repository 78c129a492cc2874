"""A task's worktree. Each function can be cut off at any point, and then be called again."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from core.git.run import run_git
from core.git.trees import remove_tree
from core.host.errors import GitError, GitMissing
from core.host.git_layout import acknowledged_checkout

_SECONDS = 600
_NESTED_REPOSITORY = "160000 "

_STAND_IN_IDENTITY = {"user.name": "Sidegate", "user.email": "sidegate@localhost"}


async def create(repository: Path, folder: Path, branch: str, start: Path) -> bool:
    """Check the branch out in `folder`, in place of all that is there. A new one begins where `start` is.

    Returns False if `repository` is none, or has no commit yet.
    """
    if not (head := await _head(start) or await _head(repository)):
        return False
    await remove(repository, folder)
    git = partial(run_git, folder=repository, timeout=_SECONDS)
    is_new = (await git("show-ref", "--verify", "--quiet", f"refs/heads/{branch}", check=False)).code
    checkout = ("-b", branch, folder, head) if is_new else (folder, branch)
    # A sandbox shows one worktree, so without the lock a `git gc` in it would prune the others.
    await git("worktree", "add", "--quiet", "--lock", *checkout)
    return True


async def uncommitted(repository: Path, folder: Path) -> list[str]:
    """Returns the paths that are changed or new, and not ignored."""
    if not await _is_there(repository, folder):
        return []
    status = await run_git("status", "--porcelain", "-z", "--no-renames", "-unormal", folder=folder)
    return [line[3:] for line in status.text.split("\0") if line] or await _nested(folder)


async def save(repository: Path, folder: Path) -> None:
    """Commit all that is uncommitted. Raises `GitError` if some of the work would still be only there."""
    if not await uncommitted(repository, folder):
        return
    git = partial(run_git, folder=folder, timeout=_SECONDS)
    await git("add", "--all")
    if nested := await _nested(folder):
        raise GitError(f"{nested[0]} is a repository of its own, which a commit can't hold.")
    has_identity = not (await git("var", "GIT_COMMITTER_IDENT", check=False)).code
    message = "Save the uncommitted work of a closed task"
    await git(
        "commit", "--allow-empty", "--message", message, config=None if has_identity else _STAND_IN_IDENTITY
    )


async def keep_commits(repository: Path, folder: Path, branch: str) -> str:
    """Returns the branch that has the worktree's last commit. A detached one is given a branch."""
    if not await _is_there(repository, folder):
        return branch
    if current := (await run_git("branch", "--show-current", folder=folder)).text:
        return current
    rescued = f"{branch}-{(await _head(folder))[:8]}"
    await run_git("branch", "--force", rescued, folder=folder)
    return rescued


async def remove(repository: Path, folder: Path) -> None:
    """The folder goes in one step, or a second run would save a half-deleted one as the task's work."""
    trash = folder.with_name(f"{folder.name}.removed")
    await remove_tree(trash)
    with suppress(FileNotFoundError):
        await asyncio.to_thread(folder.rename, trash)
    await remove_tree(trash)
    if await _head(repository):
        await run_git("worktree", "remove", "--force", "--force", folder, folder=repository, check=False)


async def _head(folder: Path) -> str:
    if not await asyncio.to_thread(acknowledged_checkout, folder):
        return ""
    try:
        return (await run_git("rev-parse", "--verify", "--quiet", "HEAD", folder=folder, check=False)).text
    except GitMissing:
        return ""


async def _is_there(repository: Path, folder: Path) -> bool:
    if not await asyncio.to_thread(folder.exists):
        return False
    own, main = [await asyncio.to_thread(acknowledged_checkout, each) for each in (folder, repository)]
    if not (own and main and own.common_folder == main.common_folder):
        raise GitError("The worktree no longer belongs to its repository.")
    return True


async def _nested(folder: Path) -> list[str]:
    entries = (await run_git("ls-files", "--stage", "-z", folder=folder)).text.split("\0")
    paths = [each.partition("\t")[2] for each in entries if each.startswith(_NESTED_REPOSITORY)]
    return await asyncio.to_thread(lambda: [path for path in paths if (folder / path / ".git").exists()])
