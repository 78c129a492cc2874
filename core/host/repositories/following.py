"""Makes a person's own repository show what the operator's has."""

import os
import shutil
import time
from pathlib import Path
from shlex import join, quote
from tempfile import TemporaryDirectory

from core.host.repositories import shallow
from core.host.repositories.flags import flag_lines, flags_of
from core.host.repositories.git import desk_git
from core.host.repositories.positions import BRANCHES, PROGRESS, TAGS, Position, changes
from core.host.repositories.rules import Settings, settings_for, stage_files, stage_remotes
from core.host.repositories.seats import Record, Seat, load, save
from core.host.sandbox.git_identity import OperatorGit, config_text

_STAGED = "/sandbox/staged"


def begin(seat: Seat) -> None:
    """Makes a seat's repository anew.

    What was there is kept in it, and the folder stays, since a job may have it mounted.
    """
    (seat.folder / "flags").unlink(missing_ok=True)
    objects = desk_git(seat.desk)("rev-parse", "--show-object-format")
    old = f"set-aside-{time.time_ns()}"
    seat.git().script(f"""
        cd "$GIT_DIR"
        for name in *; do [ ! -e "$name" ] || {{ mkdir -p {old}; mv -- "$name" {old}; }}; done
        env -u GIT_WORK_TREE git init -q --bare --template= --object-format={objects}
        git config core.bare false 2>/dev/null
        {_borrowing(seat)}
    """)


def borrow(seat: Seat) -> None:
    seat.git().script(_borrowing(seat))


def _borrowing(seat: Seat) -> str:
    return f'echo {seat.inside}/objects >> "$GIT_DIR/objects/info/alternates"'


def follow(seat: Seat, record: Record, own: Position, desk: Position, rules: OperatorGit | None) -> bool:
    """Brings a seat's repository in line with the operator's, and returns whether anything was written.

    With `rules`, its settings and hooks are renewed too. A stopped rebase or merge keeps its HEAD and index.
    """
    with TemporaryDirectory(dir=seat.folder) as folder:
        staged, lines = Path(folder), _ref_lines(record, own, desk)
        flags = known = load(seat.folder / "flags", dict[str, str], {})
        if not own.busy or (own.stopped and own.stopped == record.stopped and not desk.stopped):
            flags = flags_of(desk_git(seat.desk)) if rules else known
            is_restaged = own.entries != desk.entries
            flagged = flag_lines(seat, staged, desk.entries, known, flags, is_restaged=is_restaged)
            lines += _checkout_lines(seat, staged, own, desk, flagged)
        settings = record.settings
        if rules:
            settings, hooks = settings_for(seat)
            stage_files(seat, hooks, rules, staged)
            stage_remotes(seat, settings, desk.refs, staged)
            lines = [*_setting_lines(record, settings), *lines]
        ends = set() if seat.is_partial else shallow.ends(seat.store)
        lines = [*_shallow_lines(seat, set(record.shallow), ends, staged), *lines]
        if not (lines or rules):
            return False
        copying = f'cp -RP --preserve=mode,timestamps --remove-destination {_STAGED}/. "$GIT_DIR"'
        seat.git("--ro-bind", staged, _STAGED).script("\n".join([copying, *lines]))
        record.settings, record.shallow = settings, sorted(ends)
        save(seat.folder / "flags", flags)
        return bool(lines)


def _shallow_lines(seat: Seat, old: set[str], new: set[str], staged: Path) -> list[str]:
    """Moves the ends of a seat's history as the operator's have moved, and keeps those of its own fetches."""
    if old == new:
        return []
    shallow.write(staged, ends := shallow.ends(seat.own) - (old - new) | (new - old))
    return [":" if ends else 'rm -f "$GIT_DIR/shallow"']


def _ref_lines(record: Record, own: Position, desk: Position) -> list[str]:
    """Returns the commands that update a seat's refs.

    Each names the old value, so that a commit made meanwhile is not lost. Its own remotes stay.
    """
    fetched = changes(record.refs, desk.refs)
    wanted = {
        ref: new
        for ref, new in changes(own.refs, desk.refs).items()
        if ref.startswith((BRANCHES, TAGS)) or ref in fetched
    }
    none = "0" * len(next(iter({**own.refs, **desk.refs}.values()), ""))
    gone = [f"delete {ref} {own.refs[ref]}" for ref, new in wanted.items() if not new]
    moved = [f"update {ref} {new} {own.refs.get(ref, none)}" for ref, new in wanted.items() if new]
    lines = ["\n".join(["git update-ref --stdin <<'END'", *each, "END"]) for each in (gone, moved) if each]
    return [*lines, "git pack-refs --all"] if len(moved) > 20 else lines


def _checkout_lines(seat: Seat, staged: Path, own: Position, desk: Position, flags: list[str]) -> list[str]:
    lines, folder = [], seat.desk.git_folder
    if own.head != desk.head:
        how = ["symbolic-ref"] if desk.head.startswith(BRANCHES) else ["update-ref", "--no-deref"]
        lines.append(join(["git", *how, "HEAD", desk.head]))
    if own.stopped and not desk.stopped:
        lines.append(f'(cd "$GIT_DIR"; rm -rf {join(PROGRESS)})')
    if desk.stopped and not own.stopped:
        for name in filter(lambda name: os.path.exists(folder / name), PROGRESS):
            (shutil.copytree if (folder / name).is_dir() else shutil.copy)(folder / name, staged / name)
    if (flags or own.entries != desk.entries) and (folder / "index").exists():
        if seat.is_partial:
            lines += [_index_line(own, desk)] if own.entries != desk.entries else []
        elif own.entries != desk.entries:
            # With its times, the index spares git a look into every file.
            for file in (folder / "index", *folder.glob("sharedindex.*")):
                shutil.copy2(file, staged / file.name)
            lines.append(":")
        lines += flags
        if seat.place != seat.desk.tree:
            others = quote(f":(exclude,literal){seat.place.relative_to(seat.desk.tree)}")
            lines.append(f"git ls-files -z -- {others} | git update-index -z --skip-worktree --stdin")
        if masked := [f":(literal){seat.place / name}" for name in seat.person.masked]:
            lines.append(f"git ls-files -z -- {join(masked)} | git update-index -z --skip-worktree --stdin")
    return lines


def _index_line(own: Position, desk: Position) -> str:
    """Returns the command that stages what differs, for a seat that must not see the operator's index."""
    entries = changes(own.entries, desk.entries)
    none = "0" * len(max([*own.entries.values(), *desk.entries.values()], key=len).split()[1])
    words = join(f"{entry or f'0 {none}'}\t{path}" for path, entry in entries.items())
    return f"printf '%s\\0' {words} | git update-index -z --index-info"


def _setting_lines(record: Record, new: Settings) -> list[str]:
    """Returns the commands that update a seat's settings.

    Only what the operator has changed is written, so the person's own settings last.
    """
    old = record.settings
    changed = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    lines = [f"git config --unset-all {quote(key)} || :" for key in changed if record.head]
    text = os.fsdecode(config_text((key, value) for key in changed for value in new.get(key, ())))
    return [*lines, f'printf %s {quote(text)} >> "$GIT_DIR/config"'] if text else lines
