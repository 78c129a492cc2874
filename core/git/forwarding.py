"""Moves a workspace's branch forward, with its files."""

import secrets
from shlex import join, quote

from core.git.carrying import carry
from core.host.errors import GitError
from core.host.policy import Command
from core.support.clock import Clock
from core.workspace.protocols import Workspace

_SECONDS = 600
_SHOWN_CHARACTERS = 1000
_MERGE = "git -c core.hooksPath=/dev/null merge --quiet --ff-only --no-autostash --no-overwrite-ignore"


async def fast_forward(workspace: Workspace, clock: Clock, branch: str, commit: str) -> None:
    """Fast-forwards the branch that the workspace has checked out, or raises `GitError`.

    Git itself refuses whatever would touch uncommitted work or drop a commit. It runs confined, as any
    command there.
    """
    elsewhere = join(["echo", f"It is not on {branch}. Switch back to that branch."])
    script = f"""
        if [ "$(git branch --show-current)" = {quote(branch)} ]; then {_MERGE} {quote(commit)}
        else {elsewhere}; exit 1; fi
    """
    command = Command(script, where="bare" if await workspace.problem() else "sandbox")
    process = await workspace.start(f"forward-{secrets.token_hex(8)}", command)
    if (code := await process.wait_or_kill(clock, _SECONDS)) is None:
        raise GitError(f"git took over {_SECONDS} s, and was ended.")
    if code:
        raise GitError(process.output.read()[0].strip()[-_SHOWN_CHARACTERS:])
    await carry(workspace, settle=True)
