"""Lets commands move and remove the repositories that commands have made. The shelf must be locked."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from core.host.errors import GitError
from core.host.git_layout import GitCheckout, checkout_at, read_small
from core.host.repositories import adopting, checkouts, keeping, nested, vetting
from core.host.repositories.checkouts import Survey
from core.host.repositories.seats import Person, Shelf

_MOVING = re.compile(r"\b(mv|rm)\s([^;&|()\n]{1,1000})")
_LOGIN = re.compile(rb"https?://[^/\s]*@")


def release(shelf: Shelf, survey: Survey, line: str, changeable: Collection[Path]) -> None:
    """Makes loose again the adopted repositories that a command line is about to move or remove.

    A wrong guess is safe, since a loose one is copied first, and judged again afterwards.
    """
    words = list(_operands(line)) if survey.adopted else []
    for place in checkouts.places(shelf, survey)[1:] if words else ():
        name, marker = str(place.relative_to(shelf.root)), place / ".git"
        paths = (each for each in (marker, *marker.parents) if shelf.root in each.parents)
        is_named = any(path.match(word) for path in paths for word in words)
        if not (is_named and _is_a_commands(survey, name, marker)):
            continue
        with suppress(GitError, OSError):
            if _may_be_loose(shelf, survey, marker, changeable) and (copy := keeping.keep(shelf, marker, "")):
                inner = {each: checkout_at(shelf.root / each) for each in survey.nested}
                survey.nested = [
                    each
                    for each, desk in inner.items()
                    if desk and not desk.git_folder.is_relative_to(marker)
                ]
                survey.made[name] = copy
                checkouts.record(shelf, survey)


def drop_emptied(shelf: Shelf, person: Person) -> None:
    """Finishes a removal that the mount on a `.git` has held up, such as a script's or an outside agent's."""
    survey = checkouts.surveyed(shelf)
    is_own_folder = shelf.root.is_relative_to(shelf.homes)
    for place in checkouts.places(shelf, survey)[:0:-1]:
        name, marker = str(place.relative_to(shelf.root)), place / ".git"
        own = shelf.seat(place, GitCheckout(place, marker, marker), person).own
        is_emptied = own.is_dir() and not os.listdir(own) and (own.parent / "record").exists()
        if is_emptied and (_is_a_commands(survey, name, marker) or (is_own_folder and marker.is_dir())):
            survey.nested.remove(name)
            checkouts.record(shelf, survey)
            checkouts.tell_of_removal(shelf, name, keeping.retire(shelf, marker), person)
            keeping.retire(shelf, own.parent.parent)
            with suppress(OSError):
                place.rmdir()


def _operands(line: str) -> Iterator[str]:
    for program, rest in _MOVING.findall(line)[:20]:
        with suppress(ValueError):
            words = [each for each in shlex.split(rest) if not re.match(r"-|\d?>", each)]
            yield from (each for each in (words[:-1] if program == "mv" else words) if PurePath(each).name)


def _is_a_commands(survey: Survey, name: str, marker: Path) -> bool:
    return name in survey.adopted and adopting.mark_of(marker) is not None


def _may_be_loose(shelf: Shelf, survey: Survey, marker: Path, changeable: Collection[Path]) -> bool:
    """Whether it has nothing of the operator's but history, and no other checkout would enter it."""
    around = checkouts.found_at(checkouts.holder(marker.parent, checkouts.places(shelf, survey)), survey)
    return not (
        (around and nested.tracked(around, marker.parent) and not nested.tracked(around, marker.parent, "/"))
        or {"git-crypt", "worktrees"}.intersection(os.listdir(marker))
        or any(_LOGIN.search(read_small(each) or b"") for each in vetting.configs(marker))
        or any(vetting.risks(marker, shelf.root, (*changeable, shelf.state)))
    )
