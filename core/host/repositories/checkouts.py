"""Which of the repositories in a workspace are the operator's. The shelf must be locked.

A repository that appears while no command is at work is theirs, and mounts cover it from then on. Any other
is adopted, or else stays as it is behind the gate, and out of the operator's index.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core.host import git_layout
from core.host.errors import GitError
from core.host.git_layout import GitCheckout, acknowledged_checkout, is_git_folder, real_path
from core.host.policy import Author
from core.host.repositories import adopting, gate, links, nested
from core.host.repositories.git import desk_git
from core.host.repositories.presence import has_users, is_in_use, make_mount_point, remove_mount_points
from core.host.repositories.seats import News, Person, Shelf, load, save

_NOBODY = Person(Author(account="nobody"), owner=False)
"""This seat keeps an adopted repository's settings, if more than one person could have written them."""
_REASON = "another person's command could have written it. Clone it afresh, or end that person's jobs."


@dataclass(slots=True)
class Survey:
    nested: list[str] = field(default_factory=list)
    """These folders have repositories that no command can write."""
    adopted: list[str] = field(default_factory=list)
    """Of those, commands began these."""
    made: list[str] = field(default_factory=list)
    """These have ones that appeared while commands ran, which Sidegate's own git never enters."""
    strays: list[str] = field(default_factory=list)
    """Of those, these will not be adopted."""
    inodes: list[str] = field(default_factory=list)
    """The covered repositories had these when commands last ended, so one that is moved is known again."""
    above: bool = False
    """The workspace is a subfolder that the repository around it tracks."""
    since: int = 0
    """Commands have been at work since this time of the file system's, if it isn't 0."""
    person: Person | None = None
    is_shared: bool = False
    """More than one person's commands have been at work since then."""


def surveyed(shelf: Shelf) -> Survey:
    return load(shelf.folder / "survey", Survey, Survey())


def places(shelf: Shelf, survey: Survey) -> list[Path]:
    inner = (shelf.root / name for name in survey.nested)
    return [shelf.root, *(each for each in inner if real_path(each) == each and (each / ".git").exists())]


def desk_at(shelf: Shelf, place: Path, person: Person, survey: Survey) -> GitCheckout | None:
    """Returns the operator's checkout for a place, which for a subfolder is the one around it."""
    marker = place / ".git"
    if survey.above and place == shelf.root and not nested.holds_repository(place):
        return _around(place)
    if marker.is_dir() and not is_git_folder(marker):
        return GitCheckout(place, marker, marker)
    return acknowledged_checkout(place)


def before_command(shelf: Shelf, person: Person) -> Survey:
    """Surveys the workspace's repositories before the first command, and sets the gates before each."""
    survey = surveyed(shelf)
    links.replace_by_file(shelf.root, shelf.root)
    make_mount_point(shelf, ".git")
    owners = gate.folder_for(shelf, owner=True)
    if not person.owner:
        gate.note_end(owners, gate.AT_WORK)
    elif gate.ended(owners) == gate.AT_WORK and not has_users(shelf):
        gate.note_end(owners, _now(shelf))
    if survey.since and survey.person == person:
        return survey
    if survey.since:
        survey.is_shared = True
    else:
        gate.note_end(shelf.folder, gate.AT_WORK)
        _find_the_operators(shelf, survey)
        survey.since, survey.is_shared = _now(shelf), False
    for place in places(shelf, survey)[1:]:
        links.replace_by_file(place, shelf.root)
    _set_owners_gate(shelf, survey)
    survey.person = person
    save(shelf.folder / "survey", survey)
    return survey


def after_commands(shelf: Shelf, changeable: Collection[Path] = (), *, may_go_on: bool = False) -> None:
    """Deals with the repositories that have appeared, or that an ignore rule no longer hides.

    With `may_go_on`, more commands are expected, so nothing is adopted yet.
    """
    if not (survey := surveyed(shelf)).person or (may_go_on and not survey.since):
        return
    is_quiet, root = not (may_go_on or is_in_use(shelf)), shelf.root
    if not survey.since:
        _find_the_operators(shelf, survey)
    earlier, survey.made = [root / name for name in survey.made], []
    for place in (covered := places(shelf, survey)):  # It grows by those that are adopted.
        desk, loose = _desk(shelf, place, survey), []
        for folder in sorted({*nested.listed(shelf, place, desk), *filter(nested.holds_repository, earlier)}):
            if folder in covered or _holder(folder, covered) != place:
                continue
            if _is_linked(folder, covered):
                survey.nested += [str(folder.relative_to(root))] * is_quiet
            elif is_quiet and _adopt(shelf, survey, folder, changeable):
                covered.append(folder)
            else:
                loose.append(folder)
        due = [each for each in loose if adopting.is_due(each, is_quiet=is_quiet)]
        aside = _keep_out(shelf, place, desk, loose, due, covered) if desk else []
        for folder in loose:
            name = str(folder.relative_to(root))
            if folder in aside:
                shelf.tell([News("set_aside", name)], survey.person)
                continue
            survey.made.append(name)
            if folder not in due and name not in survey.strays:
                survey.strays.append(name)
                shelf.tell([News("stray", name)], survey.person)
    survey.strays = [name for name in survey.strays if name in survey.made]
    # With no repository to be found first, git takes a folder that is laid out like one for its repository.
    is_bare = is_git_folder(root) and not nested.holds_repository(root)
    if is_bare and _is_doubtful(shelf, survey, root / "HEAD"):
        nested.set_aside(root / "HEAD", root)
    if is_quiet and survey.since:
        with open(shelf.folder / "spans", "a") as spans:
            spans.write(f"{survey.since} {(now := _now(shelf))}\n")
        gate.note_end(shelf.folder, now)
        if gate.ended(owners := gate.folder_for(shelf, owner=True)) == gate.AT_WORK:
            gate.note_end(owners, now)
        survey.since, survey.inodes = 0, [_inode(each / ".git") for each in covered[1:]]
    save(shelf.folder / "survey", survey)
    if is_quiet:
        remove_mount_points(shelf)
        for place in covered:
            links.put_back(place)


def _keep_out(
    shelf: Shelf, place: Path, desk: GitCheckout, loose: list[Path], due: list[Path], covered: list[Path]
) -> list[Path]:
    """Keeps the operator's git from entering the loose repositories, and returns those that it set aside."""
    # Git takes a folder whose files it tracks for a plain one.
    loose = [each for each in loose if not (each in due and nested.has_tracked_files(desk, each))]
    # An ignore rule can go at any time, as with a change of branch.
    ignored = (each for each in nested.ignored(shelf, place, desk) if each not in covered)
    unwanted = {*loose, *(each for each in ignored if not _is_linked(each, covered))}
    nested.exclude(desk, shelf, unwanted)
    # Git ignores nothing that is in the index, and a `.gitignore` can overrule the exclusion.
    entered = set(loose).intersection(nested.listed(shelf, place, desk) if loose else ())
    aside = [each for each in entered if nested.set_aside(each / ".git", shelf.root)]
    nested.exclude(desk, shelf, unwanted - entered)
    return aside


def drop_emptied(shelf: Shelf, person: Person) -> None:
    """Finishes a command's removal of an adopted repository, which the mount on its `.git` has held up."""
    survey = surveyed(shelf)
    is_own_folder = shelf.root.is_relative_to(shelf.homes) and not shelf.is_task
    for place in places(shelf, survey)[:0:-1]:
        name, marker = str(place.relative_to(shelf.root)), place / ".git"
        own = shelf.seat(place, GitCheckout(place, marker, marker), person).own
        may_go = name in survey.adopted or (is_own_folder and marker.is_dir())
        if may_go and own.is_dir() and not os.listdir(own) and (own.parent / "record").exists():
            survey.nested.remove(name)
            survey.adopted = [each for each in survey.adopted if each != name]
            save(shelf.folder / "survey", survey)
            _set_owners_gate(shelf, survey)
            adopting.retire(shelf, marker)
            adopting.retire(shelf, own.parent.parent)
            with suppress(OSError):
                place.rmdir()
            shelf.tell([News("removed", name)], person)


def _set_owners_gate(shelf: Shelf, survey: Survey) -> None:
    if gate.ended(owners := gate.folder_for(shelf, owner=True)):
        known = {}
        for place in places(shelf, survey):
            desk = _desk(shelf, place, survey)
            known[place] = GitCheckout(desk.tree if desk else place, place / ".git", place / ".git")
        gate.install(owners, gate.INSIDE, shelf.root, known, _REASON)


def _find_the_operators(shelf: Shelf, survey: Survey) -> None:
    """Takes in the repositories that the operator has made, or vouches for. No command may be at work."""
    root, is_own_folder = shelf.root, shelf.root.is_relative_to(shelf.homes)
    survey.above = not is_own_folder and not nested.holds_repository(root) and _is_tracked_above(root)
    covered = places(shelf, survey)
    covered += [each for each in _vouched_for(root) if each not in covered and nested.holds_repository(each)]
    for place in covered:  # It grows by those that are found.
        desk = _desk(shelf, place, survey)
        listed = nested.listed(shelf, place, desk)
        for folder in (*listed, *nested.ignored(shelf, place, desk)):
            marker = folder / ".git"
            if folder in covered or str(folder.relative_to(root)) in survey.made:
                continue
            # Restoring a backup renews the times of all that is in the data folder.
            is_likely = not is_own_folder or (folder in listed and not shelf.is_task)
            is_moved = _inode(marker) in filter(None, survey.inodes)
            is_theirs = is_likely and (is_moved or not _is_doubtful(shelf, survey, marker, marker / "config"))
            if is_theirs or _is_linked(folder, covered):
                covered.append(folder)
    survey.nested = sorted(str(each.relative_to(root)) for each in covered[1:])
    survey.adopted = [name for name in survey.adopted if name in survey.nested]
    survey.made = [name for name in survey.made if name not in survey.nested]


def _adopt(shelf: Shelf, survey: Survey, folder: Path, changeable: Collection[Path]) -> bool:
    name = str(folder.relative_to(shelf.root))
    if name in survey.strays or not adopting.is_made_in_a_sandbox(folder) or adopting.has_stopped(folder):
        return False
    is_alone = not survey.is_shared and 0 < survey.since <= gate.born(folder / ".git")
    maker = survey.person if survey.person and is_alone else _NOBODY
    if not adopting.adopt(shelf, folder, maker, (*changeable, shelf.state, shelf.root)):
        return False
    survey.nested.append(name)
    survey.adopted.append(name)
    save(shelf.folder / "survey", survey)
    return True


def _is_doubtful(shelf: Shelf, survey: Survey, *paths: Path) -> bool:
    """Whether any of the paths last changed while a command was at work."""
    times = [os.lstat(each).st_ctime_ns for each in paths if os.path.lexists(each)]
    spans = [(survey.since, gate.AT_WORK)] if survey.since else []
    with suppress(FileNotFoundError):
        words = list(map(int, (shelf.folder / "spans").read_text().split()))
        spans += zip(words[::2], words[1::2], strict=False)
    return any(start <= time < end for start, end in spans for time in times)


def _inode(path: Path) -> str:
    with suppress(OSError):
        return f"{(status := path.lstat()).st_dev} {status.st_ino}"
    return ""


def _is_linked(folder: Path, covered: Collection[Path]) -> bool:
    """Whether it is a submodule or worktree whose git folder lies in one of the operator's."""
    marker = folder / ".git"
    is_plain_file = marker.is_file() and not (marker.is_symlink() or git_layout.stood_in_for(marker))
    if not (is_plain_file and (checkout := acknowledged_checkout(folder))):
        return False
    desks = filter(None, map(acknowledged_checkout, covered))
    return any(desk.common_folder in checkout.git_folder.parents for desk in desks)


def _vouched_for(root: Path) -> list[Path]:
    files = git_layout.operator_config_files()
    entries = (entry for file in files for entry in git_layout.config_entries(file))
    named = {Path(value) for key, value in entries if key == "safe.directory" and value}
    return sorted(each for each in named if root in each.parents)


def _holder(folder: Path, covered: Collection[Path]) -> Path | None:
    return next((each for each in folder.parents if each in covered), None)


def _desk(shelf: Shelf, place: Path, survey: Survey) -> GitCheckout | None:
    """Returns the checkout that the operator's own git finds at a place."""
    if nested.holds_repository(place):
        return acknowledged_checkout(place)
    return _around(place) if survey.above else None


def _now(shelf: Shelf) -> int:
    (file := shelf.folder / "started").touch()
    return file.stat().st_ctime_ns


def _around(folder: Path) -> GitCheckout | None:
    found = (acknowledged_checkout(each) for each in folder.parents)
    return next((each for each in found if each and is_git_folder(each.git_folder)), None)


def _is_tracked_above(folder: Path) -> bool:
    with suppress(GitError):
        if around := _around(folder):
            return bool(desk_git(around)("ls-files", "--", f":(literal){folder.relative_to(around.tree)}"))
    return False
