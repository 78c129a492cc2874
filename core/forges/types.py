"""What every forge's answers are turned into. All text in them was written by other people."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Kind = Literal["gitea", "github", "gitlab"]
Method = Literal["merge", "squash", "rebase", "rebase-merge", "fast-forward-only"]
State = Literal["open", "merged", "closed"]
Mergeability = Literal["yes", "conflicts", "blocked", "unknown"]
Outcome = Literal["pending", "passed", "failed", "skipped"]


@dataclass(frozen=True)
class Repository:
    default_branch: str
    can_push: bool
    methods: tuple[Method, ...]
    """These are the allowed ways to merge, with the repository's preferred one first."""
    templates: tuple[str, ...]
    """A pull request's template is the first of these files that exists."""
    workflows: tuple[str, ...]
    """These files and folders say what runs with the forge's secrets."""

    def template(self, paths: Iterable[str]) -> str | None:
        """Picks the template from a commit's files."""
        found = {path.casefold(): path for path in paths}
        return next((found[each] for each in self.templates if each in found), None)

    def is_workflow(self, path: str) -> bool:
        """Whether changing this path could change a workflow.

        A parent counts too, because a link in its place would swap the whole folder.
        """
        changed = f"{path.casefold()}/"
        places = [f"{each.casefold()}/" for each in self.workflows]
        return any(changed.startswith(place) or place.startswith(changed) for place in places)


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    title: str
    state: State
    draft: bool
    base: str
    branch: str
    head: str
    ref: str
    """This fetches the head from the base's repository, even if the branch is in a fork or is gone."""
    fork: bool
    """The branch is in another repository, so a branch of that name in this one is unrelated."""
    mergeable: Mergeability
    """Gitea doesn't say whether its rules would block a merge, so there `yes` means only no conflicts."""
    merge_commit: str | None


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    summary: str = ""
    url: str = ""
    run: int = 0
    """This differs each time that the check is run."""
    log: str = ""
    """Only `Forge.log` can use this."""


@dataclass(frozen=True)
class Review:
    """One person's standing verdict."""

    author: str
    writer: bool
    approves: bool
    """If not, they ask for changes."""


@dataclass(frozen=True)
class Comment:
    id: str
    """This is unique within the pull request, and survives edits."""
    author: str
    text: str
    created: datetime
    path: str = ""
    line: int | None = None
    hunk: str = ""
    """The diff up to the line. GitLab gives none, so there the lines must be read from `commit`."""
    commit: str = ""
    thread: str = ""
    writer: bool = False
    """The author is known to have write access."""
    ours: bool = False
    """`Forge.reply` wrote it. What the token's owner writes by hand is not ours."""


def outcome(checks: Iterable[Check]) -> Outcome | None:
    """Sums up a commit's checks. None means that there are none, or none yet."""
    seen = {check.outcome for check in checks}
    order: tuple[Outcome, ...] = ("failed", "pending", "passed", "skipped")
    return next((each for each in order if each in seen), None)


def approved(reviews: Iterable[Review]) -> bool:
    """Someone with write access approves, and no such person asks for changes."""
    return {review.approves for review in reviews if review.writer} == {True}
