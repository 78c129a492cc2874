"""What is known of the repositories in a workspace.

A *covered* one lies under a mount, so no command can write it. Any other is *loose*: it is copied, the gates
refuse it, it stays out of the operator's index, and Sidegate's own git never enters it.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path

from core.host.git_layout import GitCheckout, acknowledged_checkout, is_git_folder, real_path
from core.host.repositories import nested, spans
from core.host.repositories.seats import Person, Shelf, load, save


class Verdict(StrEnum):
    WAITING = auto()
    """It is judged once commands, and any merge in it, have ended."""
    COVERED = auto()
    HARMLESS = auto()
    """A build may want to remove it, so it stays loose. The gates admit it until the next command."""
    STRAY = auto()
    """It could run a program, and can't be mended."""


@dataclass(slots=True)
class Loose:
    verdict: Verdict = Verdict.WAITING
    copies: list[str] = field(default_factory=list)
    """These are the names of its kept copies, oldest first."""
    is_copy_missing: bool = False


@dataclass(slots=True)
class Survey:
    covered: dict[str, str] = field(default_factory=dict)
    """Each subfolder has the inode of its `.git`, by which it is known again if the operator moves it."""
    loose: dict[str, Loose] = field(default_factory=dict)
    adopted: list[str] = field(default_factory=list)
    """These were loose before they were covered."""
    above: bool = False
    """The workspace is a subfolder that the repository around it tracks."""
    since: int = 0
    """Commands have been at work since this time of the file system's, if it isn't 0."""
    person: Person | None = None
    alone_since: int = 0
    """Nobody else's command has been at work since this time."""
    in_turn: bool = False

    @property
    def strays(self) -> list[str]:
        return [name for name, loose in self.loose.items() if loose.verdict is Verdict.STRAY]

    @property
    def doubtful(self) -> list[str]:
        return list(self.loose) if self.since else self.strays


def surveyed(shelf: Shelf) -> Survey:
    return load(shelf.folder / "survey", Survey, Survey())


@dataclass(frozen=True)
class Site:
    """A workspace with its survey. The shelf must be locked while that is changed."""

    shelf: Shelf
    survey: Survey
    changeable: Collection[Path] = ()

    @classmethod
    def of(cls, shelf: Shelf, changeable: Collection[Path] = ()) -> "Site":
        return cls(shelf, surveyed(shelf), changeable)

    @property
    def root(self) -> Path:
        return self.shelf.root

    @property
    def is_in_data_folder(self) -> bool:
        return self.root.is_relative_to(self.shelf.homes)

    @property
    def reach(self) -> tuple[Path, ...]:
        """Somebody's commands can write these folders."""
        return (*self.changeable, self.shelf.state, self.root)

    @cached_property
    def neighbours(self) -> list["Site"]:
        """These workspaces contain this one or lie in it, so their commands write its files too."""
        roots = (each for each in self.changeable if each in self.root.parents or self.root in each.parents)
        return [Site.of(Shelf(self.shelf.state, each)) for each in roots]

    def name_of(self, folder: Path) -> str:
        return str(folder.relative_to(self.root))

    def places(self) -> list[Path]:
        """Returns the workspace's folder, and then the subfolders with a covered repository."""
        inner = (self.root / name for name in self.survey.covered)
        return [self.root, *(each for each in inner if real_path(each) == each and (each / ".git").exists())]

    def desk_at(self, place: Path) -> GitCheckout | None:
        """Returns the operator's checkout for a place. An empty `.git` stands for one that is yet to be."""
        marker = place / ".git"
        if self.survey.above and place == self.root and not nested.holds_repository(place):
            return around(place)
        if marker.is_dir() and not is_git_folder(marker):
            return GitCheckout(place, marker, marker)
        return acknowledged_checkout(place)

    def found_at(self, place: Path) -> GitCheckout | None:
        """Returns the checkout that the operator's own git finds at a place."""
        if nested.holds_repository(place):
            return acknowledged_checkout(place)
        return around(place) if self.survey.above else None

    def was_at_work(self, time: int) -> bool:
        return 0 < self.survey.since <= time or spans.include(self.shelf, time)

    def may_have_written(self, *paths: Path) -> bool:
        return any(self.was_at_work(each.lstat().st_ctime_ns) for each in paths if os.path.lexists(each))

    def save(self) -> None:
        save(self.shelf.folder / "survey", self.survey)


def holder(folder: Path, places: Collection[Path]) -> Path:
    """Returns the nearest of the places above a folder."""
    return next((each for each in folder.parents if each in places), folder)


def around(folder: Path) -> GitCheckout | None:
    found = (acknowledged_checkout(each) for each in folder.parents)
    return next((each for each in found if each and is_git_folder(each.git_folder)), None)
