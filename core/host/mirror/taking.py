"""Takes what was done in git in a pod. That is a seat, so it changes only what a command could."""

import hashlib
import os
import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from core.host.errors import GitError
from core.host.git_layout import is_git_folder
from core.host.mirror.parcels import IN, LISTING_BYTES, OUT, Ruined, checkout_of, ledger_at
from core.host.operations import Here, operation
from core.host.policy import Author
from core.host.repositories.carrying import Carrying
from core.host.repositories.git import Git, desk_git
from core.host.repositories.positions import (
    GITLINK,
    UNMERGED,
    Entries,
    Position,
    changes,
    read_position,
    stamp_of,
)
from core.host.repositories.seats import News, Person, Record, Seat, Shelf, load, save
from core.host.snapshots import moves

OPERATOR = Person(Author(), owner=True)
_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_NAME = r"(?!.*\.\.)[^\0-\x20\x7f~^:?*\[\\]{1,500}"
_MOVE = re.compile(rf"{_ID} {_ID} [0-9a-f]{{16}}\t\w*")
_MOST_NEW_REFS, _MOST_TIPS, _MOST_LOGS, _MOST_MOVES = 1000, 500, 10, 500


@dataclass(slots=True)
class Standing:
    stamp: str
    position: Position
    logs: dict[str, list[moves.Move]] = field(default_factory=dict)


@dataclass(slots=True)
class Agreement:
    """The gateway keeps this of what the pod's repository has."""

    record: Record = field(default_factory=lambda: Record(OPERATOR))
    entries: Entries = field(default_factory=dict)
    busy: bool = False
    """Something has stopped half-way there."""


@dataclass(frozen=True, slots=True)
class _Arrivals(Seat):
    """Its `own` holds only the objects that a pod has sent, so git can read it with no sandbox."""

    def git(self, *_: str | Path) -> Git:
        git, objects = desk_git(self.desk), self.desk.common_folder / "objects"
        (self.own / "info").mkdir(parents=True, exist_ok=True)
        (self.own / "info/alternates").write_bytes(os.fsencode(objects))
        return replace(git, variables={**git.variables, "GIT_OBJECT_DIRECTORY": str(self.own)})


@operation(outside=True, seconds=120, largest=LISTING_BYTES)
def standing(here: Here, seen: str) -> Standing | None:
    """Says where the pod's repository stands, unless that still has the stamp `seen`."""
    assert here.state
    if not is_git_folder(here.root / ".git"):
        raise Ruined("The pod's repository is gone.")
    with Shelf(here.state, here.root).locked():
        if (stamp := stamp_in_pod(here)) == seen:
            return None
        logs = {name: each[-_MOST_MOVES:] for name, each in moves.logs.run_outside(here).items()}
        return Standing(stamp, read_position(desk_git(checkout_of(here))), logs)


def stamp_in_pod(here: Here) -> str:
    return hashlib.sha256(stamp_of(here.root / ".git").encode() + moves.marks(here)).hexdigest()


@operation(outside=True, seconds=120, largest=LISTING_BYTES)
def wanted(here: Here, ledger: str, own: Position) -> tuple[list[str], list[str]]:
    """Returns the objects that the gateway lacks of a pod's position, and commits that it has."""
    git, agreement = desk_git(checkout_of(here)), _checked(here, ledger, own)
    named = objects_of(own, changes(agreement.record.refs, own.refs), changes(agreement.entries, own.entries))
    tips = git("for-each-ref", "--sort=-committerdate", f"--count={_MOST_TIPS}", "--format=%(objectname)")
    known = present(git, {*tips.split(), *agreement.record.refs.values()})
    return sorted(named - present(git, named)), sorted(known)


@operation(outside=True, seconds=600)
def pack(here: Here, ledger: str, objects: Sequence[str], known: Sequence[str]) -> int:
    """Makes a parcel of the objects, without what the known commits have, and returns its size."""
    git = desk_git(checkout_of(here))
    request = "".join(f"{each}\n" for each in (*objects, *(f"^{each}" for each in present(git, known))))
    with open(ledger_at(here, ledger) / OUT, "wb") as file:
        git.pipe(["git", "pack-objects", "--revs", "--stdout", "--quiet"], request.encode(), file.fileno())
        return os.fstat(file.fileno()).st_size


@operation(outside=True, seconds=600)
def carry(here: Here, ledger: str, standing: Standing, has_parcel: bool) -> list[News]:
    """Carries the pod's branches, tags, HEAD and index over, as far as that is safe."""
    assert here.state
    desk, folder, shelf = checkout_of(here), ledger_at(here, ledger), Shelf(here.state, here.root)
    agreement = _checked(here, ledger, own := standing.position)
    with shelf.locked(), TemporaryDirectory(dir=folder) as scratch:
        seat = _Arrivals(shelf, here.root, desk, OPERATOR, Path(scratch), Path(scratch))
        if has_parcel:
            unpack(seat.git(), folder / IN)
        record = agreement.record
        carrying = Carrying(seat, record, agreement.entries, own, read_position(desk_git(desk)), [here.root])
        try:
            carrying.run()
            _note_moves(shelf.folder / "pods", folder.name, standing.logs)
            record.refs, agreement.busy = own.refs, own.busy
            if not own.busy:
                record.head, agreement.entries = own.head, own.entries
        finally:
            save(folder / "git", agreement)
    return carrying.news[:10]


def _note_moves(folder: Path, pod: str, logs: dict[str, list[moves.Move]]) -> None:
    """Writes where HEAD has moved in a pod as a seat's log, from which Restore knows what a merge brought."""
    for name, log in list(logs.items())[:_MOST_LOGS]:
        kept = folder / hashlib.sha256(ascii((pod, name)).encode()).hexdigest()[:16] / "own/logs"
        kept.mkdir(parents=True, exist_ok=True)
        lines = (f"{each.old} {each.new} {each.mark}\t{'merge' * each.brings}" for each in log[-_MOST_MOVES:])
        (kept / "HEAD").write_text("".join(f"{each}\n" for each in lines if _MOVE.fullmatch(each)))
    for old in sorted(folder.glob("*/own/logs/HEAD"), key=os.path.getmtime)[: -10 * _MOST_LOGS]:
        shutil.rmtree(old.parents[2])


def unpack(git: Git, parcel: Path) -> None:
    with open(parcel, "rb") as file, open(os.devnull, "wb") as nowhere:
        parcel.unlink()
        git.pipe(["git", "index-pack", "--stdin"], file.fileno(), nowhere.fileno())


def objects_of(position: Position, refs: dict[str, str], entries: Entries) -> set[str]:
    blobs = (each.split()[1] for each in entries.values() if each[:7] not in ("", GITLINK, UNMERGED[:7]))
    return {*refs.values(), *blobs, position.commit} - {""}


def present(git: Git, names: Collection[str]) -> set[str]:
    found = git("cat-file", "--batch-check", "--buffer", stdin="".join(f"{each}\n" for each in names))
    return set(re.findall(rf"^({_ID}) \w+ \d+$", found, re.MULTILINE))


def agreement_in(folder: Path) -> Agreement:
    return load(folder / "git", Agreement, Agreement())


def _checked(here: Here, ledger: str, own: Position) -> Agreement:
    """Refuses a position that git could not have written, since its words reach the operator's git."""
    agreement = agreement_in(ledger_at(here, ledger))
    is_sound = (
        re.fullmatch(rf"{_ID}|refs/heads/{_NAME}", own.head)
        and all(re.fullmatch(rf"refs/(heads|tags|remotes)/{_NAME}", each) for each in own.refs)
        and all(re.fullmatch(_ID, each) for each in own.refs.values())
        and all(re.fullmatch(rf"[0-7]{{6}} {_ID}|{UNMERGED}", each) for each in own.entries.values())
        and not any("\0" in each for each in own.entries)
    )
    if not is_sound:
        raise GitError("The pod's account of its repository makes no sense.")
    if len(own.refs.keys() - agreement.record.refs.keys()) > _MOST_NEW_REFS:
        raise GitError(f"The pod has over {_MOST_NEW_REFS:,} new branches and tags. Delete some.")
    return agreement
