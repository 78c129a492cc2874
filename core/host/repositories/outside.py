"""Keeps the git of a command outside the sandbox from a repository that a running job could make."""

import os
import shutil
from pathlib import Path
from shlex import quote
from tempfile import NamedTemporaryFile

from core.host.repositories import checkouts
from core.host.repositories.presence import is_in_use
from core.host.repositories.seats import Person, Shelf

# Git is told its repository, so one that appears after the look is not found either.
_GIT = """#!/bin/sh
folder_of() {{
    while [ $# -gt 0 ]; do
        case $1 in
            -C) cd -P -- "${{2:-.}}" || return; shift ;;
            -c|--namespace|--config-env|--work-tree) shift ;;
            --git-dir*|init|clone) return ;;
            -*) ;;
            *) break ;;
        esac
        shift
    done
    pwd -P
}}
here=$(CDPATH= folder_of "$@" 2>/dev/null)
case $here/ in {root}/*) ;; *) exec {git} "$@" ;; esac
[ -z "$GIT_DIR" ] || exec {git} "$@"
while :; do
    case $here in
{known}
    esac
    if [ -e "$here/.git" ]; then
        echo "A job or an agent that is still running could change $here/.git. End it first." >&2
        exit 128
    fi
    here=${{here%/*}}
done
"""


def with_pinned_git(shelf: Shelf, person: Person, path: str) -> str:
    """Returns the `PATH` for such a command. It is unchanged while no sandbox is at work."""
    if not (is_in_use(shelf) and (git := shutil.which("git", path=path))):
        return path
    survey, known = checkouts.surveyed(shelf), []
    for place in checkouts.places(shelf, survey):
        tree = desk.tree if (desk := checkouts.desk_at(shelf, place, person, survey)) else place
        options = f"--git-dir={quote(str(tree / '.git'))} --work-tree={quote(str(tree))}"
        known.append(f'        {quote(str(place))}) exec {quote(git)} {options} "$@" ;;')
    script = _GIT.format(root=quote(str(shelf.root)), git=quote(git), known="\n".join(known))
    (folder := shelf.folder / "programs").mkdir(exist_ok=True)
    with NamedTemporaryFile(dir=folder, delete=False) as draft:
        draft.write(os.fsencode(script))
        os.fchmod(draft.fileno(), 0o700)
    Path(draft.name).replace(folder / "git")
    return f"{folder}{os.pathsep}{path}"
