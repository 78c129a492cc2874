"""A `git` that enters only the repositories which no sandbox with fewer rights could have written.

Those are the ones that mounts cover, and any that came to be, or was found harmless, after the last such
sandbox had ended. It stands first on the `PATH` of commands outside. For owners' commands where users have
run some, it is also mounted over the real program. Git's own children pass through it too.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from shlex import quote
from tempfile import NamedTemporaryFile, mkdtemp

from core.host.git_layout import checkout_at, read_small, real_path
from core.host.repositories.git import Git
from core.host.repositories.seats import Shelf
from core.host.sandbox.links import root_of
from core.host.sandbox.view import SYSTEM_FOLDERS

INSIDE = Path("/sandbox/git/gate")
MARK = b"Made in Sidegate's sandbox.\n"
"""The sandbox's template gives a new repository this description."""
AT_WORK = 9 * 10**18
"""This stands for the time at which the last sandbox ended, while one is running."""
DISTRUST = "GIT_TEST_ASSUME_DIFFERENT_OWNER"

_REAL = INSIDE.with_name("real") / "git"
_STAND_IN = f"""#!/bin/sh
case ${{0##*/}} in git-*) set -- "${{0##*/git-}}" "$@" ;; esac
exec {INSIDE}/programs/git "$@"
"""
_REASON = (
    "a sandboxed command with fewer rights could have written it. A new repository opens once the turn and"
    " all jobs have ended, unless it is left out for what it holds. Cloning it afresh gives a clean one."
)
_GIT = r"""#!/bin/sh
export GIT_EXEC_PATH={helpers}
unset {distrust}
git={real}; [ -x "$git" ] || git={installed}
read -r ended < {ended} || ended={at_work}
refuse() {{ printf 'git did not enter %s, since %s\n' "$1" {reason} >&2; exit 128; }}
admit() {{
    case $1 in *"
"*) ;; *) ! grep -qxF -- "$1" {ended} || return 0 ;; esac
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
# A running job could write a clone while git works in it, so it is made out of reach and then copied.
clone() {{
    from= to= prior=; shift
    for word; do
        shift
        case $prior=$word in
            *=--separate-git-dir*) return ;;
            -[objuc]=*|-q[objuc]=*|--origin=*|--branch=*|--upload-pack=*|--config=*|--jobs=*|--depth=*) ;;
            --filter=*|--template=*|--reference=*|--shallow-since=*|--shallow-exclude=*|*=-*) ;;
            *) prior=; if [ -z "$from" ]; then from=$word; else to=$word; fi; continue ;;
        esac
        prior=${{word##*=*}}; set -- "$@" "$word"
    done
    case $(realpath -m -- "${{to:-.}}")/ in {root}/*) ;; *) return ;; esac
    [ ! -e "$from" ] || from=$(realpath -- "$from")
    draft=$(mktemp -d) || exit
    trap 'rm -rf "$draft"' EXIT
    "$git" -C "$draft" clone "$@" "$from" ${{to:+"$(basename -- "$(realpath -m -- "$to")")"}} || exit
    name=$(ls -A "$draft"); to=${{to:-$name}}
    [ -z "$(ls -A -- "$to" 2>/dev/null)" ] || {{ printf 'fatal: %s is not empty\n' "$to" >&2; exit 128; }}
    mkdir -p -- "$to" && cp -aT -- "$draft/$name" "$to"
    exit
}}
[ "$1 $ended" != "clone {at_work}" ] || clone "$@"
case $0 in *git-receive-pack) set -- receive-pack "$@" ;; esac
here=$(CDPATH= target "$@" 2>/dev/null; echo .)
here=${{here%.}}; here=${{here%"
"}}
case ${{here#=}}/ in {covered}) exec "$git" "$@" ;; {root}/*) ;; *) exec "$git" "$@" ;; esac
case $here in =*) admit "${{here#=}}"; exec "$git" "$@" ;; esac
while :; do
    case $here in
{known}
    esac
    if [ -e "$here/.git" ]; then admit "$here/.git"
    elif [ -e "$here/HEAD" ] && [ -e "$here/refs" -o -e "$here/commondir" ]; then refuse "$here"
    fi
    [ "$here" != {root} ] || exec "$git" "$@"
    here=${{here%/*}}
done
"""
# While a sandbox runs, git is told its repository, so that one which appears after the look is not found.
_KNOWN = """        {place})
            [ "$ended" != {at_work} ] || exec "$git" --git-dir={folder} --work-tree={tree} "$@"
            [ ! -f {folder} -a ! -e {folder}/HEAD -o {place} != {tree} ] || exec "$git" "$@" ;;"""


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
    return int((read_small(folder / "ended") or b"0").split()[0])


def born(path: Path) -> int:
    """Returns when a path came to be, or 0 if its file system can't say. No command can change that."""
    said = subprocess.run(["stat", "-c", "%.9W", "--", path], capture_output=True).stdout
    return int(re.sub(rb"\D", b"", said) or 0)


def note_end(folder: Path, time: int, harmless: Sequence[Path] = ()) -> None:
    """The gate admits the `harmless` git folders until the next call."""
    text = "".join(f"{each}\n" for each in (time, *harmless) if "\n" not in str(each))
    if time and read_small(folder / "ended") != os.fsencode(text):
        _write(folder / "ended", text)


def mounts(shelf: Shelf, *, owner: bool) -> dict[Path, list[str]]:
    """Returns a sandbox's mounts. Only the system's git is sure to work from another path."""
    sources = {INSIDE: (folder := folder_for(shelf, owner=owner))}
    is_gated = owner and (folder / "stand-in").exists()
    if is_gated and root_of(git := real_path(Path(shutil.which("git") or "/")), SYSTEM_FOLDERS):
        sources |= {_REAL: git, git: folder / "stand-in"}
    return {target: ["--ro-bind", str(source)] for target, source in sources.items()}


def install(shelf: Shelf, known: Mapping[Path, Path], *, is_outside: bool) -> None:
    """Writes the gate for commands outside, or for owners'. `known` has each covered place's working tree."""
    if not (git := shutil.which("git")):
        return
    folder, seen_as = (shelf.folder, shelf.folder) if is_outside else (folder_for(shelf, owner=True), INSIDE)
    root, git, helpers = shelf.root, quote(str(real_path(Path(git)))), folder / "helpers"
    branches = (
        _KNOWN.format(
            place=quote(str(place)),
            folder=quote(str((tree if is_outside else place) / ".git")),
            tree=quote(str(tree)),
            at_work=AT_WORK,
        )
        for place, tree in known.items()
    )
    # Mounts also cover a git folder that lies elsewhere among the files, as a bare one with worktrees does.
    stores = (found.common_folder for place in known if (found := checkout_at(place)))
    covered = {*(place / ".git" for place in known), *(each for each in stores if root in each.parents)}
    script = _GIT.format(
        helpers=quote(str(seen_as / "helpers")),
        ended=quote(str(seen_as / "ended")),
        at_work=AT_WORK,
        reason=quote(_REASON),
        covered="|".join(f"{quote(str(each))}/*" for each in sorted(covered)),
        root=quote(str(root)),
        known="\n".join(branches),
        distrust=DISTRUST,
        real=git if is_outside else _REAL,
        installed=git,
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
        _write(folder / "stand-in", _STAND_IN)


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(exist_ok=True)
    with NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(os.fsencode(text))
        os.fchmod(draft.fileno(), 0o700)
    Path(draft.name).replace(file)
