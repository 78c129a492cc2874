"""A `git` that enters only the repositories which no sandbox with fewer rights could have written.

Those are the ones that mounts cover, and any that came to be after the last such sandbox had ended. It stands
first on the `PATH` of commands outside, and of owners' commands where users have run some. Git's own children
pass through it too.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from shlex import quote
from tempfile import NamedTemporaryFile, mkdtemp

from core.host.git_layout import GitCheckout, checkout_at, read_small, real_path
from core.host.repositories.git import Git
from core.host.repositories.seats import Shelf

INSIDE = Path("/sandbox/git/gate")
MARK = b"Made in Sidegate's sandbox.\n"
"""The sandbox's template gives a new repository this description."""
AT_WORK = 9 * 10**18
"""This stands for the time at which the last sandbox ended, while one is running."""

_GIT = r"""#!/bin/sh
export GIT_EXEC_PATH={helpers}
read -r ended < {ended} || ended={at_work}
refuse() {{ printf 'git did not enter %s, since %s\n' "$1" {reason} >&2; exit 128; }}
admit() {{
    born=$(stat -c %.9W -- "$1" 2>/dev/null)
    [ "${{born%[.,]*}}${{born#*[.,]}}" -gt "$ended" ] 2>/dev/null || refuse "$1"
}}
# This prints the folder where git begins to look, or else "=" and the repository that it is given.
target() {{
    given=$GIT_DIR
    while [ $# -gt 0 ]; do
        case $1 in
            -C) cd -P -- "${{2:-.}}" || return; shift ;;
            --git-dir) given=$2; shift ;;
            --git-dir=*) given=${{1#*=}} ;;
            -c|--namespace|--config-env|--work-tree|--attr-source|--super-prefix|--shallow-file) shift ;;
            init|clone|version|--version|--exec-path) return ;;
            -*) ;;
            *) break ;;
        esac
        shift
    done
    if [ "$1" = receive-pack ]; then
        for last; do :; done
        for given in "$last/.git" "$last" "$last.git/.git" "$last.git"; do
            [ -f "$given" ] || [ -e "$given/HEAD" ] && break
        done
    fi
    if [ -z "$given" ]; then pwd -P
    elif [ -d "$given" ]; then cd -P -- "$given" && printf = && pwd -P
    else cd -P -- "$(dirname -- "$given")" && printf '=%s/%s' "$(pwd -P)" "${{given##*/}}"
    fi
}}
case $0 in *git-receive-pack) set -- receive-pack "$@" ;; esac
here=$(CDPATH= target "$@" 2>/dev/null; echo .)
here=${{here%.}}; here=${{here%"
"}}
case ${{here#=}}/ in {covered}) exec {git} "$@" ;; {root}/*) ;; *) exec {git} "$@" ;; esac
case $here in =*) admit "${{here#=}}"; exec {git} "$@" ;; esac
while :; do
    case $here in
{known}
    esac
    if [ -e "$here/.git" ]; then admit "$here/.git"
    elif [ -e "$here/HEAD" ] && [ -e "$here/refs" -o -e "$here/commondir" ]; then refuse "$here"
    fi
    [ "$here" != {root} ] || exec {git} "$@"
    here=${{here%/*}}
done
"""
# While a sandbox runs, git is told its repository, so that one which appears after the look is not found.
_KNOWN = """        {place})
            [ "$ended" != {at_work} ] || exec {git} --git-dir={folder} --work-tree={tree} "$@"
            [ ! -f {folder} -a ! -e {folder}/HEAD -o {place} != {tree} ] || exec {git} "$@" ;;"""


def folder_for(shelf: Shelf, *, owner: bool) -> Path:
    """Returns the folder that a sandbox has at `INSIDE`. Its name tells whose sandbox that is."""
    if not (folder := shelf.folder / ("owners" if owner else "users")).exists():
        draft = Path(mkdtemp(dir=shelf.folder))
        for name in ("hooks", "info"):
            (draft / "template" / name).mkdir(parents=True)
        (draft / "template/description").write_bytes(MARK)
        (draft / "template/info/exclude").touch()
        draft.rename(folder)
    return folder


def ended(folder: Path) -> int:
    """Returns when the last sandbox ended that the folder's gate distrusts, or 0 if there was none."""
    return int(read_small(folder / "ended") or 0)


def born(path: Path) -> int:
    """Returns when a path came to be, or 0 if its file system can't say. No command can change that."""
    said = subprocess.run(["stat", "-c", "%.9W", "--", path], capture_output=True).stdout
    return int(re.sub(rb"\D", b"", said) or 0)


def note_end(folder: Path, time: int) -> None:
    if ended(folder) != time:
        _write(folder / "ended", f"{time}\n")


def install(folder: Path, seen_as: Path, root: Path, known: Mapping[Path, GitCheckout], reason: str) -> None:
    """Writes the gate into the folder's `programs`. `known` has the checkout of each covered place."""
    if not (git := shutil.which("git")):
        return
    git, helpers = quote(str(real_path(Path(git)))), folder / "helpers"
    branches = (
        _KNOWN.format(
            place=quote(str(place)),
            folder=quote(str(desk.git_folder)),
            tree=quote(str(desk.tree)),
            git=git,
            at_work=AT_WORK,
        )
        for place, desk in known.items()
    )
    # Mounts also cover a git folder that lies elsewhere among the files, as a bare one with worktrees does.
    stores = (found.common_folder for place in known if (found := checkout_at(place)))
    covered = {*(place / ".git" for place in known), *(each for each in stores if root in each.parents)}
    script = _GIT.format(
        helpers=quote(str(seen_as / "helpers")),
        ended=quote(str(seen_as / "ended")),
        at_work=AT_WORK,
        reason=quote(reason),
        covered="|".join(f"{quote(str(each))}/*" for each in sorted(covered)),
        root=quote(str(root)),
        known="\n".join(branches),
        git=git,
    )
    # A new version of git may have other helpers.
    script += f"# {os.stat(shutil.which('git') or '/').st_ctime_ns}\n"
    if read_small(folder / "programs/git") != os.fsencode(script):
        helpers.mkdir(parents=True, exist_ok=True)
        real = Path(Git(Path("/"), {"PATH": os.environ.get("PATH", os.defpath)})("--exec-path"))
        for each in real.iterdir():
            target = Path("../programs/git") if each.name in ("git", "git-receive-pack") else each
            if not (link := helpers / each.name).is_symlink() or link.readlink() != target:
                link.unlink(missing_ok=True)
                link.symlink_to(target)
        _write(folder / "programs/git", script)


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(exist_ok=True)
    with NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(os.fsencode(text))
        os.fchmod(draft.fileno(), 0o700)
    Path(draft.name).replace(file)
