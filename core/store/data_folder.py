"""Where the data folder lay, and the stored paths that lead into it."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_WORDS = ("events", "images", "notes", "asides")
"""What was said stays as it was said."""
_SESSION = ("conversations", "session")
"""An outside agent knows a session by its folder, and so must begin a new one after a move."""
_TEXT_COLUMNS = """
    SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table' AND columns.type = 'TEXT'
"""
_WORKSPACES = """
    SELECT workspace FROM checkpoint_users UNION SELECT workspace FROM checkpoint_sweeps
    UNION SELECT repository FROM tasks UNION SELECT path FROM added_workspaces
"""
_OWN_NAMES = """
    SELECT home FROM conversations UNION SELECT 'tasks/' || name FROM tasks
    UNION SELECT 'clones/' || name FROM added_workspaces
"""


class Location(NamedTuple):
    """Neither path has a link in it, so the workspaces may lie outside the folder."""

    folder: Path
    workspaces: Path


class DataFolder:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def last(self) -> Location | None:
        """Returns where the data folder lay at the last start. Formats 1 and 2 did not record this."""
        row = self._db.execute("SELECT folder, workspaces FROM data_folder").fetchone()
        return Location(*map(Path, row)) if row else None

    def record(self, location: Location) -> None:
        self._db.execute("DELETE FROM data_folder")
        self._db.execute("INSERT INTO data_folder VALUES (?, ?)", tuple(map(str, location)))

    def workspaces(self) -> list[Path]:
        return [Path(path) for (path,) in self._db.execute(_WORKSPACES)]

    def worktrees(self) -> list[tuple[str, Path]]:
        """Returns the name and the repository of each task."""
        return [(name, Path(path)) for name, path in self._db.execute("SELECT name, repository FROM tasks")]

    def own_workspaces(self) -> Iterator[tuple[Path, Path]]:
        """Yields each stored path that Sidegate could have made, after the `workspaces` that it lies in."""
        names = {Path(name) for (name,) in self._db.execute(_OWN_NAMES)}
        for path in self.workspaces():
            for root in path.parents[:2]:
                if root.name == "workspaces" and path.relative_to(root) in names:
                    yield root, path

    def rewrite(self, old: Path, new: Path) -> None:
        """Changes each value, and each string in JSON, that is a path inside `old`.

        It goes through every column, so that a new table needs no code here.
        """
        plain = {"old": f"{old}/", "new": f"{new}/"}
        in_json = {name: json.dumps(path, ensure_ascii=False)[:-1] for name, path in plain.items()}
        for table, column in self._db.execute(_TEXT_COLUMNS).fetchall():
            if table in _WORDS or (table, column) == _SESSION:
                continue
            update, value = f"UPDATE OR REPLACE [{table}] SET [{column}] =", f"[{column}]"
            self._db.execute(
                f"{update} :new || substr({value}, length(:old) + 1) WHERE instr({value}, :old) = 1", plain
            )
            self._db.execute(
                f"{update} replace({value}, :old, :new) WHERE instr({value}, :old) AND json_valid({value})",
                in_json,
            )
