"""Gives a workspace a clean repository after a command's `git init` or `git clone` there."""

import re
from dataclasses import replace

from core.host.git_layout import config_entries, is_git_folder
from core.host.repositories import following
from core.host.repositories.git import desk_git
from core.host.repositories.objects import bring
from core.host.repositories.positions import BRANCHES, Position
from core.host.repositories.seats import Record, Seat, save

_UPSTREAM = re.compile(r"branch\.(.+)\.(remote|merge)")


def found(seat: Seat) -> bool:
    """Makes an empty repository to carry a seat's work into, and returns whether the seat has one.

    That comes last, since a seat with no record of it would be taken for damaged.
    """
    if not is_git_folder(seat.own):
        return False
    objects = seat.git()("rev-parse", "--show-object-format")
    if objects not in ("sha1", "sha256"):
        return False
    following.borrow(seat)
    save(seat.folder / "record", Record(seat.person, head=f"{BRANCHES}main"))
    git = desk_git(seat.desk)
    replace(git, variables={k: v for k, v in git.variables.items() if k != "GIT_WORK_TREE"})(
        "init", "--quiet", "--initial-branch=main", f"--object-format={objects}", seat.place
    )
    return True


def track(seat: Seat, own: Position) -> None:
    """Carries the branches of a clone's remotes, and which of them its own follow, as `git pull` needs."""
    git = desk_git(seat.desk)
    if not (seat.person.owner and (remotes := git("remote").split())):
        return
    prefixes = tuple(f"refs/remotes/{name}/" for name in remotes)
    fetched = {ref: commit for ref, commit in own.refs.items() if ref.startswith(prefixes)}
    bring(seat, set(fetched.values()), ())
    git("update-ref", "--stdin", stdin="".join(f"update {ref} {commit}\n" for ref, commit in fetched.items()))
    settings = {} if (seat.own / "config").is_symlink() else dict(config_entries(seat.own / "config"))
    for branch in {found[1] for key in settings if (found := _UPSTREAM.fullmatch(key))}:
        remote, merge = (settings.get(f"branch.{branch}.{key}") or "" for key in ("remote", "merge"))
        if (upstream := f"refs/remotes/{remote}/{merge.removeprefix(BRANCHES)}") in fetched:
            git.succeeds("branch", f"--set-upstream-to={upstream}", "--", branch)
