"""A task's folder, through its host. Each function can be cut off at any point, and be called again."""

import asyncio
from pathlib import Path
from shlex import join

from core.host.errors import GitError, ToolError
from core.host.files import copies
from core.host.policy import Command
from core.host.repositories import starts, tasks
from core.host.repositories.tasks import TaskState
from core.workspace.protocols import Workspace

_SECONDS = 600
_ADD = ("git", "add", "--all", "--sparse", "--", ".")
_COMMIT = ("commit", "--quiet", "--allow-empty", "--message", "chore: save the work of a closed task")


async def create(folder: Workspace, repository: Path, branch: str, start: str) -> None:
    """Makes a task's worktree. A branch that is not there yet begins at the commit `start`."""
    await folder.call(tasks.create, repository, branch, start, not await folder.problem())


async def copy(folder: Workspace, repository: Workspace, pattern: str) -> None:
    """Copies ignored files to the task. Any other would be committed and pushed, whatever it holds."""
    if not (files := await repository.call(copies.take, pattern)):
        raise ToolError("The workspace has no such file.")
    ignored = set(await folder.call(starts.ignored, [each.path for each in files]))
    if not (wanted := [each for each in files if each.path in ignored]):
        raise ToolError("Git doesn't ignore it. Add it to .gitignore.")
    await folder.call(copies.put, wanted)


async def state(folder: Workspace, repository: Path) -> TaskState:
    return await folder.call(tasks.state, repository, not await folder.problem())


async def save(folder: Workspace, repository: Path, hooks_in: Workspace | None = None) -> None:
    """Commits all, by the repository's rules. Raises `GitError` if some work would still be only there.

    The commit and its hooks run in `hooks_in`, which is the same folder with less reach.
    """
    before = await state(folder, repository)
    if before.obstacle:
        raise GitError(before.obstacle)
    if not before.uncommitted:
        return
    adding = [*_ADD, *(f":(exclude,literal){each}" for each in before.outdated)]
    line = f"{join(adding)} && {join(['git', *_COMMIT])}"
    command = Command(line, where="bare" if await folder.problem() else "sandbox", network=folder.network)
    process = await (hooks_in or folder).start("save", command)
    try:
        async with asyncio.timeout(_SECONDS):
            code = await process.wait()
    except TimeoutError:
        raise GitError(f"The commit took over {_SECONDS} s, and was ended.") from None
    finally:
        await process.kill()
    if code:
        raise GitError(f"The commit was refused: {process.output.read()[0].strip()[-250:]}")
    after = await state(folder, repository)
    if left := sorted(set(after.uncommitted).difference(after.left_out)):
        raise GitError(f"{left[0]} is still not committed.")


async def keep_commits(folder: Workspace, repository: Path, branch: str) -> str:
    """Keeps a task's commits in the operator's repository, and returns the branch that has the last."""
    return await folder.call(tasks.keep_commits, repository, branch, not await folder.problem())


async def remove(folder: Workspace, repository: Path) -> None:
    await folder.call(tasks.remove, repository)
