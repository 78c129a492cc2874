"""Turns a repository that a command has made into a desk and a seat. No command may be at work.

Its history stays where it is. Its hooks, and the settings that are not harmless, go to its maker's seat.
"""

import os
import shutil
from pathlib import Path

from core.host.errors import GitError
from core.host.git_layout import CONFIG_NAMES, GitCheckout, config_entries, read_small
from core.host.repositories import keeping, vetting
from core.host.repositories.carrying import REMEMBERED_COMMITS
from core.host.repositories.exchange import FROM_SANDBOX
from core.host.repositories.gate import MARK
from core.host.repositories.git import confined_git, desk_git
from core.host.repositories.positions import read_position
from core.host.repositories.seats import Record, Seat, save
from core.host.repositories.survey import Site
from core.host.repositories.vetting import LENDERS
from core.host.sandbox.git_identity import config_text


def mark_of(marker: Path) -> str | None:
    """Returns None unless a sandbox's git made the folder, and else the name that it was adopted under.

    A command can forge this, so it only tells whose a repository is, and never that it is safe.
    """
    text = b"" if marker.is_symlink() else read_small(marker / "description") or b""
    return os.fsdecode(text.removeprefix(MARK)) if text.startswith(MARK) else None


def adopt(site: Site, seat: Seat, risks: list[Path], places: list[Path]) -> None:
    """Adopts the repository at a seat's place. It may have borrowed objects from the covered `places`."""
    marker = seat.desk.git_folder
    if risks:  # Somebody else may have added them.
        keeping.keep(site.shelf, marker)
    if marker / LENDERS in risks:
        _take_in_borrowed(site, seat, places)
    _move_seats(site, seat, places)
    if is_new := not seat.folder.parent.exists():
        _copy_to_seat(seat)
    _mend(site, marker, risks)
    mark_remotes(seat.desk)
    position = read_position(git := desk_git(seat.desk))
    if is_new:
        unpushed = ("--reverse", f"-{REMEMBERED_COMMITS}", "--all", "--not", "--remotes")
        made, brought = list(position.refs), git("rev-list", *unpushed).split()
        save(seat.folder / "entries", position.entries)
        record = Record(seat.person, position.head, position.refs, made=made, brought=brought)
        save(seat.folder / "record", record)


def mark_remotes(desk: GitCheckout) -> None:
    """Notes that a command could have named the remotes, which keeps the gateway's logins from them."""
    for file in vetting.configs(desk.git_folder):
        for key, _ in config_entries(file):
            if key.startswith("remote.") and key.endswith(".url"):
                desk_git(desk)("config", "--file", file, key.removesuffix("url") + FROM_SANDBOX, "true")


def _take_in_borrowed(site: Site, seat: Seat, places: list[Path]) -> None:
    lenders = (site.shelf.seat(each, desk, seat.person) for each in places if (desk := site.found_at(each)))
    lent = {target: source for lender in lenders for target, source in lender.borrowed().items()}
    stores = [word for target, source in lent.items() for word in ("--ro-bind", source, target)]
    marker = seat.desk.git_folder
    confined_git([*stores, "--bind", marker, marker], {"GIT_DIR": str(marker)})("repack", "-adq")


def _move_seats(site: Site, seat: Seat, places: list[Path]) -> None:
    """Clears the place of an earlier repository's seats, and has those of a moved one follow it."""
    shelf, mark = site.shelf, mark_of(seat.desk.git_folder)
    was = (
        site.root / mark if mark and mark in site.survey.adopted and site.root / mark not in places else None
    )
    if was != seat.place:
        keeping.retire(shelf, seat.folder.parent)
    if was and (old := shelf.seat(was, seat.desk, seat.person)).folder.parent.exists():
        old.folder.parent.rename(seat.folder.parent)
        for each in shelf.seats(seat.place, seat.desk):
            each.git().script(f'sed -i "s|{old.inside}|{seat.inside}|" "$GIT_DIR/{LENDERS}" || :')


def _copy_to_seat(seat: Seat) -> None:
    marker, shared = seat.desk.git_folder, ["objects", "lfs", "modules", "worktrees", "description"]
    shutil.copytree(marker, seat.own, symlinks=True, ignore=lambda at, _: shared if at == str(marker) else [])
    (seat.own / LENDERS).parent.mkdir(parents=True)
    _replace(seat.own / LENDERS, os.fsencode(f"{seat.inside}/objects\n"))
    _replace(seat.own / "description", MARK)


def _mend(site: Site, marker: Path, risks: list[Path]) -> None:
    """Takes out the risks and the maker's name, and raises `GitError` unless all is harmless then."""
    vetted = vetting.Vetting(site, marker)
    for file in {*risks, marker / "config"}:
        is_config = file.name in CONFIG_NAMES and not file.is_symlink()
        if settings := vetted.harmless_settings(file) if is_config else []:
            _replace(file, config_text(each for each in settings if not each[0].startswith("user.")))
        else:
            file.unlink(missing_ok=True)
    _replace(marker / "description", MARK + os.fsencode(site.name_of(marker.parent)))
    if risks and vetted.risks():
        raise GitError("It has parts that a desk can't hold.")


def _replace(file: Path, content: bytes) -> None:
    """Writes a file in one step, and never through a link."""
    with open(draft := file.with_name(f"{os.urandom(8).hex()}.new"), "xb") as new:
        new.write(content)
    draft.replace(file)
