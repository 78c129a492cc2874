"""Chooses the commit from which a task begins, and the branch in which its work lands."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from core.git.remotes import Fetched, NoSuchRef, Remotes
from core.host.errors import GitError, ToolError
from core.host.repositories.starts import local_branch
from core.support.clock import Clock
from core.workspace.protocols import Workspace

OWN_BRANCHES = "sidegate/"
_FETCH_SECONDS = 120
_PULL = re.compile(r"[#!][0-9]+|\w+://.*")


@dataclass(frozen=True, slots=True)
class Wanted:
    ref: str = ""
    """This is a branch, `#12` or a pull request's address. Empty means the default branch."""
    goes_on: bool = False
    """The work is to be added to that branch or pull request."""

    @property
    def is_pull(self) -> bool:
        return bool(_PULL.fullmatch(self.ref))


@dataclass(frozen=True, slots=True, kw_only=True)
class Start:
    commit: str
    source: str
    """People know the commit by this name, such as `origin/main`."""
    base: str
    upstream: str = ""
    pull: int = 0
    how: Literal["fetched", "local", "ahead", "diverged", "unreachable", "task", "fork"]
    detail: str = ""
    """This is the number of unpushed commits, or why the remote was out of reach."""


async def fetch_in_time(remotes: Remotes, clock: Clock, repository: Workspace, ref: str) -> Fetched | None:
    try:
        async with clock.deadline(clock.now() + _FETCH_SECONDS):
            return await remotes.fetch(repository.id.path, ref)
    except TimeoutError:
        raise GitError(f"The fetch took over {_FETCH_SECONDS} s.") from None


async def choose(remotes: Remotes, clock: Clock, repository: Workspace, wanted: Wanted) -> Start:
    """Chooses the commit at which a task starts.

    Raises `ToolError` if what was named is nowhere. No other commit stands in for it.
    """
    try:
        fetched = await fetch_in_time(remotes, clock, repository, wanted.ref)
    except ToolError as error:
        if wanted.goes_on or wanted.is_pull:
            raise
        start = await _local(repository, wanted, error)
        return start if isinstance(error, NoSuchRef) else replace(start, how="unreachable", detail=str(error))
    if not fetched:
        return await _local(repository, wanted, NoSuchRef(f"The repository has no {wanted.ref}."))
    return await _fetched(repository, fetched, wanted)


async def _local(repository: Workspace, wanted: Wanted, failure: ToolError) -> Start:
    if not (found := await repository.call(local_branch, wanted.ref, "")):
        raise failure
    return Start(commit=found.commit, source=found.name or found.commit[:8], base=found.name, how="local")


async def _fetched(repository: Workspace, fetched: Fetched, wanted: Wanted) -> Start:
    branch, base = fetched.branch, fetched.base or fetched.default
    start = Start(commit=fetched.commit, source=f"{fetched.remote}/{branch}", base=branch, how="fetched")
    if fetched.fork:
        return replace(start, source=f"#{fetched.pull}", base=base, how="fork")
    if wanted.goes_on and branch != fetched.default:  # The default branch changes only by a merge.
        return replace(start, base=base, upstream=branch, pull=fetched.pull)
    local = await repository.call(local_branch, branch, fetched.commit)
    if not (local and local.ahead):
        return start
    if local.behind:
        return replace(start, how="diverged", detail=str(local.ahead))
    return replace(start, commit=local.commit, source=branch, how="ahead", detail=str(local.ahead))
