"""What a task's branch would bring to its base, and merging it where there is no remote."""

import os
from dataclasses import dataclass

from core.host.errors import GitError
from core.host.git_layout import acknowledged_checkout
from core.host.lifeline import uninterrupted
from core.host.operations import Here, operation
from core.host.policy import Author
from core.host.repositories.exchange import git_at
from core.host.repositories.git import Git
from core.host.repositories.positions import BRANCHES
from core.host.sandbox.git_identity import identity_of
from core.host.snapshots.diffs import MAX_PATCH_BYTES, DiffTotals, Patch

_DIFF = ("diff-tree", "-r", "--no-renames")
_MOST_MESSAGES = 30


class Conflicts(GitError):
    """The base has changes that only a person or an agent can join with the task's."""


class InTheWay(GitError):
    """The operator has work on the base that a merge would disturb."""


@dataclass(frozen=True, slots=True)
class Measure:
    head: str
    base: str
    """This is the ref that it was compared with."""
    commits: int
    behind: int
    totals: DiffTotals


@operation(outside=True)
def current_branch(here: Here) -> str:
    return git_at(here.root)("symbolic-ref", "--quiet", "--short", "HEAD", check=False)


@operation(outside=True, seconds=120)
def measure(here: Here, branch: str, base: str, remote: str) -> Measure:
    """Compares a branch with its base: the remote's as last fetched, or else the operator's own."""
    git = git_at(here.root)
    if not (remote and _commit(git, ref := f"refs/remotes/{remote}/{base}")):
        ref = BRANCHES + base
    if not (head := _commit(git, BRANCHES + branch)) or not _commit(git, ref):
        raise GitError(f"The branch {base if head else branch} is gone.")
    behind, commits = git("rev-list", "--left-right", "--count", f"{ref}...{head}").split()
    return Measure(head, ref, int(commits), int(behind), _totals(git, _fork(git, ref, head), head))


@operation(outside=True, seconds=120, largest=8 * MAX_PATCH_BYTES)
def patch(here: Here, branch: str, base: str) -> Patch:
    """Returns what would be merged into the ref `base`. No program of the repository's converts a file."""
    git, head = git_at(here.root), BRANCHES + branch
    git = git.setting({"core.quotePath": "false"})
    whole = os.fsencode(git(*_DIFF, "-p", fork := _fork(git, base, head), head) + "\n")
    # Only whole lines are kept, since half of a secret would not be redacted.
    text = whole[:MAX_PATCH_BYTES].rpartition(b"\n")[0].decode(errors="replace")
    return Patch(_totals(git, fork, head), text, len(whole) > MAX_PATCH_BYTES)


@operation(outside=True)
def messages(here: Here, head: str, base: str) -> list[str]:
    """Returns the messages of the task's own commits, oldest first."""
    listing = ("--no-merges", "--reverse", f"--max-count={_MOST_MESSAGES}", "--no-commit-header")
    found = git_at(here.root)("rev-list", *listing, "--format=%B%x00", head, f"^{base}").split("\0")
    return [os.fsencode(each.strip()[:4000]).decode(errors="replace") for each in found if each.strip()]


@operation(outside=True, seconds=600)
def merge(here: Here, commit: str, base: str, message: str, author: Author) -> None:
    """Merges a commit into the operator's branch. Git refuses to touch a file that they have changed."""
    git, ref = git_at(here.root), BRANCHES + base
    if git.succeeds("merge-base", "--is-ancestor", commit, old := git("rev-parse", "--verify", ref)):
        return
    if not git.succeeds("merge-base", "--is-ancestor", old, commit):
        try:
            tree = git.setting(_no_drivers(git))("merge-tree", "--write-tree", "--no-messages", old, commit)
        except GitError:  # Before 2.38 git has no such merge, and bringing in the base mends that too.
            raise Conflicts(base) from None
        is_known = author.signs_as_operator and git.succeeds("config", "user.email")
        named = git if is_known else git.setting(identity_of(author))
        commit = named("commit-tree", "-p", old, "-p", commit, tree, stdin=message)
    with uninterrupted():
        if git("symbolic-ref", "--quiet", "HEAD", check=False) == ref:
            careful = ("--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore")
            try:
                git.without_filters(("lfs", "git-crypt"))("merge", *careful, commit)
            except GitError as error:
                raise InTheWay(str(error)) from None
        elif _is_in_use(here, ref):
            raise InTheWay(f"{base} is being rebased, or is checked out in another folder.")
        else:
            git("update-ref", "-m", message, ref, commit, old)


@operation(outside=True)
def delete_branch(here: Here, branch: str, commit: str) -> bool:
    """Deletes a branch only if it is still at that commit. Returns whether it is gone."""
    git, ref = git_at(here.root), BRANCHES + branch
    if not _is_in_use(here, ref):
        git("update-ref", "-d", ref, commit, check=False)
    return not _commit(git, ref)


def _is_in_use(here: Here, ref: str) -> bool:
    checkout = acknowledged_checkout(here.root)
    assert checkout
    folders = (checkout.common_folder, *checkout.common_folder.glob("worktrees/*"))
    names = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name")
    files = (folder / name for folder in folders for name in names if (folder / name).exists())
    return any(os.fsdecode(file.read_bytes()).removeprefix("ref: ").strip() == ref for file in files)


def _no_drivers(git: Git) -> dict[str, str]:
    """Returns settings that disable merge drivers, since commands may have changed their programs."""
    return {
        key: "false" for _, key, _ in git.config() if key.startswith("merge.") and key.endswith(".driver")
    }


def _commit(git: Git, ref: str) -> str:
    return git("show-ref", "--verify", "--hash", ref, check=False)


def _fork(git: Git, base: str, head: str) -> str:
    """Returns the merge base, or the empty tree if there is no history in common."""
    return git("merge-base", base, head, check=False) or git("hash-object", "-t", "tree", os.devnull)


def _totals(git: Git, old: str, new: str) -> DiffTotals:
    counts = [each.split("\t")[:2] for each in git(*_DIFF, "--numstat", "-z", old, new).split("\0") if each]
    lines = [(int(added), int(removed)) for added, removed in counts if added != "-"]
    return DiffTotals(len(counts), sum(each[0] for each in lines), sum(each[1] for each in lines))
