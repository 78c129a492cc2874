"""Which of the repositories in a workspace mounts cover. The shelf must be locked.

One that appears while no command is at work is the operator's. Any other is loose: it is copied, the gates
refuse it, and it stays out of the operator's index. When commands have ended, a harmless one is covered.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from core.host import git_layout
from core.host.errors import GitError
from core.host.git_layout import GitCheckout, acknowledged_checkout, is_git_folder, real_path
from core.host.policy import Author
from core.host.repositories import adopting, gate, keeping, links, nested, vetting
from core.host.repositories.git import desk_git
from core.host.repositories.positions import STOPPED
from core.host.repositories.presence import has_users, is_in_use, make_mount_point, remove_mount_points
from core.host.repositories.seats import News, Person, Shelf, load, save

_NOBODY = Person(Author(account="nobody"), owner=False)
"""This seat keeps an adopted repository's settings, if more than one person could have written them."""
_Verdict = Literal["covered", "waiting", "harmless", "stray"]


@dataclass(slots=True)
class Survey:
    nested: list[str] = field(default_factory=list)
    """These folders have repositories that no command can write."""
    adopted: list[str] = field(default_factory=list)
    """These were loose before they were covered."""
    made: dict[str, str] = field(default_factory=dict)
    """These have loose ones, which Sidegate's own git never enters. Each has the name of its copy."""
    strays: list[str] = field(default_factory=list)
    """Of those, these were not found harmless."""
    inodes: list[str] = field(default_factory=list)
    """The covered repositories had these when commands last ended, so one that is moved is known again."""
    above: bool = False
    """The workspace is a subfolder that the repository around it tracks."""
    since: int = 0
    """Commands have been at work since this time of the file system's, if it isn't 0."""
    person: Person | None = None
    alone_since: int = 0
    """Nobody else's command has been at work since this time."""
    in_turn: bool = False


def surveyed(shelf: Shelf) -> Survey:
    return load(shelf.folder / "survey", Survey, Survey())


def places(shelf: Shelf, survey: Survey) -> list[Path]:
    inner = (shelf.root / name for name in survey.nested)
    return [shelf.root, *(each for each in inner if real_path(each) == each and (each / ".git").exists())]


def desk_at(shelf: Shelf, place: Path, survey: Survey) -> GitCheckout | None:
    """Returns the operator's checkout for a place, which for a subfolder is the one around it."""
    marker = place / ".git"
    if survey.above and place == shelf.root and not nested.holds_repository(place):
        return _around(place)
    if marker.is_dir() and not is_git_folder(marker):
        return GitCheckout(place, marker, marker)
    return acknowledged_checkout(place)


def before_command(shelf: Shelf, person: Person, changeable: Collection[Path] = ()) -> Survey:
    """Surveys the workspace's repositories before a turn's first command, and sets the gates before each."""
    survey = surveyed(shelf)
    links.replace_by_file(shelf.root, shelf.root)
    make_mount_point(shelf, ".git")
    owners = gate.folder_for(shelf, owner=True)
    if not person.owner:
        gate.note_end(owners, gate.AT_WORK)
    elif gate.ended(owners) == gate.AT_WORK and not has_users(shelf):
        gate.note_end(owners, _now(shelf))
    if survey.in_turn and survey.person == person:
        return survey
    gate.note_end(shelf.folder, gate.AT_WORK)
    if not survey.in_turn:
        _look(shelf, survey, person, changeable, is_quiet=not survey.since)
    if survey.person != person:
        survey.alone_since = gate.AT_WORK if survey.since else _now(shelf)
    survey.person, survey.since, survey.in_turn = person, survey.since or _now(shelf), True
    for place in places(shelf, survey)[1:]:
        links.replace_by_file(place, shelf.root)
    record(shelf, survey)
    return survey


def after_commands(shelf: Shelf, changeable: Collection[Path] = (), *, may_go_on: bool = False) -> None:
    """Deals with the repositories that have appeared, or that an ignore rule no longer hides.

    With `may_go_on`, more commands are expected, so nothing is covered yet.
    """
    if not (survey := surveyed(shelf)).person or (may_go_on and not survey.since):
        return
    is_quiet, root = not (may_go_on or is_in_use(shelf)), shelf.root
    harmless = _look(shelf, survey, survey.person, changeable, is_quiet=is_quiet or not survey.since)
    # With no repository to be found first, git takes a folder that is laid out like one for its repository.
    is_bare = is_git_folder(root) and not nested.holds_repository(root)
    if is_bare and _is_doubtful(shelf, survey, root / "HEAD"):
        nested.set_aside(root / "HEAD", root)
    survey.in_turn &= may_go_on
    if is_quiet and survey.since:
        with open(shelf.folder / "spans", "a") as spans:
            spans.write(f"{survey.since} {(now := _now(shelf))}\n")
        for folder in (shelf.folder, gate.folder_for(shelf, owner=True)):
            gate.note_end(folder, min(now, gate.ended(folder)), harmless)
        survey.since, survey.alone_since = 0, min(now, survey.alone_since)
        survey.inodes = [_inode(root / name / ".git") for name in survey.nested]
        keeping.expire(shelf)
    save(shelf.folder / "survey", survey)
    if is_quiet:
        remove_mount_points(shelf)
        for place in places(shelf, survey):
            links.put_back(place)


def record(shelf: Shelf, survey: Survey, *, outside: bool = False) -> None:
    """Saves a survey, and tells the gates that are in use. With `outside`, that one now is."""
    save(shelf.folder / "survey", survey)
    for_owners = gate.ended(gate.folder_for(shelf, owner=True))
    if (outside := outside or (shelf.folder / "programs").exists()) or for_owners:
        known = {
            place: desk.tree if (desk := found_at(place, survey)) else place
            for place in places(shelf, survey)
        }
        for is_outside in [True] * outside + [False] * bool(for_owners):
            gate.install(shelf, known, is_outside=is_outside)


def tell_of_removal(shelf: Shelf, name: str, copy: str, person: Person) -> None:
    path = (shelf.folder / "kept" / copy).relative_to(shelf.homes.parent)
    shelf.tell([News("removed", name, str(path))], person)


def _look(
    shelf: Shelf, survey: Survey, person: Person, changeable: Collection[Path], *, is_quiet: bool
) -> list[Path]:
    """Finds the repositories that aren't covered, and deals with each. Returns the harmless ones' folders."""
    root, is_own_folder = shelf.root, shelf.root.is_relative_to(shelf.homes)
    # The operator may have removed a covered one meanwhile, and anybody could then fill its place.
    folders = (name for name in survey.nested if survey.since and _is_folder(root / name / ".git"))
    if replaced := {name for name in folders if gate.born(root / name / ".git") > survey.since}:
        survey.nested = [name for name in survey.nested if name not in replaced]
        record(shelf, survey)
    covered = places(shelf, survey)
    if not survey.since:
        survey.above = not is_own_folder and not nested.holds_repository(root) and _is_tracked_above(root)
    if is_quiet:
        covered += [each for each in _vouched_for(root) if each not in covered]
    earlier = [root / name for name in survey.made if nested.holds_repository(root / name)]
    marks = {str(each.relative_to(root)): adopting.mark_of(each / ".git") for each in earlier}
    made, strays, harmless = dict[str, str](), list[str](), list[Path]()
    for place in covered:  # It grows by those that are taken in.
        desk, loose = found_at(place, survey), dict[Path, _Verdict]()
        listed = nested.listed(shelf, place, desk)
        found = {*listed, *nested.ignored(shelf, place, desk), *earlier}
        for folder in (queue := sorted(found, key=lambda each: (os.path.isfile(each / ".git"), each))):
            if folder in covered or folder in loose or holder(folder, covered) != place:
                continue
            name, marker = str(folder.relative_to(root)), folder / ".git"
            # Restoring a backup renews the times of all that is in the data folder.
            is_likely = not is_own_folder or (folder in listed and not shelf.is_task)
            if _is_linked(folder, covered) or (is_likely and _is_the_operators(shelf, survey, name)):
                covered += [folder] * is_quiet
                continue
            verdict: _Verdict = "stray" if name in survey.strays else "waiting"
            if is_quiet and (survey.since or name not in survey.made):
                verdict = _judge(shelf, survey, folder, covered, changeable)
            if verdict == "covered":
                covered.append(folder)
                survey.adopted.append(name)
                continue
            loose[folder], last = verdict, survey.made.get(name, "")
            made[name] = keeping.keep(shelf, marker, last) if _is_folder(marker) else last
            queue += nested.below(folder)
        aside = _keep_out(shelf, place, desk, loose, listed) if desk else []
        for folder, verdict in loose.items():
            name = str(folder.relative_to(root))
            if folder in aside:
                del made[name]
                shelf.tell([News("set_aside", name)], person)
            elif verdict == "stray":
                strays.append(name)
                shelf.tell([News("stray", name)] * (name not in survey.strays), person)
            elif verdict == "harmless":
                harmless.append(folder / ".git")
    for name, copy in survey.made.items():
        # Commands make and remove their own all the time.
        if (
            copy
            and (mark := adopting.mark_of(shelf.folder / "kept" / copy)) != ""
            and marks.get(name, "") != mark
        ):
            tell_of_removal(shelf, name, copy, person)
    survey.made, survey.strays = made, strays
    if is_quiet:
        survey.nested = sorted(str(each.relative_to(root)) for each in covered[1:])
        survey.adopted = [name for name in survey.nested if name in survey.adopted]
    return harmless


def _judge(
    shelf: Shelf, survey: Survey, folder: Path, covered: list[Path], changeable: Collection[Path]
) -> _Verdict:
    """Decides on a loose repository, and adopts it if it is a command's."""
    marker, root, reach = folder / ".git", shelf.root, (*changeable, shelf.state)
    desk, mark = GitCheckout(folder, marker, marker), adopting.mark_of(marker)
    if not _is_folder(marker):
        return "stray"
    if any(os.path.lexists(marker / name) for name in STOPPED):
        return "waiting"
    with suppress(GitError, OSError):
        risks = list(vetting.risks(marker, root, reach))
        if not all(mark is not None and adopting.can_mend(each, marker) for each in risks):
            return "stray"
        if not risks:
            desk_git(desk)("rev-parse", "--git-dir")  # Otherwise git would look further.
            if mark is None:
                adopting.mark_remotes(desk)
                return "covered"
            # Builds make and remove clones in ignored folders, which a mount would hold up.
            place, is_whole = holder(folder, covered), {"modules", "worktrees"}.isdisjoint(os.listdir(marker))
            if (
                is_whole
                and not mark
                and nested.is_in_ignored_folder(shelf, place, found_at(place, survey), folder)
            ):
                return "harmless"
        born = gate.born(marker)
        is_alone = survey.alone_since <= born and _is_in_a_span(shelf, survey, born)
        maker = survey.person if survey.person and is_alone else _NOBODY
        seats = (shelf.seat(each, found, maker) for each in covered if (found := found_at(each, survey)))
        lent = {target: source for seat in seats for target, source in seat.borrowed().items()}
        was = root / mark if mark in survey.adopted and mark and root / mark not in covered else None
        adopting.adopt(shelf.seat(folder, desk, maker), was, risks, lent, reach)
        return "covered"
    return "stray"


def _keep_out(
    shelf: Shelf, place: Path, desk: GitCheckout, loose: dict[Path, _Verdict], listed: list[Path]
) -> list[Path]:
    """Keeps the operator's git from entering the loose repositories, and returns those that it set aside."""
    # Git takes a folder whose files it tracks for a plain one.
    plain = {each for each in listed if loose.get(each) == "waiting" and nested.tracked(desk, each, "/")}
    nested.exclude(desk, shelf, unwanted := loose.keys() - plain)
    # Git ignores nothing that is in the index, and a `.gitignore` can overrule the exclusion.
    if entered := unwanted.intersection(listed):
        entered &= set(nested.listed(shelf, place, desk))
        nested.exclude(desk, shelf, unwanted - entered)
    return [each for each in entered if nested.set_aside(each / ".git", shelf.root)]


def _is_the_operators(shelf: Shelf, survey: Survey, name: str) -> bool:
    """Whether a repository has appeared, or a covered one has moved there, since the last command ended."""
    if survey.since or name in survey.made:
        return False
    is_moved = _inode(marker := shelf.root / name / ".git") in filter(None, survey.inodes)
    return is_moved or not _is_doubtful(shelf, survey, marker, marker / "config")


def _is_doubtful(shelf: Shelf, survey: Survey, *paths: Path) -> bool:
    return any(
        _is_in_a_span(shelf, survey, each.lstat().st_ctime_ns) for each in paths if os.path.lexists(each)
    )


def _is_in_a_span(shelf: Shelf, survey: Survey, time: int) -> bool:
    """Whether a command was at work at that time."""
    spans = [(survey.since, gate.AT_WORK)] if survey.since else []
    with suppress(FileNotFoundError):
        words = list(map(int, (shelf.folder / "spans").read_text().split()))
        spans += zip(words[::2], words[1::2], strict=False)
    return any(start <= time < end for start, end in spans)


def _inode(path: Path) -> str:
    with suppress(OSError):
        return f"{(status := path.lstat()).st_dev} {status.st_ino}"
    return ""


def _is_folder(marker: Path) -> bool:
    return os.path.isdir(marker) and not os.path.islink(marker)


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
    return sorted(each for each in named if root in each.parents and nested.holds_repository(each))


def holder(folder: Path, covered: list[Path]) -> Path:
    return next((each for each in folder.parents if each in covered), folder)


def found_at(place: Path, survey: Survey) -> GitCheckout | None:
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
