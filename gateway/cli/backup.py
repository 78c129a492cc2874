"""`sidegate backup` and `sidegate restore`."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from core.store import archive
from core.store.copying import copy_folder
from core.store.errors import StoreError
from gateway.cli import bundle
from gateway.cli.errors import CommandError
from gateway.cli.far_backup import fetch_tasks
from gateway.cli.home import DATABASES, FOLDERS, PLATFORM_STATE, make_private, settings_or_refusal
from gateway.cli.progress import Progress
from gateway.settings import Settings

# A log left beside a restored database would be played into it, and a search index would be of the old one.
_BESIDE = [part + end for part in ("", "-search") for end in ("", "-wal", "-shm", "-journal")]
_DATA = (*(name + end for name in DATABASES for end in _BESIDE), *FOLDERS)


def backup(file: Path | None) -> None:
    data = (settings := settings_or_refusal(running=False)).data_dir
    databases = [data / name for name in DATABASES if (data / name).exists()]
    if not databases:
        raise CommandError(f"{data} holds no database. If the data is elsewhere, set SIDEGATE_DATA_DIR.")
    target = _target(file or Path(), data)
    try:
        notes = _write(target, databases, settings)
    except StoreError as error:
        raise CommandError(f"No backup was written. {error}") from None
    except OSError as error:
        raise CommandError(f"No backup was written in {target.parent}: {error.strerror or error}.") from None
    for note in notes:
        print(note, file=sys.stderr)
    print(f"Wrote {target} ({target.stat().st_size:,} bytes). Settings and listed workspaces are not in it.")


def _write(target: Path, databases: list[Path], settings: Settings) -> list[str]:
    """Writes the backup, and returns a note on each file that was not saved whole.

    The file is written aside and then renamed, so that a file of that name is always a whole backup.
    """
    data, notes = settings.data_dir, list[str]()
    with tempfile.TemporaryDirectory(prefix=".sidegate-backup-", dir=target.parent) as scratch:
        snapshots, draft = Path(scratch, "databases"), Path(scratch, "backup")
        snapshots.mkdir()
        for database in databases:
            with Progress(f"Copying {database.name}") as progress:
                archive.snapshot(database, snapshots / database.name, progress)
            notes += fetch_tasks(settings, snapshots / database.name, snapshots, _stamp())
        # Keys are copied last, so that they open every message after the database's place in the stream.
        if (data / PLATFORM_STATE).is_dir():
            copy_folder(data / PLATFORM_STATE, snapshots / PLATFORM_STATE)
        draft.touch(0o600)
        with draft.open("wb") as out, Progress("Packing") as progress:
            notes += bundle.pack(out, snapshots, data, progress)
            out.flush()
            os.fsync(out.fileno())
        draft.rename(target)
    return notes


def _target(file: Path, data: Path) -> Path:
    target = Path(os.path.expanduser(file)).absolute()
    if target.is_dir():
        target /= f"sidegate-{_stamp()}.tar.gz"
    if os.path.lexists(target):
        raise CommandError(f"{target} is already there. Give a new name.")
    if not os.access(target.parent, os.W_OK):
        raise CommandError(f"{target.parent} is not a folder that this user can write in. Give another path.")
    if any(target.resolve().is_relative_to((data / name).resolve()) for name in FOLDERS):
        raise CommandError(f"{target} would lie inside what is being saved. Give a path outside {data}.")
    return target


def restore(file: Path, *, force: bool) -> None:
    data = settings_or_refusal(running=False).data_dir
    file = Path(os.path.expanduser(file))
    if not file.is_file():
        raise CommandError(f"{file} is not a file. Give one that `sidegate backup` wrote.")
    make_private(data)
    try:
        with ExitStack() as held:
            for name in DATABASES:
                held.enter_context(archive.exclusive(data / name))
            if _present(data) and not force:
                fix = "Add --force to replace it, or set SIDEGATE_DATA_DIR to an empty folder"
                raise CommandError(f"{data} already holds data. {fix}.")
            staged = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="sidegate-new-", dir=data)))
            notes = _stage(file, staged)
            kept = _swap(staged, data)
    except bundle.Unusable as error:
        raise CommandError(f"Nothing was restored. {file} {error}.") from None
    except StoreError as error:
        raise CommandError(f"Nothing was restored. {error}") from None
    except OSError as error:
        raise CommandError(f"Nothing was restored into {data}: {error.strerror}.") from None
    for note in notes:
        print(note, file=sys.stderr)
    print(f"Restored {file} into {data}.")
    if kept:
        print(f"What was there is now in {kept}. Delete that once you are content.")


def _stage(file: Path, staged: Path) -> list[str]:
    with Progress("Unpacking") as progress:
        notes = bundle.unpack(file, staged, progress)
    databases = [staged / name for name in DATABASES if (staged / name).exists()]
    if not databases:
        raise bundle.Unusable("holds no database. Use another copy")
    for database in databases:
        print(f"Checking {database.name}", file=sys.stderr)
        try:
            archive.check(database)
        except StoreError as error:
            raise StoreError(str(error).replace(str(database), f"{database.name} in {file}")) from None
        database.chmod(0o600)
    os.sync()
    return notes


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in _DATA if os.path.lexists(folder / name)]


def _swap(staged: Path, data: Path) -> Path | None:
    """Moves the old data aside and the new data in. If a move fails, everything is moved back."""
    old = _present(data)
    kept = Path(tempfile.mkdtemp(prefix=f"sidegate-replaced-{_stamp()}-", dir=data)) if old else None
    moves = [(path, kept) for path in old if kept] + [(path, data) for path in _present(staged)]
    with ExitStack() as undo:
        for path, folder in moves:
            undo.callback(path.rename(folder / path.name).rename, path)
        undo.pop_all()
    return kept


def _stamp() -> str:
    return time.strftime("%Y%m%d-%H%M%S")
