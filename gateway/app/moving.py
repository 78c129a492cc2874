"""Follows a data folder that was moved, or restored to another place. Each step is safe to repeat."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from core.host.git_layout import named_path, real_path
from core.host.repositories.tasks import worktree_records
from core.store.data_folder import Location
from core.store.transaction import Tx
from core.workspace.protocols import WorkspaceId

log = logging.getLogger(__name__)

KeptFor = Callable[[Path], Path]
"""This gives a folder that is kept for a workspace, and is named after that workspace's path."""


def follow(tx: Tx, data: Path, kept: Sequence[KeptFor]) -> None:
    """Rewrites stored paths if the data folder has moved.

    The files are mended before the commit, so a crash between the two only repeats the work.
    """
    here = Location(real_path(data), real_path(data / "workspaces"))
    if (last := tx.data_folder.last()) == here:
        return
    for old in ({last.workspaces} if last else _inferred(tx, here.workspaces)) - {here.workspaces}:
        log.warning("The workspaces have moved from %s to %s, and are used there now", old, here.workspaces)
        _move(tx, old, here.workspaces, kept)
    if last and last.folder != here.folder:
        for name in ("spool", "sandbox", "checkpoints"):
            tx.data_folder.rewrite(last.folder / name, here.folder / name)
    tx.data_folder.record(here)


def set_aside_strays(tx: Tx, folders: Sequence[Path]) -> None:
    """Renames what another database kept for its conversations, at the first start with this one.

    Ids begin anew, so the files would otherwise go to a stranger's conversation, or be erased as nobody's.
    """
    for folder in () if tx.data_folder.last() else filter(Path.exists, folders):
        kept = folder.rename(tempfile.mkdtemp(prefix=f"{folder.name}.earlier-", dir=folder.parent))
        log.warning("%s belongs to an earlier database, and is now %s", folder, kept)


def drop_lost_checkpoints(tx: Tx, snapshots: KeptFor) -> None:
    """Drops the checkpoints whose snapshots are gone, as after a backup, which has only their rows."""
    for workspace in tx.checkpoints.used_workspaces():
        if not (WorkspaceId(Path(workspace)).machine or os.path.exists(snapshots(Path(workspace)))):
            tx.checkpoints.drop_all(workspace)


def _inferred(tx: Tx, workspaces: Path) -> set[Path]:
    own = tx.data_folder.own_workspaces()
    return {root for root, path in own if (workspaces / path.relative_to(root)).is_dir()}


def _move(tx: Tx, old: Path, new: Path, kept: Sequence[KeptFor]) -> None:
    names = {path.relative_to(old) for path in tx.data_folder.workspaces() if path.is_relative_to(old)}
    tx.data_folder.rewrite(old, new)
    for name in names:
        for folder_for in kept:
            with _or_warning(new / name):
                if folder_for(old / name).exists() and not folder_for(new / name).exists():
                    folder_for(old / name).rename(folder_for(new / name))
    for task, repository in tx.data_folder.worktrees():
        with _or_warning(new / "tasks" / task):
            _reconnect(repository, old / "tasks" / task, new / "tasks" / task)


def _reconnect(repository: Path, old: Path, new: Path) -> None:
    """Ties a worktree and its repository together again.

    `git worktree repair` would go by the worktree's own `.git` file, which an agent can write.
    """
    for record in worktree_records(repository):
        named = named_path(record)
        for top in (each for each in (old, new) if named and named.is_relative_to(each)):
            assert named
            tree = new / named.parent.relative_to(top)
            if real_path(record) == record and tree.is_dir() and real_path(tree) == tree:
                _replace(tree / ".git", f"gitdir: {record.parent}\n")
                _replace(record, f"{tree / '.git'}\n")


def _replace(file: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(os.fsencode(text))
    os.replace(draft.name, file)


@contextmanager
def _or_warning(workspace: Path) -> Iterator[None]:
    """Logs an `OSError`, since one workspace's trouble must not keep the gateway from starting."""
    try:
        yield
    except OSError as error:
        log.error("Not all that belongs to %s could follow it: %s", workspace, error)
