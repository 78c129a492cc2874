"""Keeps the git of a command outside the sandbox from every repository that a sandbox could write."""

import os
from dataclasses import replace

from core.host.git_layout import GitCheckout
from core.host.repositories import checkouts, gate
from core.host.repositories.seats import Person, Shelf

_REASON = (
    "a sandboxed command could have written it. One made by git init or git clone opens once every job has"
    " ended, unless git ignores its folder or it has submodules or worktrees. The operator can open any by"
    " listing its full path in git's safe.directory."
)


def with_pinned_git(shelf: Shelf, person: Person, path: str) -> str:
    """Returns the `PATH` for such a command. It is unchanged where no sandbox has ever been."""
    if not gate.ended(shelf.folder):
        return path
    with shelf.locked():
        survey, known = checkouts.surveyed(shelf), {}
        for place in checkouts.places(shelf, survey):
            desk = checkouts.desk_at(shelf, place, replace(person, owner=True), survey)
            tree = desk.tree if desk else place
            known[place] = GitCheckout(tree, tree / ".git", tree / ".git")
        gate.install(shelf.folder, shelf.folder, shelf.root, known, _REASON)
    return f"{shelf.folder / 'programs'}{os.pathsep}{path}"
