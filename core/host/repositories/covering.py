"""The mounts that put a person's own repositories over the operator's, before each command."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from core.host.errors import GitError, GitMissing
from core.host.git_layout import checkout_at, control_paths, git_controls, real_path
from core.host.policy import EMPTY, Policy
from core.host.repositories import above, adopting, checkouts, gate, releasing
from core.host.repositories.presence import make_mount_point
from core.host.repositories.rules import HUSKY
from core.host.repositories.seats import Glance, News, Person, Seat, Shelf, load
from core.host.repositories.survey import Site
from core.host.repositories.syncing import is_in_step, sync
from core.host.sandbox.bubblewrap import Anchor
from core.host.sandbox.planner import Cover, GitFolders

_MOST_REPOSITORIES = 50
"""Any further ones in a workspace are read-only."""


def cover(state: Path, policy: Policy, line: str) -> Cover:
    shelf, person = Shelf(state, policy.workspace), Person(policy.author, policy.owner)
    mounts: dict[Path, list[str]] = {}
    pins: dict[Path, Path | Anchor] = {}
    with shelf.locked():
        releasing.drop_emptied(site := Site.of(shelf, policy.changeable), person)
        checkouts.before_command(site, person)
        releasing.release(site, line)
        programs = gate.programs(site, owner=person.owner)
        mounts |= gate.mounts(shelf, owner=person.owner)
        # A stray that no sandbox's git has made may be the operator's.
        strays = (shelf.root / name / ".git" for name in site.survey.strays)
        pins |= {each: each for each in strays if os.path.isdir(each) and adopting.mark_of(each) is None}
        for name in policy.anchored:
            make_mount_point(shelf, name)
        places = site.places()
        for number, place in enumerate(places):
            desk = site.desk_at(place) if number < _MOST_REPOSITORIES else None
            # Each `.git` is read-only first, and stays so if nothing can be mounted over it.
            pins[place / ".git"] = place / ".git"
            if found := desk or checkout_at(place):
                inner = (found.git_folder, found.common_folder)
                hidden = [each / ".git" for each in places]
                exposed = (each for each in inner if not any(map(each.is_relative_to, hidden)))
                pins = {each: each for each in exposed} | pins
            if desk:
                masked = _masked(policy) if place == shelf.root else []
                seat = shelf.seat(place, desk, replace(person, masked=masked))
                glance = synced(seat, places, policy)
                mounts |= _mounts(seat)
                pins |= _pins(seat, glance, places)
    return Cover(mounts, _anchored(policy, pins), programs)


def _masked(policy: Policy) -> list[str]:
    targets = (each.target for each in policy.mounts if each.source == EMPTY)
    return [str(each.relative_to(policy.workspace)) for each in targets if any(each.glob("*"))]


def git_folders(state: Path, policy: Policy) -> GitFolders:
    """Returns the operator's git folders, which may hold tokens and keys. This starts no search."""
    shelf = Shelf(state, root := policy.workspace)
    inner = list(filter(None, map(checkout_at, Site.of(shelf).places())))
    folders = {each for found in inner for each in (found.git_folder, found.common_folder)}
    around = filter(None, map(checkout_at, root.parents))
    locked = {path for found in (*inner, *around) for path in control_paths(found)} | folders
    hidden = (each for each in folders if root in each.parents and folders.isdisjoint(each.parents))
    return GitFolders(sorted(filter(Path.is_dir, hidden)), [each for each in locked if root in each.parents])


def has_nothing_to_carry(state: Path, policy: Policy) -> bool:
    shelf, person = Shelf(state, policy.workspace), Person(policy.author, policy.owner)
    for place in (site := Site.of(shelf)).places():
        desk = site.desk_at(place)
        if desk and not all(map(is_in_step, shelf.seats_of(place, desk, person))):
            return False
    return not shelf.has_news(person)


def synced(seat: Seat, places: list[Path], policy: Policy) -> Glance:
    """Syncs a seat, and only reports a failure, so that no command is held up.

    The commits stay in their own repository, and are carried later.
    """
    try:
        return sync(seat, places, policy.changeable)
    except GitMissing:
        return Glance()
    except (GitError, OSError) as error:
        seat.shelf.tell([News("failed", str(error)[:300])], seat.person)
        last = load(seat.folder / "glance", Glance, Glance())
        return Glance([], list(map(str, control_paths(seat.desk))), last.gitlinks)


def _mounts(seat: Seat) -> dict[Path, list[str]]:
    mounts = {target: ["--ro-bind", str(source)] for target, source in seat.borrowed().items()}
    mounts[seat.inside / "own"] = ["--bind", str(seat.own)]
    mounts |= {path: ["--ro-bind", str(path)] for path in above.hooks(seat)}
    return mounts


def _pins(seat: Seat, glance: Glance, places: list[Path]) -> dict[Path, Path | Anchor]:
    marker, root, source = seat.place / ".git", seat.shelf.root, seat.own
    if marker.is_file():
        source = seat.folder / "gitfile"
        if not source.exists():
            source.write_text(f"gitdir: {seat.inside / 'own'}\n")
    pins: dict[Path, Path | Anchor] = {marker: Anchor(marker, source)}
    # A git folder among the files may hold tokens and keys.
    common, markers = seat.desk.common_folder, [each / ".git" for each in places]
    if (
        root in common.parents
        and common == seat.desk.git_folder
        and not any(map(common.is_relative_to, markers))
    ):
        (nothing := seat.folder / "nothing").mkdir(exist_ok=True)
        pins[common] = Anchor(common, nothing)
    gitlinks = [path for name in glance.gitlinks if (path := seat.desk.tree / name) not in places]
    for path in (*map(Path, glance.locked), *gitlinks):
        is_covered = any(map(path.is_relative_to, (common, *markers)))
        if path.is_relative_to(root) and not is_covered and real_path(path) == path:
            if not path.exists():
                _hold_place(seat, path, is_gitlink=path in gitlinks)
            pins[path] = path
    # Husky writes its stubs again whenever dependencies are installed.
    if (stubs := seat.place / HUSKY) in pins and stubs.is_dir():
        if not (copy := seat.folder / "husky").exists():
            shutil.copytree(stubs, copy, symlinks=True)
        pins = {path: pin for path, pin in pins.items() if not path.is_relative_to(stubs)}
        pins[stubs] = Anchor(stubs, copy)
    return pins


def _hold_place(seat: Seat, path: Path, *, is_gitlink: bool) -> None:
    """Makes an empty file or folder at a missing path.

    Nothing can be mounted on a missing path, which a command could then fill.
    """
    is_folder = is_gitlink or path in map(real_path, git_controls(seat.desk).hook_folders)
    with suppress(OSError):
        (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
        if not is_folder:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o644))


def _anchored(policy: Policy, pins: dict[Path, Path | Anchor]) -> list[Path | Anchor]:
    """Anchors the folders above each pin, since moving one would take the pinned path with it."""
    root = policy.workspace
    pins = {path: pin for path, pin in pins.items() if path.is_relative_to(root) and path != root}
    # Mounting a folder again would uncover what is hidden or mounted in it.
    kept = [*map(real_path, policy.hidden), *(mount.target for mount in policy.mounts)]
    above = {each for path in pins for each in path.parents if root in each.parents}
    above |= {root / name for name in policy.anchored}
    free = (each for each in above if pins.keys().isdisjoint((each, *each.parents)))
    pins |= {each: Anchor(each) for each in list(free)}
    return [
        pins[path]
        for path in sorted(pins)
        if not any(
            each.is_relative_to(path) or (root in each.parents and each in path.parents) for each in kept
        )
    ]
