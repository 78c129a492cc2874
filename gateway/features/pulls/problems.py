"""Turns what git and the forges raise into texts that name the next step."""

import re
from dataclasses import dataclass

from core.forges import errors
from core.git import large_files, outgoing, pushing, remotes
from core.host import landing
from core.support.errors import ToolError
from gateway import texts

FAILURES = (errors.ForgeError, ToolError, OSError)


class NoForge(ToolError):
    """The repository's remote is on no configured forge, or is no longer the pull request's."""


class FromFork(ToolError):
    """The pull request's branch is in a repository to which Sidegate never pushes."""


KINDS = (
    (errors.RateLimited, "limited"),
    (errors.Down, "down"),
    (errors.BadToken, "token"),
    (errors.NoPermission, "forbidden"),
    (errors.NotFound, "not_found"),
    (errors.StaleHead, "stale"),
    (errors.Refused, "refused"),
    (pushing.Diverged, "diverged"),
    (pushing.Removed, "removed"),
    (pushing.Held, "held"),
    (outgoing.HoldsKey, "holds_key"),
    (large_files.LargeFiles, "large_files"),
    (large_files.OtherStore, "other_store"),
    (remotes.PushesElsewhere, "pushes_elsewhere"),
    (landing.Conflicts, "conflicts"),
    (landing.InTheWay, "in_the_way"),
    (NoForge, "no_forge"),
    (FromFork, "fork"),
)
SAID_BY_GIT = (
    (r"stale info|fetch first", "overtaken"),
    (r"protected", "protected"),
    (r"remote rejected", "rejected"),
    (r"authentication failed|could not read username|error: 401|permission denied \(", "token"),
    (r"error: 403", "forbidden"),
    (r"unable to access|could not resolve|could not read from remote|took over", "down"),
)


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str = ""
    """Its text is `pull_problem.KIND`."""
    cause: str = ""


def problem_of(error: Exception) -> Problem:
    said = str(error)
    kinds = [kind for cls, kind in KINDS if isinstance(error, cls)]
    kinds += [kind for pattern, kind in SAID_BY_GIT if re.search(pattern, said, re.IGNORECASE)]
    return Problem(kinds[0] if kinds else "failed", texts.shorten(said, 300).rstrip("."))
