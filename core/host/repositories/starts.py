"""What the operator's repository knows of where a task could begin."""

from dataclasses import dataclass
from tempfile import NamedTemporaryFile

from core.host.errors import GitError
from core.host.git_layout import acknowledged_checkout
from core.host.operations import Here, operation
from core.host.repositories.git import Git, desk_git
from core.host.repositories.operations import asked_by, who
from core.host.repositories.positions import BRANCHES
from core.host.sandbox.git_identity import operator_git

_ORIGIN = "refs/remotes/origin/"


@dataclass(frozen=True, slots=True)
class LocalBranch:
    name: str
    """This is empty if the repository has no usual branch, and is on none."""
    commit: str
    ahead: int = 0
    """It has so many commits that the remote's branch lacks."""
    behind: int = 0


@operation(outside=True)
def local_branch(here: Here, name: str, fetched: str) -> LocalBranch | None:
    """Finds a branch, or with no name the default one, and compares it with the remote's commit.

    With none `fetched`, the remote's is as last seen, and stands in for a branch that is missing or behind.
    """
    git = _git(here)
    if not (name := name or _default(git)):
        return LocalBranch("", git("rev-parse", "--verify", "HEAD"))
    ours, theirs = _commit(git, BRANCHES + name), fetched or _commit(git, _ORIGIN + name)
    if not (ours and theirs):
        return LocalBranch(name, ours or theirs) if ours or theirs else None
    ahead, behind = map(int, git("rev-list", "--left-right", "--count", f"{ours}...{theirs}").split())
    return LocalBranch(name, ours if ahead else theirs, ahead, behind)


@operation(outside=True)
def branch_commit(here: Here, name: str) -> str:
    return _commit(_git(here), BRANCHES + name)


@operation(outside=True, given=who)
def ignored(here: Here, paths: list[str], by_rules: bool = False) -> list[str]:
    """Returns the paths that git ignores, and so that no commit would take along.

    With `by_rules` only the rules count, so a path may be tracked, or lie in a submodule.
    """
    asked = "".join(f"./{each}\0" for each in paths)
    with NamedTemporaryFile(buffering=0) as rules:  # Only the rules that commands get may count.
        rules.write(operator_git(here.root, (here.root, *asked_by(here)[2].changeable)).ignore)
        git = _git(here).setting({"core.excludesFile": rules.name})
        found = git("check-ignore", "-z", "--stdin", *["--no-index"] * by_rules, stdin=asked, check=False)
    return [each.removeprefix("./") for each in found.split("\0") if each]


def _git(here: Here) -> Git:
    if not (checkout := acknowledged_checkout(here.root)):
        raise GitError(f"{here.root} is no longer a git repository.")
    return desk_git(checkout)


def _commit(git: Git, ref: str) -> str:
    return git("show-ref", "--verify", "--hash", ref, check=False)


def _default(git: Git) -> str:
    if named := git("symbolic-ref", "--quiet", f"{_ORIGIN}HEAD", check=False):
        return named.removeprefix(_ORIGIN)
    usual = (each for each in ("main", "master", "trunk") if _commit(git, BRANCHES + each))
    return next(usual, "") or git("branch", "--show-current")
