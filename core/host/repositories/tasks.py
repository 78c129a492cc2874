"""A task's folder. Each operation can be cut off at any point, and then be called again.

It is a linked worktree of the operator's repository, for their git and for `outside_sandbox`. Sandboxed
commands never see that, only a repository of their own.
"""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core.host.dependencies import holds_dependencies
from core.host.errors import GitError, GitMissing
from core.host.git_layout import GitCheckout, acknowledged_checkout, git_controls, is_git_folder, real_path
from core.host.operations import Here, operation
from core.host.repositories import checkouts, filters, nested
from core.host.repositories.git import Git, desk_git
from core.host.repositories.objects import bring
from core.host.repositories.operations import asked_by, who
from core.host.repositories.positions import BRANCHES, GITLINK, read_position
from core.host.repositories.presence import is_in_use
from core.host.repositories.rules import HUSKY
from core.host.repositories.seats import Seat, Shelf
from core.host.repositories.status import read_status
from core.host.repositories.survey import Site, holder, surveyed
from core.host.repositories.syncing import sync

_BASE = "refs/sidegate/base/"
"""This keeps the commit from which a task's snapshots borrow, even if its branch is rewritten."""
_COMMIT = re.compile(r"\b[0-9a-f]{40,64}\b")
_HELD = """git rev-parse -q --verify HEAD || :
cd "$GIT_DIR"; cat rebase-merge/autostash rebase-apply/autostash MERGE_AUTOSTASH 2>/dev/null || :"""
"""This lists a checkout's commit, and what a rebase has put aside."""
_LEFT = re.compile(r"^checkout: moving from ([0-9a-f]{40,64}) ", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class TaskState:
    uncommitted: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """A folder's name ends in a slash."""
    stopped: str = ""
    """This is `rebase`, `merge`, `cherry-pick` or `revert`, if one has stopped half-way."""
    obstacle: str = ""
    """This says why a commit could not hold the work."""
    outdated: list[str] = field(default_factory=list)
    """The branch has moved these submodules on, as by a rebase, and their folders have not followed."""
    left_out: list[str] = field(default_factory=list)
    """No commit would hold these files as they are."""


@operation(outside=True)
def exists(here: Here) -> bool:
    return here.root.is_dir()


@operation(outside=True)
def commit_at(here: Here) -> str:
    """Returns what the workspace has checked out, or nothing if it is no repository with a commit."""
    with suppress(GitMissing):
        if (checkout := acknowledged_checkout(here.root)) and is_git_folder(checkout.git_folder):
            return desk_git(checkout)("rev-parse", "--verify", "--quiet", "HEAD", check=False)
    return ""


@operation(outside=True, seconds=1200)
def create(here: Here, repository: Path, branch: str, start: str, sandboxed: bool) -> None:
    """Checks the branch out, in place of all that is there. A new one begins at the commit `start`."""
    _remove(here, repository)
    if not (origin := acknowledged_checkout(repository)):
        raise GitError(f"{repository} is no longer a git repository.")
    git = desk_git(origin)
    if not git.succeeds("show-ref", "--verify", "--quiet", BRANCHES + branch):
        git("branch", "--no-track", "--", branch, start)
    git("update-ref", _BASE + here.root.name, BRANCHES + branch)
    _check_out(origin, here.root, branch, sandboxed=sandboxed)


def _check_out(origin: GitCheckout, folder: Path, *what: str, sandboxed: bool) -> None:
    """Adds a worktree, and its submodules.

    Hooks don't run, and nothing is downloaded, since the commit may be anyone's work.
    """
    desk_git(origin)("worktree", "add", "--quiet", "--lock", "--no-checkout", folder, *what)
    checkout = acknowledged_checkout(folder)
    assert checkout
    if (origin.common_folder / "git-crypt").is_dir():
        (checkout.git_folder / "git-crypt").symlink_to("../../git-crypt")
    offline = {"lfs.url": origin.common_folder.as_uri(), "lfs.skipdownloaderrors": "true"}
    git = desk_git(checkout).without_filters(filters.TRUSTED).setting(offline)
    git("reset", "--hard", "--quiet")
    filters.smudge(checkout, sandboxed=sandboxed)
    stubs = folder / HUSKY
    if (origin.tree / HUSKY).is_dir() and real_path(stubs) == stubs and not stubs.exists():
        shutil.copytree(origin.tree / HUSKY, stubs, symlinks=True)
    entries = read_position(git).entries if (folder / ".gitmodules").exists() else {}
    for path, entry in entries.items():
        inner, commit = _submodule(origin, path) if entry.startswith(GITLINK) else None, entry.split()[-1]
        if inner and desk_git(inner).succeeds("cat-file", "-e", commit):
            _check_out(inner, folder / path, "--detach", commit, sandboxed=sandboxed)


def _submodule(origin: GitCheckout, path: str) -> GitCheckout | None:
    """Returns a submodule's checkout if it can be trusted.

    One whose git folder lies among the files may be a command's work.
    """
    inner = acknowledged_checkout(origin.tree / path)
    return inner if inner and inner.git_folder.is_relative_to(origin.git_folder / "modules") else None


@operation(outside=True, seconds=600, largest=2**24, given=who)
def state(here: Here, repository: Path, sandboxed: bool) -> TaskState:
    """Reports a task's uncommitted and ignored work.

    It first carries everyone's commits over, and takes away the locks that a kill has left.
    """
    shelf, person, policy = asked_by(here)
    if not (desk := _desk(here, repository)):
        return _orphaned(here.root)
    uncommitted, ignored, left_out, stopped, obstacle = list[str](), list[str](), list[str](), "", ""
    pinned, unstaged, outdated = dict[Path, str](), set[str](), list[str]()
    with shelf.locked():
        checkouts.before_command(site := Site.of(shelf, policy.changeable), person)
        for place in (places := site.places()):
            if not (checkout := acknowledged_checkout(place)):
                continue
            seats = shelf.seats(place, checkout) if sandboxed else []
            mine = shelf.seat(place, checkout, person)
            if not is_in_use(shelf):
                _unlock(checkout, seats)
            for seat in (*seats, mine) if sandboxed else ():
                sync(seat, places, policy.changeable)
            git = mine.git("--ro-bind", place, place) if sandboxed else _bare(checkout)
            git = git.setting({f"filter.{name}.clean": "cat" for name in filters.stored(checkout)})
            positions = [
                read_position(each) for each in (git, *(seat.git() for seat in seats if seat != mine))
            ]
            stopped = stopped or next((each.stopped for each in positions if each.stopped), "")
            prefix = "" if place == here.root else f"{place.relative_to(here.root)}/"
            status = read_status(git, place, positions[0].entries)
            uncommitted += [prefix + each for each in status.uncommitted]
            ignored += [prefix + each for each in status.ignored]
            left_out += [prefix + each for each in status.left_out]
            unstaged |= {prefix + each for each in status.unstaged}
            # From its sandbox, the repository around a submodule can't see where the submodule stands.
            if pinned.get(place, positions[0].commit) != positions[0].commit:
                is_outdated = _is_outdated(checkout, pinned[place], holder(place, places))
                (outdated if is_outdated else uncommitted).append(prefix[:-1])
            entries = positions[0].entries.items()
            pinned |= {place / name: each.split()[-1] for name, each in entries if each.startswith(GITLINK)}
            if any(each.busy for each in positions):
                obstacle = f"A {stopped or 'merge'} has stopped half-way. Have it finished or aborted."
            elif prefix and any(each.startswith(prefix) for each in uncommitted):
                obstacle = f"The submodule {prefix} has changes, which must be committed there."
        for folder in pinned.keys() - places:  # Git doesn't look into a submodule that it hasn't checked out.
            if real_path(folder) == folder and any(folder.glob("*")):
                uncommitted.append(name := f"{folder.relative_to(here.root)}/")
                obstacle = obstacle or f"{name} is a submodule's folder, whose files a commit can't hold."
        checkouts.after_commands(shelf, policy.changeable)
        for name in (*(survey := surveyed(shelf)).loose, *survey.adopted):
            if not any(f"{name}/".startswith(each) for each in ignored if each.endswith("/")):
                obstacle = obstacle or f"{name} is a repository of its own, which a commit can't hold."
                uncommitted += [] if f"{name}/" in uncommitted else [f"{name}/"]
    uncommitted = [each for each in dict.fromkeys(uncommitted) if not (each in outdated and each in unstaged)]
    outdated = [each for each in outdated if holder(here.root / each, places) == here.root]
    if not sandboxed and uncommitted and any(map(os.path.isfile, git_controls(desk).programs)):
        obstacle = obstacle or "The repository has hooks, and there is no sandbox to run them in."
    obstacle = obstacle or filters.obstacle(desk, uncommitted)
    return TaskState(uncommitted, ignored, stopped, obstacle, outdated, left_out)


def _is_outdated(submodule: GitCheckout, pinned: str, around: Path) -> bool:
    """Whether a submodule stands where the task found it, or where its branch had it before a later bump."""
    commit = (git := desk_git(submodule))("rev-parse", "HEAD", check=False)
    visited = set(git("rev-list", "--walk-reflogs", "HEAD", check=False).split())
    if pinned in visited or visited == {commit}:  # It has left its pin, or has never moved.
        return pinned not in visited
    if not (
        (outer := acknowledged_checkout(around))
        and git.succeeds("merge-base", "--is-ancestor", commit, pinned)
    ):
        return False
    search = ("log", "-1", "-s", "--no-show-signature", "--format=%H", f"--find-object={commit}")
    return bool(desk_git(outer)(*search, "--", f":(literal){submodule.tree}", check=False))


def _orphaned(folder: Path) -> TaskState:
    """Reports on a folder that is gone, or that its repository has forgotten. All in it counts as work."""
    entries = folder.iterdir() if folder.is_dir() else ()
    names = sorted(each.name for each in entries if each.name != ".git" and not holds_dependencies(str(each)))
    return TaskState(
        names, obstacle="The task's folder no longer belongs to its repository." if names else ""
    )


def _bare(checkout: GitCheckout) -> Git:
    return desk_git(checkout).without_filters(filters.TRUSTED)


def _unlock(checkout: GitCheckout, seats: list[Seat]) -> None:
    for name in ("index.lock", "HEAD.lock"):
        (checkout.git_folder / name).unlink(missing_ok=True)
    for seat in seats:
        seat.git().script('find "$GIT_DIR" -name "*.lock" -type f -delete')


@operation(outside=True, seconds=600, given=who)
def keep_commits(here: Here, repository: Path, branch: str, sandboxed: bool) -> str:
    """Returns the branch that has the last commit. Stashes, and commits on no branch, are given branches."""
    shelf, _, policy = asked_by(here)
    if not (desk := _desk(here, repository)):
        return branch
    with shelf.locked():
        for place in (places := Site.of(shelf).places())[::-1]:
            if not (checkout := acknowledged_checkout(place)):
                continue
            git = desk_git(checkout)
            for seat in shelf.seats(place, checkout) if sandboxed else ():
                sync(seat, places, policy.changeable)
                known = set(git("rev-parse", "--branches", "--remotes").split())
                stashes = _COMMIT.findall(seat.git()("stash", "list", "--format=%H"))
                bring(seat, loose := [*stashes, *_held(seat.git())], known)
                for commit in loose:
                    _rescue(git, branch, commit)
            # A pod's repository goes with it, and has the stashes of commands that had no sandbox.
            for commit in git("stash", "list", "--format=%H").split() if place == repository else ():
                _rescue(git, branch, commit)
            for commit in _held(git):
                _rescue(git, branch, commit)
        git, position = desk_git(desk), read_position(desk_git(desk))
    if position.head.startswith(BRANCHES) and position.commit:
        return position.head.removeprefix(BRANCHES)
    is_rescued = git.succeeds("show-ref", "--verify", rescued := f"{BRANCHES}{branch}-{position.commit[:8]}")
    return rescued.removeprefix(BRANCHES) if is_rescued and not position.stopped else branch


def _held(git: Git) -> list[str]:
    """Returns the commits that only a checkout holds. One that a branch has had was dropped on purpose."""
    if left := set(_LEFT.findall(git("reflog", "--format=%gs", check=False))):
        left -= set(git("rev-list", "--walk-reflogs", "--branches", check=False).split())
    return [*_COMMIT.findall(git.script(_HELD)), *sorted(left)]


def _rescue(git: Git, branch: str, commit: str) -> None:
    if git("rev-list", "-1", commit, "--not", "--branches", "--tags", "--remotes"):
        git("update-ref", f"{BRANCHES}{branch}-{commit[:8]}", commit)


@operation(outside=True, seconds=1200)
def remove(here: Here, repository: Path) -> None:
    _remove(here, repository)


def _remove(here: Here, repository: Path) -> None:
    """Removes a task's worktree and its records.

    The folder goes in one step, or a second run would save a half-deleted one as the task's work. So does
    its shelf, in which the aftermath of the last command may still be writing.
    """
    assert here.state
    shelf = Shelf(here.state, folder := here.root)
    trash = {each: each.with_name(f"{each.name}.removed") for each in (folder, shelf.folder)}
    for each in trash.values():
        _remove_tree(each)
    with shelf.locked():
        for each, aside in trash.items():
            with suppress(FileNotFoundError):
                each.rename(aside)
    for each in trash.values():
        _remove_tree(each)
    for record in worktree_records(repository):
        if Path(os.fsdecode(record.read_bytes()).strip()).is_relative_to(folder):
            shutil.rmtree(record.parent)
            with suppress(OSError):
                record.parent.parent.rmdir()
    with suppress(GitMissing):
        if origin := acknowledged_checkout(repository):
            nested.exclude(origin, shelf, [])
            desk_git(origin)("update-ref", "-d", _BASE + folder.name, check=False)


def worktree_records(repository: Path) -> list[Path]:
    """Returns the files in which a repository and its submodules name their linked worktrees."""
    checkout, records = acknowledged_checkout(repository), list[Path]()
    folders = [checkout.common_folder, checkout.git_folder / "modules"] if checkout else []
    for folder in folders:
        if is_git_folder(folder):
            records += folder.glob("worktrees/*/gitdir")
            folders += [] if folder / "modules" in folders else [folder / "modules"]
        else:
            folders += [each for each in folder.glob("*") if each.is_dir() and not each.is_symlink()]
    return records


def _remove_tree(folder: Path) -> None:
    """Removes a folder with `rm`, since `shutil.rmtree` would overflow its stack in a deep tree."""
    if os.path.lexists(folder):
        script = 'rm -rf -- "$0" || { chmod -R u+rwX -- "$0"; rm -rf -- "$0"; }'
        subprocess.run(["sh", "-c", script, folder], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _desk(here: Here, repository: Path) -> GitCheckout | None:
    own, main = acknowledged_checkout(here.root), acknowledged_checkout(repository)
    return own if own and main and own.common_folder == main.common_folder else None
