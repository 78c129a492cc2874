"""Which of the repositories in a workspace are the operator's. The shelf must be locked."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core.host.errors import GitError, ToolError
from core.host.git_layout import GitCheckout, acknowledged_checkout, is_git_folder, real_path
from core.host.repositories import strays
from core.host.repositories.git import desk_git
from core.host.repositories.presence import is_in_use, make_mount_point, remove_mount_points
from core.host.repositories.seats import News, Person, Shelf, load, save


@dataclass(slots=True)
class Survey:
    nested: list[str] = field(default_factory=list)
    """These folders have repositories of the operator's."""
    made: list[str] = field(default_factory=list)
    """These have ones that appeared while commands ran, which Sidegate's own git never enters."""
    above: bool = False
    """The workspace is a subfolder that the repository around it tracks."""
    since: int = 0
    """Commands have been at work since this time of the file system's, if it isn't 0."""
    person: Person | None = None


def surveyed(shelf: Shelf) -> Survey:
    return load(shelf.folder / "survey", Survey, Survey())


def places(shelf: Shelf, survey: Survey) -> list[Path]:
    nested = (shelf.root / name for name in survey.nested)
    return [shelf.root, *(each for each in nested if real_path(each) == each and (each / ".git").exists())]


def desk_at(shelf: Shelf, place: Path, person: Person, survey: Survey) -> GitCheckout | None:
    """Returns the operator's checkout for a place.

    Only an owner gets the repository around a subfolder, whose history shows the other folders too.
    """
    marker = place / ".git"
    if marker.is_dir() and not is_git_folder(marker):
        above = _around(place) if survey.above and person.owner and place == shelf.root else None
        return above or GitCheckout(place, marker, marker)
    return acknowledged_checkout(place)


def before_command(shelf: Shelf, person: Person) -> Survey:
    """Surveys the workspace's repositories before a command.

    While no command is at work, whatever repository is new is the operator's.
    """
    survey, root, marker = surveyed(shelf), shelf.root, shelf.root / ".git"
    if marker.is_symlink():
        raise ToolError(f"{marker} is a link, which the sandbox can't protect. Make it a folder.")
    make_mount_point(shelf, ".git")
    if survey.since and survey.person == person:
        return survey
    if survey.since:
        clear_strays(shelf, survey)
    else:
        (started := shelf.folder / "started").touch()
        found = _nested(shelf, strays.search(root, places(shelf, survey)))
        is_own_folder = root.is_relative_to(shelf.homes)
        new = [name for name in found if name not in survey.made]
        new = [name for name in new if not is_own_folder or (root / name / ".git").is_file()]
        kept = [str(each.relative_to(root)) for each in places(shelf, survey)[1:]]
        survey.nested, survey.made = sorted({*kept, *new}), sorted(set(found) - set(new))
        survey.above = not is_own_folder and not is_git_folder(marker) and _is_tracked_above(root)
        survey.since = started.stat().st_ctime_ns
    survey.person = person
    save(shelf.folder / "survey", survey)
    return survey


def after_commands(shelf: Shelf) -> None:
    if (survey := surveyed(shelf)).since:
        is_quiet = not is_in_use(shelf)
        survey.made = _nested(shelf, clear_strays(shelf, survey))
        survey.since = 0 if is_quiet else survey.since
        save(shelf.folder / "survey", survey)
        if is_quiet:
            remove_mount_points(shelf)


def clear_strays(shelf: Shelf, survey: Survey) -> list[Path]:
    """Makes harmless the repositories that commands have made, and returns all that it found."""
    found = strays.search(shelf.root, covered := places(shelf, survey))
    changed = strays.make_harmless(shelf.root, found, covered, survey.since)
    if survey.person:
        shelf.tell([News("stray", str(each.relative_to(shelf.root))) for each in changed], survey.person)
    return found


def _nested(shelf: Shelf, found: list[Path]) -> list[str]:
    markers = (each for each in found if each.name == ".git" and each.exists())
    return [str(each.parent.relative_to(shelf.root)) for each in markers]


def _around(folder: Path) -> GitCheckout | None:
    found = (acknowledged_checkout(each) for each in folder.parents)
    return next((each for each in found if each and is_git_folder(each.git_folder)), None)


def _is_tracked_above(folder: Path) -> bool:
    with suppress(GitError):
        if around := _around(folder):
            return bool(desk_git(around)("ls-files", "--", f":(literal){folder.relative_to(around.tree)}"))
    return False
