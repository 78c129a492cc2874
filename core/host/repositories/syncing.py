"""Brings a person's own repository and the operator's into agreement. Each step is safe to repeat."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from zlib import crc32

from core.host.errors import GitError
from core.host.git_layout import control_paths, is_git_folder, read_small
from core.host.repositories import above, crypt, following, founding
from core.host.repositories.carrying import Carrying, carry_remotes
from core.host.repositories.git import desk_git
from core.host.repositories.partial import Translation, visible
from core.host.repositories.positions import GITLINK, Entries, Position, read_position, stamp_of
from core.host.repositories.seats import Glance, News, Record, Seat, load, save
from core.host.sandbox.git_identity import operator_git


def sync(seat: Seat, covered: Collection[Path], changeable: Collection[Path]) -> Glance:
    """Brings a seat's repository and the operator's into agreement.

    The shelf must be locked. With nothing new, this starts no process.
    """
    seat.own.mkdir(mode=0o700, parents=True, exist_ok=True)
    crypt.serve(seat)
    glance = load(seat.folder / "glance", Glance, Glance())
    if glance.stamps == (stamps := _stamps(seat)):
        return glance
    if not is_git_folder(seat.desk.git_folder):
        if not founding.found(seat):
            return glance
        stamps = _stamps(seat)
    record = load(seat.folder / "record", Record, Record(seat.person))
    base: Entries = load(seat.folder / "entries", dict[str, str], {})
    git = desk_git(seat.desk)
    desk, news = read_position(git), list[News]()
    partial = Translation(seat) if seat.is_partial else None
    if not (own := _own_position(seat, record)):
        news += [News("rebuilt")] if record.head else []
        (seat.folder / "record").unlink(missing_ok=True)
        following.begin(seat)
        record, base, own, glance = Record(seat.person), {}, Position(), Glance()
    else:
        laid = partial.lay_over(own, desk, record, base) if partial else own
        carrying = Carrying(seat, record, base, laid, desk, covered)
        try:
            carrying.run()
        finally:
            save(seat.folder / "record", record)
            seat.shelf.tell(carrying.news, seat.person)
        news += carry_remotes(seat, record, (*changeable, seat.shelf.state, seat.shelf.root))
        if carrying.wrote and not desk.refs:
            founding.track(seat, own)
        desk = read_position(git) if carrying.wrote else desk
    seat.shelf.tell(news, seat.person)
    shown = partial.show(desk, record) if partial else desk
    desk = replace(desk, refs=visible(desk, record)) if partial else desk
    has_new_rules = glance.stamps[:1] != stamps[:1] or bool(news)
    rules = operator_git(seat.desk.tree, (seat.shelf.root, *changeable)) if has_new_rules else None
    following.follow(seat, record, own, shown, rules)
    if own.busy and desk.stopped == record.stopped:
        record = replace(record, refs=desk.refs)
    else:
        record, base = replace(record, head=desk.head, refs=desk.refs, stopped=desk.stopped), desk.entries
    save(seat.folder / "entries", base)
    save(seat.folder / "record", record)
    gitlinks = [path for path, entry in desk.entries.items() if entry.startswith(GITLINK)]
    # The stamps are from before, so that a change made meanwhile is seen next time.
    glance = Glance(stamps, list(map(str, control_paths(seat.desk))), gitlinks)
    save(seat.folder / "glance", glance)
    return glance


def is_in_step(seat: Seat) -> bool:
    if not (is_git_folder(seat.desk.git_folder) or is_git_folder(seat.own)):
        return True
    return load(seat.folder / "glance", Glance, Glance()).stamps == _stamps(seat)


def _stamps(seat: Seat) -> list[str]:
    """Returns a stamp of all that a seat's rules come from, and one of its own repository."""
    rules = operator_git(seat.desk.tree, ())
    whose = f"{seat.person.is_operator} {seat.person.author.email} {crc32(rules.ignore + rules.attributes)}"
    if seat.desk.tree != seat.place:
        whose += above.stamp(seat)
    return [f"{stamp_of(seat.desk.git_folder, seat.desk.common_folder)} {whose}", stamp_of(seat.own)]


def _own_position(seat: Seat, record: Record) -> Position | None:
    """Reads a seat's position, or returns None if it has no repository yet or a command has ruined it."""
    lenders = read_small(seat.own / "objects/info/alternates") or b""
    if not (record.head and os.fsencode(seat.inside) in lenders):
        return None
    try:
        return read_position(seat.git())
    except GitError:
        seat.git()("--version")  # A sandbox that fails to start says nothing about the repository.
        return None
