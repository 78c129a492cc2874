"""Finds the repositories that no mount covers, and deals with each. The shelf must be locked.

One that appears while no command is at work is the operator's, and is covered as it is. Any other is loose
until commands have ended, and is then judged.
"""

import os
from contextlib import suppress
from pathlib import Path

from core.host import git_layout
from core.host.errors import GitError
from core.host.git_layout import GitCheckout, acknowledged_checkout
from core.host.repositories import adopting, gate, keeping, nested, spans
from core.host.repositories.judging import is_stopped, judge
from core.host.repositories.seats import News, Person
from core.host.repositories.survey import Loose, Site, Verdict, holder


class Look:
    """One look over a workspace. It covers nothing unless it `is_quiet`, with no command at work."""

    def __init__(self, site: Site, person: Person, *, is_quiet: bool) -> None:
        self._site, self._survey, self._person, self._is_quiet = site, site.survey, person, is_quiet
        self._places = list[Path]()
        self._loose = dict[str, Loose]()

    def run(self) -> None:
        site, survey = self._site, self._survey
        self._uncover_replaced()
        self._tell_of_removals()
        self._places = list(
            dict.fromkeys(site.places() + (_vouched_for(site.root) if self._is_quiet else []))
        )
        for place in self._places:  # They grow by those that get covered.
            self._look_in(place)
        survey.loose = self._loose
        if self._is_quiet:
            survey.covered = {site.name_of(each): _inode(each / ".git") for each in sorted(self._places[1:])}
            survey.adopted = [name for name in survey.covered if name in survey.adopted]

    def _uncover_replaced(self) -> None:
        """Uncovers what has taken a removed repository's place, or what a neighbour's commands can write."""
        site, since = self._site, self._survey.since
        loose_nearby = {each.root / name for each in site.neighbours for name in each.survey.doubtful}
        for name in list(self._survey.covered):
            marker = site.root / name / ".git"
            if marker.parent in loose_nearby or (
                since and nested.is_folder(marker) and spans.born(marker) > since
            ):
                del self._survey.covered[name]
                gate.record(site)

    def _tell_of_removals(self) -> None:
        """Says where the copy of a removed repository is, except of those that commands make all the time."""
        shelf = self._site.shelf
        for name, loose in self._survey.loose.items():
            folder = shelf.root / name
            mark = adopting.mark_of(folder / ".git") if nested.holds_repository(folder) else ""
            if loose.copies and adopting.mark_of(keeping.path(shelf, loose.copies[-1])) not in ("", mark):
                shelf.tell([keeping.news_of_removal(shelf, name, loose.copies[-1])], self._person)
                loose.copies = []

    def _look_in(self, place: Path) -> None:
        site, desk = self._site, self._site.found_at(place)
        listed, loose = nested.listed(site.shelf, place, desk), dict[Path, Verdict]()
        earlier = filter(nested.holds_repository, (site.root / name for name in self._survey.loose))
        found = {*listed, *nested.ignored(site.shelf, place, desk), *earlier}
        # A `.git` file comes after the folders, since it may lead into one.
        for folder in (queue := sorted(found, key=lambda each: (os.path.isfile(each / ".git"), each))):
            if folder in self._places or folder in loose or holder(folder, self._places) != place:
                continue
            if (verdict := self._decide(folder, is_listed=folder in listed)) is not Verdict.COVERED:
                loose[folder] = verdict
                queue += nested.below(folder)
            elif self._is_quiet:
                self._places.append(folder)
        aside = self._keep_out(place, desk, loose, listed) if desk else []
        for folder, verdict in loose.items():
            if folder in aside:
                self._tell(News("set_aside", site.name_of(folder)))
            else:
                self._note_loose(folder, verdict)

    def _decide(self, folder: Path, *, is_listed: bool) -> Verdict:
        site, before = self._site, self._survey.loose.get(self._site.name_of(folder))
        sharing = [each for each in site.neighbours if folder.is_relative_to(each.root)]
        # Restoring a backup renews the times of all that is in the data folder.
        are_times_telling = not site.is_in_data_folder or (is_listed and not site.shelf.is_task)
        if _is_linked(folder, self._places):
            return Verdict.COVERED
        if are_times_telling and not before and self._is_the_operators(folder, sharing):
            return Verdict.COVERED
        if not self._is_quiet or any(each.survey.since for each in sharing):
            return Verdict.STRAY if before and before.verdict is Verdict.STRAY else Verdict.WAITING
        if before and before.verdict is not Verdict.WAITING and not self._survey.since:
            return before.verdict  # No command has run since then.
        return judge(site, folder, self._places)

    def _is_the_operators(self, folder: Path, sharing: list[Site]) -> bool:
        """Whether a repository has appeared, or a covered one has moved there, while no command ran."""
        if self._survey.since:
            return False
        marker = folder / ".git"
        writers = [self._site, *(each for each in sharing if folder not in each.places())]
        is_moved = _inode(marker) in filter(None, self._survey.covered.values())
        return is_moved or not any(each.may_have_written(marker, marker / "config") for each in writers)

    def _keep_out(
        self, place: Path, desk: GitCheckout, loose: dict[Path, Verdict], listed: list[Path]
    ) -> list[Path]:
        """Keeps the operator's git from entering the loose repositories, and returns those set aside."""
        shelf, waiting = self._site.shelf, (each for each in listed if loose.get(each) is Verdict.WAITING)
        # Git takes a folder whose files it tracks for a plain one.
        unwanted = loose.keys() - {each for each in waiting if nested.tracked(desk, each, "/")}
        nested.exclude(desk, shelf, unwanted)
        # Git ignores nothing that is in the index, and a `.gitignore` can overrule the exclusion.
        if entered := unwanted.intersection(listed):
            entered &= set(nested.listed(shelf, place, desk))
            nested.exclude(desk, shelf, unwanted - entered)
        return [each for each in entered if nested.set_aside(each / ".git", shelf.root)]

    def _note_loose(self, folder: Path, verdict: Verdict) -> None:
        """Copies a loose repository, and tells once that it is a stray, or that it can't be copied."""
        name, marker = self._site.name_of(folder), folder / ".git"
        before = self._survey.loose.get(name, Loose())
        self._loose[name] = loose = Loose(verdict, before.copies)
        if verdict is Verdict.STRAY and before.verdict is not verdict:
            is_paused = adopting.mark_of(marker) is not None and is_stopped(marker)
            self._tell(News("paused" if is_paused else "stray", name))
        try:
            if nested.is_folder(marker):
                loose.copies = keeping.keep(self._site.shelf, marker, before.copies)
        except (GitError, OSError):
            loose.is_copy_missing = nested.holds_repository(folder)
            if loose.is_copy_missing and not before.is_copy_missing:
                self._tell(News("not_copied", name))

    def _tell(self, news: News) -> None:
        self._site.shelf.tell([news], self._person)


def _is_linked(folder: Path, places: list[Path]) -> bool:
    """Whether it is a submodule or worktree whose git folder lies in a covered one."""
    marker = folder / ".git"
    is_plain_file = marker.is_file() and not (marker.is_symlink() or git_layout.stood_in_for(marker))
    if not (is_plain_file and (checkout := acknowledged_checkout(folder))):
        return False
    desks = filter(None, map(acknowledged_checkout, places))
    return any(desk.common_folder in checkout.git_folder.parents for desk in desks)


def _vouched_for(root: Path) -> list[Path]:
    files = git_layout.operator_config_files()
    entries = (entry for file in files for entry in git_layout.config_entries(file))
    named = {Path(value) for key, value in entries if key == "safe.directory" and value}
    return sorted(each for each in named if root in each.parents and nested.holds_repository(each))


def _inode(path: Path) -> str:
    with suppress(OSError):
        return f"{(status := path.lstat()).st_dev} {status.st_ino}"
    return ""
