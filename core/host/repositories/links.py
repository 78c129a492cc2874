"""Stands a file in for a `.git` that is a symbolic link, on which nothing can be mounted.

Git reads both alike, so the operator's own git works throughout, and also if a crash leaves the file.
"""

import os
from pathlib import Path

from core.host.errors import ToolError
from core.host.git_layout import FOR_A_LINK, is_git_folder, real_path, stood_in_for


def replace_by_file(place: Path, root: Path) -> None:
    if not (marker := place / ".git").is_symlink():
        return
    target = os.readlink(marker)
    steps = (place / target, *(place / target).parents)
    is_changeable = any(each.is_symlink() and real_path(each.parent).is_relative_to(root) for each in steps)
    if is_changeable or not is_git_folder(marker):
        raise ToolError(f"{marker} is a link that doesn't lead straight to a git folder. Mend or remove it.")
    with open(draft := _draft(place), "xb") as file:
        file.write(b"gitdir: " + os.fsencode(target) + FOR_A_LINK)
    draft.replace(marker)


def put_back(place: Path) -> None:
    """No command may be at work."""
    if not (marker := place / ".git").is_symlink() and (target := stood_in_for(marker)):
        (draft := _draft(place)).symlink_to(target)
        draft.replace(marker)


def _draft(place: Path) -> Path:
    (draft := place / ".git.sidegate-link").unlink(missing_ok=True)
    return draft
