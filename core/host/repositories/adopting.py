"""Turns a repository that a command has made into a desk and a seat. No command may be at work.

Its history stays where it is. Its hooks, and the settings that are not harmless, go to its maker's seat.
"""

import os
import shutil
from collections.abc import Collection, Mapping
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
from core.host.sandbox.git_identity import config_text

_LENDERS = "objects/info/alternates"


def mark_of(marker: Path) -> str | None:
    """Returns None unless a sandbox's git made the folder, and else the name that it was adopted under.

    A command can forge this, so it only tells whose a repository is, and never that it is safe.
    """
    text = b"" if marker.is_symlink() else read_small(marker / "description") or b""
    return os.fsdecode(text.removeprefix(MARK)) if text.startswith(MARK) else None


def can_mend(risk: Path, marker: Path) -> bool:
    is_plain = not risk.is_symlink() and (risk.name in CONFIG_NAMES or risk == marker / _LENDERS)
    return is_plain or "hooks" in (risk.name, risk.parent.name)


def adopt(
    seat: Seat, was: Path | None, risks: list[Path], lent: Mapping[Path, Path], reach: Collection[Path]
) -> None:
    """Adopts a repository. If it `was` covered somewhere before, its seats follow it, and none is made.

    `lent` has the stores that it may have borrowed objects from.
    """
    shelf, marker = seat.shelf, seat.desk.git_folder
    if marker / _LENDERS in risks:
        stores = [word for target, source in lent.items() for word in ("--ro-bind", source, target)]
        confined_git([*stores, "--bind", marker, marker], {"GIT_DIR": str(marker)})("repack", "-adq")
    if was != seat.place:
        keeping.retire(shelf, seat.folder.parent)
    if was and (old := shelf.seat(was, seat.desk, seat.person)).folder.parent.exists():
        old.folder.parent.rename(seat.folder.parent)
        for each in shelf.seats(seat.place, seat.desk):
            each.git().script(f'sed -i "s|{old.inside}|{seat.inside}|" "$GIT_DIR/{_LENDERS}" || :')
    if is_new := not seat.folder.parent.exists():
        shared = ["objects", "lfs", "modules", "worktrees", "description"]
        shutil.copytree(marker, seat.own, symlinks=True, ignore=lambda at, _: shared * (at == str(marker)))
        (seat.own / _LENDERS).parent.mkdir(parents=True)
        _replace(seat.own / _LENDERS, os.fsencode(f"{seat.inside}/objects\n"))
        _replace(seat.own / "description", MARK)
    if risks:  # Somebody else may have added them.
        keeping.keep(shelf, marker, "")
    _mend(marker, risks, shelf.root, reach)
    mark_remotes(seat.desk)
    position = read_position(git := desk_git(seat.desk))
    if is_new:
        brought = git(
            "rev-list", "--reverse", f"-{REMEMBERED_COMMITS}", "--all", "--not", "--remotes"
        ).split()
        save(seat.folder / "entries", position.entries)
        record = Record(seat.person, position.head, position.refs, made=list(position.refs), brought=brought)
        save(seat.folder / "record", record)


def mark_remotes(desk: GitCheckout) -> None:
    """Notes that a command could have named the remotes, which keeps the gateway's logins from them."""
    for file in vetting.configs(desk.git_folder):
        for key, _ in config_entries(file):
            if key.startswith("remote.") and key.endswith(".url"):
                desk_git(desk)("config", "--file", file, key.removesuffix("url") + FROM_SANDBOX, "true")


def _mend(marker: Path, risks: list[Path], root: Path, reach: Collection[Path]) -> None:
    """Takes out the risks and the maker's name, and raises `GitError` unless all is harmless then."""
    for file in {*risks, marker / "config"}:
        is_config = file.name in CONFIG_NAMES and not file.is_symlink()
        settings = vetting.harmless_settings(file, marker, root, reach) if is_config else []
        file.unlink(missing_ok=True)
        if settings:
            _replace(file, config_text(each for each in settings if not each[0].startswith("user.")))
    _replace(marker / "description", MARK + os.fsencode(marker.parent.relative_to(root)))
    if risks and any(vetting.risks(marker, root, reach)):
        raise GitError("It has parts that a desk can't hold.")


def _replace(file: Path, content: bytes) -> None:
    file.unlink(missing_ok=True)
    with open(file, "xb") as new:
        new.write(content)
