"""A `git` that enters only the repositories which no sandbox with fewer rights could have written.

Those are the ones that mounts cover, and any that came to be, or was found harmless, after the last such
sandbox had ended. It stands first on the `PATH` of commands outside. For owners' commands where users have
run some, it is also mounted over the real program. Git's own children pass through it too.
"""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp

from core.host.git_layout import checkout_at, read_small, real_path
from core.host.repositories.git import Git
from core.host.repositories.nested import holds_repository
from core.host.repositories.scripts import script
from core.host.repositories.seats import Shelf
from core.host.repositories.spans import AT_WORK
from core.host.repositories.survey import Site
from core.host.sandbox.links import root_of
from core.host.sandbox.view import SYSTEM_FOLDERS

INSIDE = Path("/sandbox/git/gate")
MARK = b"Made in Sidegate's sandbox.\n"
"""The sandbox's template gives a new repository this description."""
_REAL = INSIDE.with_name("real") / "git"
_STAND_IN = f"""#!/bin/sh
case ${{0##*/}} in git-*) set -- "${{0##*/git-}}" "$@" ;; esac
exec {INSIDE}/programs/git "$@"
"""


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


def note_end(folder: Path, time: int, harmless: Sequence[Path] = ()) -> None:
    """The gate admits the `harmless` git folders until the next call."""
    if time:
        _write(folder / "ended", _lines([time, *harmless]))


def mounts(shelf: Shelf, *, owner: bool) -> dict[Path, list[str]]:
    """Returns a sandbox's mounts. Only the system's git is sure to work from another path."""
    sources = {INSIDE: (folder := folder_for(shelf, owner=owner))}
    is_gated = owner and (folder / "stand-in").exists()
    if is_gated and root_of(git := real_path(Path(shutil.which("git") or "/")), SYSTEM_FOLDERS):
        sources |= {_REAL: git, git: folder / "stand-in"}
    return {target: ["--ro-bind", str(source)] for target, source in sources.items()}


def programs(site: Site, *, owner: bool) -> list[Path]:
    """Returns the folders that come first on a sandbox's `PATH`."""
    if site.survey.above or holds_repository(site.root):
        return [INSIDE / "programs"]
    text = script("filling.sh", "clone_here.sh", root=site.root, folder=INSIDE / "cloning")
    _write(folder_for(site.shelf, owner=owner) / "cloning/git", text)
    return [INSIDE / "cloning", INSIDE / "programs"]


def record(site: Site, *, outside: bool = False) -> None:
    """Saves the survey, and tells the gates that are in use. With `outside`, that one now is."""
    site.save()
    own, owners = site.shelf.folder, folder_for(site.shelf, owner=True)
    outside = outside or (own / "programs").exists()
    if not ((outside or ended(owners)) and (found := shutil.which("git"))):
        return
    git, tree = real_path(Path(found)), desk.tree if (desk := site.found_at(site.root)) else site.root
    shared = {"installed": git, "tree": tree}
    if outside:
        clock = max([own, *(each.shelf.folder for each in site.neighbours)], key=ended) / "ended"
        seen = {"git": git, "helpers": own / "helpers", "clock": clock, "git_folder": tree / ".git"}
        _install(site, own, shared | seen)
    if ended(owners):
        seen = {"git": _REAL, "helpers": INSIDE / "helpers", "clock": INSIDE / "ended"}
        _install(site, owners, shared | seen | {"git_folder": site.root / ".git"})


def _install(site: Site, folder: Path, paths: dict[str, Path]) -> None:
    """Writes a gate. The `paths` are as its commands see them, and gate.sh says what each is."""
    places = site.places()
    # Mounts also cover a git folder that lies elsewhere among the files, as a bare one with worktrees does.
    stores = (found.common_folder for place in places if (found := checkout_at(place)))
    covered = {*(place / ".git" for place in places), *(each for each in stores if site.root in each.parents)}
    text = script(
        "filling.sh",
        "gate.sh",
        **paths,
        version=paths["installed"].stat().st_ctime_ns,
        root=site.root,
        places=_lines(places),
        stores=_lines(sorted(covered)),
        at_work=AT_WORK,
    )
    if read_small(folder / "programs/git") != os.fsencode(text):
        _link_helpers(folder / "helpers")
        _write(folder / "programs/git", text)
        _write(folder / "stand-in", _STAND_IN)


def _link_helpers(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    real = Path(Git(Path("/"), {"PATH": os.environ.get("PATH", os.defpath)})("--exec-path"))
    for each in real.iterdir():
        target = Path("../programs/git") if each.name in ("git", "git-receive-pack") else each
        if not (link := folder / each.name).is_symlink() or link.readlink() != target:
            link.unlink(missing_ok=True)
            link.symlink_to(target)


def _lines(items: Iterable[object]) -> str:
    return "".join(f"{each}\n" for each in items if "\n" not in str(each))


def _write(file: Path, text: str) -> None:
    if read_small(file) != os.fsencode(text):
        file.parent.mkdir(exist_ok=True)
        with NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            draft.write(os.fsencode(text))
            os.fchmod(draft.fileno(), 0o700)
        Path(draft.name).replace(file)
