"""The entries of an index that git takes for unchanged, as outside a sparse checkout.

They are carried like the entries themselves. Without its flag, an absent file would be committed as deleted,
and a local password as a change.
"""

import os
import re
from pathlib import Path

from core.host.repositories.git import Git
from core.host.repositories.positions import UNMERGED, Entries
from core.host.repositories.seats import Seat

Flags = dict[str, str]
"""Each path has its letter in `git ls-files -v`."""

_FLAGGED = re.compile(r"(?<![^\0])([hSs]) ([^\0]+)")
_LETTERS = {"skip-worktree": "Ss", "assume-unchanged": "hs"}
_BOTH = "s"


def flags_of(git: Git) -> Flags:
    return {path: letter for letter, path in _FLAGGED.findall(git("ls-files", "-v", "-z"))}


def flagging(old: Flags, new: Flags) -> dict[str, str]:
    """Returns the options of `git update-index` that turn the old flags into the new, each with its paths."""
    orders: dict[str, str] = {}
    for option, letters in _LETTERS.items():
        was, now = ({path for path, letter in each.items() if letter in letters} for each in (old, new))
        for prefix, paths in (("--", now - was), ("--no-", was - now)):
            orders |= {prefix + option: "\0".join([*sorted(paths), ""])} if paths else {}
    return orders


def to_keep(seat: Seat, desk: Git, staged: Entries) -> Flags:
    """Returns the flags that these entries must have in the operator's index, since staging clears them."""
    kept = {path for path, entry in staged.items() if entry}
    absent = {path for path in kept if not os.path.lexists(seat.desk.tree / path)}
    is_sparse = absent and desk("config", "--type=bool", "core.sparseCheckout", check=False) == "true"
    own = flags_of(seat.git()) if is_sparse else {}
    flags = {path: own[path] for path in absent & own.keys()} | flags_of(desk)
    return {path: flags[path] for path in kept & flags.keys()}


def flag_lines(
    seat: Seat, staged: Path, entries: Entries, old: Flags, new: Flags, *, is_restaged: bool
) -> list[str]:
    """Returns the commands that set or clear a seat's flags where the operator has. Its own flags last."""
    old, new = (
        {path: letter for path, letter in each.items() if entries.get(path, UNMERGED) != UNMERGED}
        for each in (old, new)
    )
    if seat.place == seat.desk.tree:
        orders = {} if is_restaged else flagging(old, new)  # A copy of the index brings its flags.
    elif is_restaged or old != new:
        # A subfolder is a sparse checkout, where git clears `--skip-worktree` for a file that is there.
        present = {path: _BOTH for path in new if os.path.lexists(seat.desk.tree / path)}
        orders = flagging(dict.fromkeys(old.keys() - new.keys(), _BOTH), new | present)
    else:
        orders = {}
    for option, paths in orders.items():
        (staged / f"flags{option}").write_bytes(os.fsencode(paths))
    files = {option: f'"$GIT_DIR/flags{option}"' for option in orders}
    return [f"git update-index -z {option} --stdin < {file}; rm {file}" for option, file in files.items()]
