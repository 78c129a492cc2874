"""Decides on a loose repository, and adopts it if it is a command's. No command may be at work."""

import os
from contextlib import suppress
from pathlib import Path

from core.host.errors import GitError
from core.host.git_layout import GitCheckout
from core.host.policy import Author
from core.host.repositories import adopting, nested, spans, vetting
from core.host.repositories.git import desk_git
from core.host.repositories.positions import STOPPED
from core.host.repositories.seats import Person
from core.host.repositories.survey import Site, Verdict, holder

_NOBODY = Person(Author(account="nobody"), owner=False)
"""This seat keeps an adopted repository's settings, if more than one person could have written them."""


def judge(site: Site, folder: Path, places: list[Path]) -> Verdict:
    """Returns the verdict on a repository. The `places` are covered. One that can't be read is a stray."""
    verdict = Verdict.STRAY
    with suppress(GitError, OSError):
        if nested.is_folder(marker := folder / ".git"):
            verdict = _judge(site, GitCheckout(folder, marker, marker), places)
    if verdict is Verdict.COVERED:
        site.survey.adopted.append(site.name_of(folder))
    return verdict


def _judge(site: Site, desk: GitCheckout, places: list[Path]) -> Verdict:
    marker = desk.git_folder
    risks, mark = vetting.Vetting(site, marker).risks(), adopting.mark_of(marker)
    if is_stopped(marker):
        return Verdict.STRAY if risks else Verdict.WAITING
    if not all(mark is not None and each.can_go for each in risks):
        return Verdict.STRAY
    if not risks:
        desk_git(desk)("rev-parse", "--git-dir")  # If it is damaged, the operator's git would look further.
    if mark is None:  # It may be the operator's, so it stays as it is.
        adopting.mark_remotes(desk)
    elif not (risks or mark) and _is_a_builds(site, desk, places):
        return Verdict.HARMLESS
    else:
        adopting.adopt(
            site,
            site.shelf.seat(desk.tree, desk, _maker(site, marker)),
            [each.file for each in risks],
            places,
        )
    return Verdict.COVERED


def is_stopped(marker: Path) -> bool:
    """Whether a rebase or merge is half done in a repository, or in one of its worktrees or submodules."""
    folders = {file.parent for file in (marker / "config", *vetting.configs(marker))}
    folders |= {each for folder in folders for each in folder.glob("worktrees/*")}
    return any(os.path.lexists(folder / name) for folder in folders for name in STOPPED)


def _is_a_builds(site: Site, desk: GitCheckout, places: list[Path]) -> bool:
    """Builds make and remove plain clones in ignored folders, which a mount would hold up."""
    place = holder(desk.tree, places)
    is_plain = {"modules", "worktrees"}.isdisjoint(os.listdir(desk.git_folder))
    return is_plain and nested.is_in_ignored_folder(site.shelf, place, site.found_at(place), desk.tree)


def _maker(site: Site, marker: Path) -> Person:
    survey, born = site.survey, spans.born(marker)
    is_alone = survey.alone_since <= born and site.was_at_work(born)
    return survey.person if survey.person and is_alone else _NOBODY
