"""Lets commands move and remove the repositories that commands have made. The shelf must be locked."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from core.host.errors import GitError
from core.host.git_layout import GitCheckout, checkout_at, read_small
from core.host.repositories import adopting, gate, keeping, nested, vetting
from core.host.repositories.seats import Person
from core.host.repositories.survey import Loose, Site, holder

_MOVING = re.compile(r"\b(mv|rm)\s([^;&|()\n]{1,1000})")
_LOGIN = re.compile(rb"https?://[^/\s]*@")


def release(site: Site, line: str) -> None:
    """Makes loose again the adopted repositories that a command line is about to move or remove.

    A wrong guess is safe, since a loose one is copied first, and judged again afterwards.
    """
    words = list(_operands(line)) if site.survey.adopted else []
    for place in site.places()[1:] if words else ():
        paths = (each for each in (place / ".git", place, *place.parents) if site.root in each.parents)
        with suppress(GitError, OSError):
            if any(path.match(word) for path in paths for word in words) and _may_be_loose(site, place):
                _uncover(site, place)


def drop_emptied(site: Site, person: Person) -> None:
    """Finishes a removal that the mount on a `.git` has held up, such as a script's or an outside agent's."""
    shelf = site.shelf
    for place in reversed(site.places()[1:]):
        name, marker = site.name_of(place), place / ".git"
        seat = shelf.seat(place, GitCheckout(place, marker, marker), person)
        is_emptied = seat.own.is_dir() and not os.listdir(seat.own) and (seat.folder / "record").exists()
        if is_emptied and (_is_a_commands(site, place) or (site.is_in_data_folder and marker.is_dir())):
            with suppress(OSError):  # With no room for its history, it stays covered.
                shelf.tell([keeping.news_of_removal(shelf, name, keeping.retire(shelf, marker))], person)
                del site.survey.covered[name]
                gate.record(site)
                keeping.retire(shelf, seat.folder.parent)
                place.rmdir()


def _uncover(site: Site, place: Path) -> None:
    """Makes a repository loose, along with its submodules."""
    survey, marker = site.survey, place / ".git"
    survey.loose[site.name_of(place)] = Loose(copies=keeping.keep(site.shelf, marker))
    for name in list(survey.covered):
        if not (desk := checkout_at(site.root / name)) or desk.git_folder.is_relative_to(marker):
            del survey.covered[name]
    gate.record(site)


def _operands(line: str) -> Iterator[str]:
    for program, rest in _MOVING.findall(line)[:20]:
        with suppress(ValueError):
            words = [each for each in shlex.split(rest) if not re.match(r"-|\d?>", each)]
            yield from (each for each in (words[:-1] if program == "mv" else words) if PurePath(each).name)


def _is_a_commands(site: Site, place: Path) -> bool:
    return site.name_of(place) in site.survey.adopted and adopting.mark_of(place / ".git") is not None


def _may_be_loose(site: Site, place: Path) -> bool:
    """Whether it has nothing of the operator's but history, and no other checkout would enter it."""
    marker, around = place / ".git", site.found_at(holder(place, site.places()))
    return _is_a_commands(site, place) and not (
        (around and nested.tracked(around, place) and not nested.tracked(around, place, "/"))
        or {"git-crypt", "worktrees"}.intersection(os.listdir(marker))
        or any(_LOGIN.search(read_small(each) or b"") for each in vetting.configs(marker))
        or vetting.Vetting(site, marker).risks()
    )
