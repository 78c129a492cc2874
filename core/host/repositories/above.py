"""The hooks, ignore rules and attributes that reach a workspace from the repository around it.

Commands can't see the files that hold the rules, whose other lines may name what is in other folders.
"""

import hashlib
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from core.host.git_layout import checkout_at, excluded, git_controls, read_small, real_path
from core.host.repositories.git import desk_git
from core.host.repositories.seats import Seat

IGNORE, ATTRIBUTES = ".gitignore", ".gitattributes"
_PATTERN = {IGNORE: re.compile(r"(!?)(.*\S)"), ATTRIBUTES: re.compile(r'(\s*"?)((?<=")(?:\\.|[^"])*|\S+)')}
_UNSURE = re.compile(r"\\[0-7]{3}|\\.|\[.*\]")
"""Git and `fnmatch` read these differently, so they are taken to match anything."""


def hooks(seat: Seat) -> list[Path]:
    """Returns the hooks that lie elsewhere among the repository's files, and their folders."""
    if (tree := seat.desk.tree) == seat.place:
        return []
    controls, apart = git_controls(seat.desk), (seat.place, seat.desk.common_folder)
    paths = {real_path(each) for each in (*controls.hook_folders, *controls.programs)}
    beside = {each for each in paths if tree in each.parents and not any(map(each.is_relative_to, apart))}
    beside -= set(seat.place.parents)
    return sorted(each for each in beside if each.exists() and beside.isdisjoint(each.parents))


def stamp(seat: Seat) -> str:
    """Returns a digest that differs once a rule has changed."""
    files = [*_files(seat, ATTRIBUTES), *_files(seat, IGNORE)]
    files.append(seat.desk.common_folder / "info/attributes")
    return hashlib.sha256(ascii(list(map(read_small, files))).encode()).hexdigest()


def _files(seat: Seat, name: str) -> list[Path]:
    """Returns the paths of that name in the folders above the workspace, from the top down."""
    return [seat.desk.tree / each / name for each in reversed(seat.place.relative_to(seat.desk.tree).parents)]


def inherited(seat: Seat, name: str) -> bytes:
    """Returns the rules of all such files, as one file at the top would have them."""
    rules = b""
    for depth, file in enumerate(_files(seat, name)):
        if (text := None if file.is_symlink() else read_small(file)) is None:
            staged = f":0:{file.relative_to(seat.desk.tree)}"
            text = os.fsencode(desk_git(seat.desk)("cat-file", "blob", staged, check=False))
        rules += applying(seat, name, text, depth)
    return rules


def applying(seat: Seat, name: str, rules: bytes, depth: int = 0) -> bytes:
    """Returns the rules that could match in the workspace, of a file that lies so deep in the repository."""
    folders, kept = seat.place.relative_to(seat.desk.tree).parts[depth:], []
    for line in os.fsdecode(rules).removeprefix("\ufeff").split("\n"):
        if line.lstrip().startswith("#") or not (found := _PATTERN[name].match(line)):
            continue
        if "/" not in found[2].rstrip("/"):
            below = f"/{'*/' * depth}**/" if depth else ""
            kept.append(f"{found[1]}{below}{line[found.start(2) :]}\n")
        elif _may_match(found[2].strip("/").split("/"), folders):
            kept.append(f"{found[1]}/{'*/' * depth}{line[found.start(2) :].removeprefix('/')}\n")
    return os.fsencode("".join(kept))


def around(workspace: Path, name: str) -> bytes:
    """Returns the rules that reach a workspace from its repository, as a file at its top would have them."""
    for top in (folders := [workspace, *workspace.parents]):
        if checkout := checkout_at(top):
            own = (
                excluded(checkout)
                if name == IGNORE
                else read_small(checkout.common_folder / "info/attributes")
            )
            outer = [(each, read_small(each / name)) for each in folders[folders.index(top) : 0 : -1]]
            # Git ranks its own ignore file below the project's, and its own attributes above.
            found = [(top, own), *outer] if name == IGNORE else [*outer, (top, own)]
            return b"".join(_below(workspace.relative_to(base), name, rules or b"") for base, rules in found)
    return b""


def _below(inner: Path, name: str, rules: bytes) -> bytes:
    """Rewrites the rules of a folder for a folder in it.

    A rule that would ignore everything is left out, or a repository of dotfiles would hide each workspace.
    """
    if not inner.parts:
        return rules + b"\n"
    kept = []
    for line in os.fsdecode(rules).removeprefix("\ufeff").split("\n"):
        if line.startswith("#") or not (found := _PATTERN[name].match(line)):
            continue
        is_anchored = "/" in (pattern := found[2]).rstrip("/")
        for rest in _rests(pattern.removeprefix("/").split("/"), inner.parts) if is_anchored else [pattern]:
            if rest.strip("/" if name == ATTRIBUTES else "*/"):
                kept.append(f"{found[1]}{rest}{line[found.end(2) :]}\n")
    return os.fsencode("".join(kept))


def _rests(steps: list[str], folders: tuple[str, ...]) -> list[str]:
    """Returns what may be left of a pattern once its first steps have matched these folders."""
    reached = {0}
    for folder in folders:
        for at, step in enumerate(steps):
            reached |= {at + 1} if at in reached and step == "**" else set()
        fitting = (at for at, step in enumerate(steps) if at in reached and _may_match([step], (folder,)))
        reached = {at if steps[at] == "**" else at + 1 for at in fitting}
    return ["/" + "/".join(steps[at:]) for at in sorted(reached)]


def _may_match(steps: list[str], folders: tuple[str, ...]) -> bool:
    for step, folder in zip(steps, folders, strict=False):
        if "**" in step:
            break
        if not fnmatchcase(folder.casefold(), _UNSURE.sub("*", step).casefold()):
            return False
    return True
