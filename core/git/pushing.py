"""What Sidegate may push, decided in the gateway's copy, where no command has a say."""

import hashlib
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace

from core.forges.errors import StaleHead
from core.git import large_files, outgoing
from core.git.copy import REMOTE, Copy
from core.git.remotes import NoSuchRef, Remote
from core.host.errors import GitError
from core.host.landing import Conflicts
from core.host.policy import Author
from core.host.repositories.positions import BRANCHES
from core.host.sandbox.git_identity import identity_of
from core.store.task_cards import Pushes

_DIFF = ("diff-tree", "-r", "--no-renames")
_WORKFLOWS = (".github/", ".gitea/", ".forgejo/", ".gitlab/", ".gitlab-ci.yml/")
_PATCH_CHARACTERS = 15_000


class Diverged(GitError):
    """Someone else has pushed a commit that the task lacks."""


class Removed(GitError):
    """Someone else has taken commits out of the remote's branch, and the task still has them."""


class Held(GitError):
    """The commits change files that run with the forge's secrets."""

    def __init__(self, digest: str, paths: list[str], patch: str) -> None:
        super().__init__(", ".join(paths))
        self.digest, self.paths, self.patch = digest, paths, patch


async def push_branch(
    remote: Remote,
    branch: str,
    base: str,
    commit: str,
    pushes: Pushes,
    is_workflow: Callable[[str], bool],
    remember: Callable[[Pushes], Awaitable[None]],
) -> None:
    """Pushes a task's branch.

    It replaces only commits that Sidegate pushed itself, and brings back none that someone has removed.
    """
    remote.check_pushes_here()
    found, copy = await remote.fetch([base, branch]), remote.copy
    if branch in (base, found.default):
        raise GitError(f"{branch} changes only by a merge.")
    if base not in found.branches:
        raise NoSuchRef(f"{remote.name} has no branch {base}.")
    await remember(pushes := await seen_at(copy, pushes, tip := found.branches.get(branch, "")))
    if tip == commit:
        return
    known = [each for each in (found.branches[base], tip) if each]
    if await last_removed(remote, pushes, commit, known):
        raise Removed(branch)
    if pushes.theirs and not await copy.has(commit, pushes.theirs):
        raise Diverged(branch)
    await _check(copy, commit, found.branches[base], tip, is_workflow, pushes.allowed)
    files = await outgoing.look_through(remote, commit, known)
    await large_files.send(remote, files, (commit, found.branches[base]))
    await remember(replace(pushes, sending=commit))
    await remote.push(branch, commit, tip)
    await remember(replace(pushes, tip=commit, sending=""))


async def seen_at(copy: Copy, pushes: Pushes, tip: str) -> Pushes:
    """Takes in where the remote's branch is now, and so what others have added to it or removed."""
    if not tip:
        return Pushes(held=pushes.held, allowed=pushes.allowed)
    if tip == pushes.tip:
        return pushes
    if tip == pushes.sending:
        return replace(pushes, tip=tip, sending="")
    lost = (pushes.tip,) if pushes.tip and not await copy.has(tip, pushes.tip) else ()
    return replace(pushes, tip=tip, sending="", theirs=tip, removed=(*pushes.removed, *lost))


async def last_removed(remote: Remote, pushes: Pushes, commit: str, known: Collection[str]) -> str:
    """Returns the newest commit of the task's that someone has removed, unless a `known` one has it."""
    copy = remote.copy
    async with copy.lock:
        await copy.take(remote.repository, commit)
    if not pushes.removed:
        return ""
    gone = set((await copy("rev-list", "--ignore-missing", *pushes.removed, "--not", *known)).split())
    own = (await copy("rev-list", "--topo-order", commit, "--not", *known)).split()
    return next((each for each in own if each in gone), "")


async def merge_into(
    remote: Remote, base: str, commit: str, message: str, by: Author, *, owner: bool
) -> None:
    """Merges where there is no forge to do it. A commit that is merged already is left at that."""
    remote.check_pushes_here()
    found, copy = await remote.fetch([base]), remote.copy
    if not (tip := found.branches.get(base)):
        raise NoSuchRef(f"{remote.name} has no branch {base}.")
    async with copy.lock:
        await copy.take(remote.repository, commit)
    if await copy.has(tip, commit):
        return
    await _check(copy, commit, tip, "", lambda path: not owner and _may_be_workflow(path), "")
    await large_files.send(remote, await outgoing.look_through(remote, commit, [tip]), (commit, tip))
    if not await copy.has(commit, tip):
        try:
            tree = await copy("merge-tree", "--write-tree", "--no-messages", tip, commit)
        except GitError:  # Before 2.38 git has no such merge, and bringing in the base mends that too.
            raise Conflicts(base) from None
        if not (by.signs_as_operator and await copy.succeeds("config", "user.email")):
            copy = replace(copy, settings={**copy.settings, **identity_of(by)})
        commit = await copy("commit-tree", "-p", tip, "-p", commit, tree, stdin=message)
    await remote.push(base, commit, tip)


async def delete_branch(remote: Remote, branch: str, base: str, commit: str) -> None:
    """Deletes the branch only while it is at this commit. One that is gone already is no error."""
    if branch in (base, (found := await remote.listing()).default):
        raise GitError(f"{branch} is the base or the default branch, and is never deleted.")
    if not (tip := found.branches.get(branch)):
        return
    if tip != commit:
        raise StaleHead(tip)
    ref = BRANCHES + branch
    await remote.copy("push", "--quiet", f"--force-with-lease={ref}:{commit}", REMOTE, f":{ref}")


def _may_be_workflow(path: str) -> bool:
    return f"{path.casefold()}/".startswith(_WORKFLOWS)


async def _check(
    copy: Copy, commit: str, base: str, tip: str, is_workflow: Callable[[str], bool], allowed: str
) -> None:
    """Raises if a commit brings workflow changes that nobody has allowed.

    A workflow file passes if the base or the remote's branch has that version of it.
    """
    try:
        fork = await copy("merge-base", base, commit)
    except GitError:
        raise GitError("The branch has no history in common with its base.") from None
    sides = [each for each in (fork, base, tip) if each]
    if paths := [each for each in await _changed(copy, sides, commit, "--name-only") if is_workflow(each)]:
        named = [f":(literal){each}" for each in paths]
        patch = await copy(*_DIFF, "-p", "--text", "--full-index", fork, commit, "--", *named)
        if (digest := hashlib.sha256(ascii(patch).encode()).hexdigest()[:16]) != allowed:
            raise Held(digest, paths, patch if len(patch) <= _PATCH_CHARACTERS else "")


async def _changed(copy: Copy, sides: list[str], commit: str, *options: str) -> list[str]:
    """Returns the paths in which the commit differs from every one of the sides."""
    found = [set((await copy(*_DIFF, "-z", *options, each, commit)).split("\0")) for each in set(sides)]
    return sorted(set.intersection(*found) - {""})
