"""The hooks, ignore rules and attributes that reach a workspace from the repository around it.

Commands can't see the files that hold the rules, whose other lines may name what is in other folders.
"""

import hashlib
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from core.host.git_layout import checkout_at, git_controls, read_small, real_path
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


def attributes_around(workspace: Path) -> bytes:
    """Returns the attributes that reach a workspace from outside it, as a file at its top would have them."""
    for top in (folders := [workspace, *workspace.parents]):
        if checkout := checkout_at(top):
            files = [(each, each / ATTRIBUTES) for each in folders[folders.index(top) : 0 : -1]]
            files.append((top, checkout.common_folder / "info/attributes"))
            return b"".join(
                _below(workspace.relative_to(base), read_small(file) or b"") for base, file in files
            )
    return b""


def _below(inner: Path, rules: bytes) -> bytes:
    """Rewrites the attribute rules of a folder for a folder in it."""
    kept = []
    for line in os.fsdecode(rules).removeprefix("\ufeff").split("\n"):
        if not (found := _PATTERN[ATTRIBUTES].match(line)):
            continue
        if len(steps := found[2].split("/")) > 1:
            if not _may_match(steps := steps[not steps[0] :], inner.parts):
                continue
            for _ in inner.parts:
                steps = steps if steps[:1] == ["**"] else steps[1:]
            line = f"{found[1]}/{'/'.join(steps)}{line[found.end(2) :]}"
        kept.append(f"{line}\n")
    return os.fsencode("".join(kept))


def _may_match(steps: list[str], folders: tuple[str, ...]) -> bool:
    for step, folder in zip(steps, folders, strict=False):
        if "**" in step:
            break
        if not fnmatchcase(folder.casefold(), _UNSURE.sub("*", step).casefold()):
            return False
    return True
