"""Where each person's own repository is kept, and what Sidegate remembers beside it."""

import fcntl
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from core.host.codec import Malformed, checked, pack, unpack
from core.host.git_layout import GitCheckout, read_small, real_path
from core.host.lifeline import uninterrupted
from core.host.policy import Author
from core.host.repositories.git import Git, confined_git

T = TypeVar("T")
D = TypeVar("D")

_KEPT = ".repositories"
"""This lies among the workspaces, so that backups carry it along with the tasks' files."""
_MOST_NEWS = 10
_INSIDE = Path("/sandbox/git")


@dataclass(frozen=True, slots=True)
class News:
    """Something that did not arrive as the agent left it, or that a person should know has arrived."""

    kind: Literal[
        "aside",
        "held_back",
        "detached",
        "other_folders",
        "remote",
        "stray",
        "paused",
        "set_aside",
        "removed",
        "not_copied",
        "rebuilt",
        "failed",
    ]
    subject: str = ""
    branch: str = ""


@dataclass(frozen=True, slots=True)
class Person:
    author: Author
    owner: bool
    masked: list[str] = field(default_factory=list)
    """These paths look empty to their outside agent, whose own repository takes them as unchanged."""

    @property
    def is_operator(self) -> bool:
        return (self.owner or self.author.for_owner) and self.author.operator


@dataclass(slots=True)
class Record:
    """What both repositories had when they last agreed. No command can reach it."""

    person: Person
    head: str = ""
    refs: dict[str, str] = field(default_factory=dict)
    stopped: str = ""
    settings: dict[str, list[str]] = field(default_factory=dict)
    shallow: list[str] = field(default_factory=list)
    made: list[str] = field(default_factory=list)
    """This person's commands made these refs."""
    brought: list[str] = field(default_factory=list)
    """These are the latest commits that came from this person's commands."""


@dataclass(slots=True)
class Glance:
    """This is all that is read while neither repository changes."""

    stamps: list[str] = field(default_factory=list)
    locked: list[str] = field(default_factory=list)
    """These paths in the working tree decide what the operator's git runs."""
    gitlinks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Shelf:
    """All that is kept for one workspace."""

    state: Path
    root: Path

    @cached_property
    def homes(self) -> Path:
        return real_path(self.state / "workspaces")

    @cached_property
    def folder(self) -> Path:
        """Returns the shelf's folder, whose name stays the same when the data folder moves."""
        homes = self.homes
        name = self.root.relative_to(homes) if self.root.is_relative_to(homes) else self.root
        return homes / _KEPT / _digest(str(name))

    @property
    def is_task(self) -> bool:
        return self.root.parent == self.homes / "tasks"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Locks the shelf, and keeps the work from being cut short.

        That would leave git's locks in the operator's folder.
        """
        (folder := self.folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(folder / "lock", "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with uninterrupted():
                yield

    def tell(self, news: Sequence[News], person: Person) -> None:
        if news:
            waiting = dict.fromkeys([*self.take_news(person), *news])
            save(self.folder / f"news-{_name_of(person)}", list(waiting)[-_MOST_NEWS:])

    def has_news(self, person: Person) -> bool:
        return (self.folder / f"news-{_name_of(person)}").exists()

    def take_news(self, person: Person, *, leave: bool = False) -> list[News]:
        news: list[News] = load(file := self.folder / f"news-{_name_of(person)}", list[News], [])
        if not leave:
            file.unlink(missing_ok=True)
        return news

    def seat(self, place: Path, desk: GitCheckout, person: Person) -> "Seat":
        key = _digest(str(place.relative_to(self.root)))
        name = _name_of(person) + (f"-{_digest(ascii(person.masked))}" if person.masked else "")
        return Seat(self, place, desk, person, self.folder / key / name, _INSIDE / key)

    def seats_of(self, place: Path, desk: GitCheckout, person: Person) -> list["Seat"]:
        """Returns the seats that exist of this person's, and of their outside agents'."""
        plain = self.seat(place, desk, person)
        records = (
            load(file, Record, None) for file in plain.folder.parent.glob(f"{plain.folder.name}-*/record")
        )
        masked = [
            self.seat(place, desk, replace(person, masked=each.person.masked)) for each in records if each
        ]
        return [each for each in (*masked, plain) if each.own.exists()]

    def seats(self, place: Path, desk: GitCheckout) -> list["Seat"]:
        """Returns the seat of everyone who has run a command there."""
        files = sorted(self.folder.glob(f"{_digest(str(place.relative_to(self.root)))}/*/record"))
        records = (load(file, Record, None) for file in files)
        return [self.seat(place, desk, record.person) for record in records if record]


@dataclass(frozen=True, slots=True)
class Seat:
    """One person's own repository, which their commands see as `place/.git`.

    Nobody shares one, so nobody's settings, hooks or stash reach another's commands.
    """

    shelf: Shelf
    place: Path
    desk: GitCheckout
    """This is the operator's. Its tree lies above the place if the workspace is a subfolder."""
    person: Person
    folder: Path
    inside: Path

    @property
    def own(self) -> Path:
        return self.folder / "own"

    @property
    def relay(self) -> Path:
        """This folder has the way to git-crypt's key."""
        return self.folder.with_name("crypt")

    @property
    def is_partial(self) -> bool:
        """Whether it has only the workspace's folder, as the whole history would show a user the others."""
        return self.desk.tree != self.place and not self.person.owner

    @property
    def store(self) -> Path:
        """This folder has the objects that it borrows. Partial seats share one that has nothing else."""
        if not self.is_partial:
            return self.desk.common_folder
        return self.folder.with_name(f"store.{_digest(str(self.desk.tree))}")

    def borrowed(self) -> dict[Path, Path]:
        """Returns the object stores and the relay, both read-only, by where they are shown."""
        common = self.store
        stores = {self.inside / name: common / name for name in ("objects", "lfs/objects")}
        stores[self.inside / self.relay.name] = self.relay
        lines = os.fsdecode(read_small(common / "objects/info/alternates") or b"").splitlines()
        stores |= {Path(line): Path(line) for line in lines if line.startswith("/")}
        return {target: source for target, source in stores.items() if source.is_dir()}

    def git(self, *mounts: str | Path) -> Git:
        stores = [
            word for target, source in self.borrowed().items() for word in ("--ro-bind", source, target)
        ]
        own, tree = self.inside / "own", self.desk.tree
        words = ["--bind", self.own, own, *stores, "--dir", tree, *mounts, "--chdir", tree]
        return confined_git(words, {"GIT_DIR": str(own), "GIT_WORK_TREE": str(tree)})


def load(file: Path, kind: type[T], default: D) -> T | D:
    try:
        found: T = checked(kind, unpack(file.read_bytes()))
    except (FileNotFoundError, Malformed):
        return default
    return found


def save(file: Path, value: object) -> None:
    (draft := file.with_name(f"{file.name}.new")).write_bytes(pack(value))
    draft.replace(file)


def _name_of(person: Person) -> str:
    return _digest(f"{person.owner} {person.author.account}")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
