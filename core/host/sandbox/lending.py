"""Where an outside agent's copies of the operator's folders lie. All of this blocks."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.host.git_layout import real_path
from core.host.policy import Program
from core.host.sandbox.home import opened_folder


@dataclass(frozen=True, slots=True)
class Loan:
    """The agent has `root / inner` in place of the operator's folder `desk`. Only `root` is no link."""

    desk: Path
    root: Path
    inner: Path


def loans(program: Program, own: Path) -> list[Loan]:
    """Returns a loan for each of the agent's folders. `own` is the folder that holds its home."""
    usual = [Loan(each.expanduser(), own / "home", each.relative_to("~")) for each in program.lent]
    return [*usual, *in_place(program, own)]


def in_place(program: Program, own: Path) -> list[Loan]:
    """Returns the loans that are mounted where the operator's folder is, since it may go by that path."""
    desks = filter(os.path.isdir, (real_path(each.expanduser()) for each in program.state))
    return [
        Loan(each, own / f"state-{hashlib.sha256(bytes(each)).hexdigest()[:16]}", Path()) for each in desks
    ]


def matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """A plain name counts even while it is missing."""
    return sorted(
        {path for each in patterns for path in (folder.glob(each) if "*" in each else [folder / each])}
    )


def logins_in(folder: Path, program: Program) -> list[Path]:
    return [each for each in matching(folder, program.login) if not each.is_dir()]


def settings_in(folder: Path, program: Program, read: Iterable[Path] = ()) -> list[Path]:
    """Returns what the agent may read of the folder: its configuration, and what `read` names there."""
    named = (real_path(each.expanduser()) for each in (*program.read, *read))
    inside = {each for each in named if folder in each.parents}
    return sorted({*matching(folder, program.configuration), *inside} - {*logins_in(folder, program)})


def links_in(folder: Path, program: Program) -> list[Path]:
    """Returns the skills, hooks and their like that the operator has linked in from elsewhere."""
    inner = (each for named in matching(folder, program.configuration) for each in named.glob("*"))
    links = (each for each in inner if each.is_symlink())
    barred = [real_path(each) for each in (folder, *logins_in(folder, program))]
    return [each for each in links if not any(one.is_relative_to(real_path(each)) for one in barred)]


def clear_the_way(loan: Loan, mounted: Iterable[Path]) -> None:
    """Removes any link that the agent has left where bubblewrap will make a mount point."""
    for inner in (each.relative_to(loan.desk) for each in mounted if loan.desk in each.parents):
        with opened_folder(loan.root, inner.parent, create=True) as folder, suppress(OSError):
            os.readlink(inner.name, dir_fd=folder)
            os.unlink(inner.name, dir_fd=folder)
