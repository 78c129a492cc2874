"""Has a host carry a person's commits to the operator's repository."""

import logging
from collections.abc import Sequence

from core.host.errors import ToolError
from core.host.repositories import operations
from core.host.repositories.seats import News
from core.workspace.protocols import Workspace

log = logging.getLogger(__name__)

_FOR_MODEL = {
    "aside": "{subject} can't be changed that way here, and was put back. Your commits are on {branch}.",
    "held_back": "Your change to {subject} in git was taken back, as it can't be carried over safely.",
    "detached": "{subject} can't be checked out here, so HEAD is detached at it. Make a branch to commit on.",
    "other_folders": "{subject} differs outside this workspace, so HEAD was put back. The files were not.",
    "remote": "The remote {subject} is known outside the sandbox too.",
    "stray": "The repository {subject} could run programs, so the operator's git leaves it out. It may be"
    " read-only to you. A clone of it is clean.",
    "paused": "The operator's git leaves {subject} out until you finish or abort the rebase or merge in it.",
    "set_aside": "{subject}/.git was renamed to .git.set-aside, or the operator's git would have entered it.",
    "removed": "{subject}/.git is gone now, even if it was busy. The operator has a copy for a week.",
    "not_copied": "The repository {subject} has no copy to fall back on. Leave its .git as it is.",
    "rebuilt": "The repository was damaged, and has been made again from the operator's.",
    "failed": "Any new commits have not reached the operator's repository yet: {subject}",
}


async def carry(workspace: Workspace, *, settle: bool = False) -> list[News]:
    """Carries commits between a workspace's repositories, and returns the news.

    A failure only puts it off. With `settle` it raises, since an unconfined command may be next.
    """
    try:
        return await workspace.call(operations.carry, settle)
    except ToolError as error:
        if settle:
            raise
        log.warning("The commits in %s were not carried over: %s", workspace.path, error)
        return []


def for_model(news: Sequence[News]) -> str:
    lines = (_FOR_MODEL[each.kind].format(subject=each.subject, branch=each.branch) for each in news)
    return "".join(f"[{line}]\n" for line in lines)
