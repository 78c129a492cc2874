"""What happens to a workspace's repositories before and after its commands. The shelf must be locked."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from core.host.errors import GitError
from core.host.git_layout import is_git_folder
from core.host.repositories import gate, keeping, links, nested, spans
from core.host.repositories.git import desk_git
from core.host.repositories.looking import Look
from core.host.repositories.presence import has_users, is_in_use, make_mount_point, remove_mount_points
from core.host.repositories.seats import Person, Shelf, save
from core.host.repositories.survey import Site, Survey, Verdict, around, surveyed


def before_command(site: Site, person: Person) -> None:
    """Looks the repositories over before a turn's first command, and sets the gates before each."""
    shelf, survey = site.shelf, site.survey
    links.replace_by_file(site.root, site.root)
    make_mount_point(shelf, ".git")
    owners = gate.folder_for(shelf, owner=True)
    if not person.owner:
        gate.note_end(owners, spans.AT_WORK)
    elif gate.ended(owners) == spans.AT_WORK and not has_users(shelf):
        gate.note_end(owners, spans.now(shelf))
    if survey.in_turn and survey.person == person:
        return
    gate.note_end(shelf.folder, spans.AT_WORK)
    if not survey.in_turn:
        _look(site, person, is_quiet=False)
    _begin_span(survey, person, spans.now(shelf))
    for place in site.places()[1:]:
        links.replace_by_file(place, site.root)
    gate.record(site)


def after_commands(shelf: Shelf, changeable: Collection[Path] = (), *, may_go_on: bool = False) -> None:
    """Deals with the repositories that have appeared, or that an ignore rule no longer hides.

    With `may_go_on`, more commands are expected, so nothing is covered yet.
    """
    if not (survey := surveyed(shelf)).person or (may_go_on and not survey.since):
        return
    site, is_quiet = Site(shelf, survey, changeable), not (may_go_on or is_in_use(shelf))
    _look(site, survey.person, is_quiet=is_quiet)
    # With no repository to be found first, git takes a folder that is laid out like one for its repository.
    is_bare = is_git_folder(site.root) and not nested.holds_repository(site.root)
    if is_bare and site.may_have_written(site.root / "HEAD"):
        nested.set_aside(site.root / "HEAD", site.root)
    survey.in_turn &= may_go_on
    if is_quiet and survey.since:
        _end_span(site, spans.now(shelf))
    save(shelf.folder / "survey", survey)
    if is_quiet:
        remove_mount_points(shelf)
        for place in site.places():
            links.put_back(place)


def _look(site: Site, person: Person, *, is_quiet: bool) -> None:
    if not site.survey.since:
        site.survey.above = _is_tracked_above(site)
    Look(site, person, is_quiet=is_quiet or not site.survey.since).run()


def _begin_span(survey: Survey, person: Person, now: int) -> None:
    if survey.person != person:
        survey.alone_since = spans.AT_WORK if survey.since else now
    survey.person, survey.since, survey.in_turn = person, survey.since or now, True


def _end_span(site: Site, now: int) -> None:
    shelf, survey = site.shelf, site.survey
    spans.add(shelf, survey.since, now)
    survey.since, survey.alone_since = 0, min(now, survey.alone_since)
    harmless = [
        site.root / name / ".git" for name, each in survey.loose.items() if each.verdict is Verdict.HARMLESS
    ]
    for folder in (shelf.folder, gate.folder_for(shelf, owner=True)):
        gate.note_end(folder, min(now, gate.ended(folder)), harmless)
    keeping.expire(shelf)


def _is_tracked_above(site: Site) -> bool:
    with suppress(GitError):
        if not (site.is_in_data_folder or nested.holds_repository(site.root)) and (desk := around(site.root)):
            return bool(desk_git(desk)("ls-files", "--", f":(literal){site.root.relative_to(desk.tree)}"))
    return False
