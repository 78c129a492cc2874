"""Copies a workspace's sessions from the operator's folders into an outside agent's home. This blocks."""

import itertools
import json
import os
import re
import sqlite3
import tempfile
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from core.host.errors import ToolError, require_room
from core.host.policy import Program
from core.host.sandbox.home import opened_folder, replacing
from core.host.sandbox.lending import Loan, loans

ANYWHERE = "**/*"
"""This pattern stands for the sessions of an agent that no preset describes."""
_Strike = Callable[[Any], Any]
_LATEST = 30
_FIRST_LINES = 50
_CHOSEN = "IN (SELECT id FROM main.session)"
_ROWS = {
    "project": "id IN (SELECT project_id FROM main.session)",
    "migration": "1",
    "data_migration": "1",
    "__drizzle_migrations": "1",
}


def copy(program: Program, workspace: Path, own: Path, tokens: Collection[str]) -> None:
    """Copies an outside agent's sessions of this workspace into its home.

    Whatever the home has already is left alone, since the session has gone on there. The `tokens` are struck
    out, since a command at the operator's desk may have printed one.
    """
    strike = partial(_struck, tokens)
    for loan in loans(program, own) if program.session else ():
        paths = (path for pattern in program.sessions for path in loan.desk.glob(pattern))
        found = sorted(filter(os.path.isfile, paths), key=os.path.getmtime, reverse=True)
        if ANYWHERE in program.sessions:
            logs, databases = (each for each in found if _may_be_wanted(each, loan, program, workspace)), []
        else:
            logs = (
                each for each in found if each.suffix == ".jsonl" and _is_wanted(each, program, workspace)
            )
            databases = [each for each in found if each.suffix == ".db"]
        for file in (*itertools.islice(logs, _LATEST), *databases):
            if os.path.lexists(loan.root / (name := loan.inner / file.relative_to(loan.desk))):
                continue
            with tempfile.TemporaryDirectory(dir=own) as scratch:
                part = file in databases and _extract(file, Path(scratch), program, workspace, strike)
                _put(part or file, loan.root, name, strike)


def _struck(tokens: Collection[str], value: Any) -> Any:
    """Keeps the length, which a format may depend on."""
    for token in tokens if isinstance(value, str | bytes) else ():
        found = token if isinstance(value, str) else os.fsencode(token)
        value = value.replace(found, ("x" if isinstance(value, str) else b"x") * len(found))
    return value


def _may_be_wanted(file: Path, loan: Loan, program: Program, workspace: Path) -> bool:
    """Whether a file of an unknown form is named for the wanted session.

    For a list, which runs no command, it is enough that the file's beginning names this workspace.
    """
    if program.session != "*":
        named = rf"(^|[/_-]){re.escape(program.session)}($|[/.])"
        return bool(re.search(named, str(file.relative_to(loan.desk))))
    with file.open("rb") as opened:
        return b'"%b"' % bytes(workspace) in opened.read(2**16)


def _is_wanted(log: Path, program: Program, workspace: Path) -> bool:
    """Whether a log is of the wanted session in this workspace.

    Claude Code and Codex name a log for its session, and give the folder in one of its first records.
    """
    if program.session != "*" and not log.stem.endswith(program.session):
        return False
    with log.open("rb") as lines:
        for line in itertools.islice(lines, _FIRST_LINES):
            with suppress(ValueError):
                match json.loads(line):
                    case {"cwd": str(folder)} | {"payload": {"cwd": str(folder)}}:
                        return folder == str(workspace)
    return False


def _extract(database: Path, scratch: Path, program: Program, workspace: Path, strike: _Strike) -> Path:
    """Copies this workspace's sessions out of OpenCode's database, which holds every project.

    A table that is not known to be harmless stays empty.
    """
    try:
        with closing(sqlite3.connect((part := scratch / "part").as_uri(), uri=True)) as db, db:
            db.execute("ATTACH ? AS desk", (f"{database.as_uri()}?mode=ro",))
            db.create_function("struck", 1, strike)
            db.execute("BEGIN")
            query = (
                "SELECT type, name, sql FROM desk.sqlite_master WHERE name NOT LIKE 'sqlite%' ORDER BY rowid"
            )
            schema = db.execute(query).fetchall()
            for _, _, sql in schema:
                db.execute(sql)
            db.execute(
                "INSERT INTO main.session SELECT * FROM desk.session WHERE directory = ? AND ? IN ('*', id) "
                "ORDER BY time_updated DESC LIMIT ?",
                (str(workspace), program.session, _LATEST),
            )
            for table in (name for kind, name, _ in schema if kind == "table" and re.fullmatch(r"\w+", name)):
                columns = [row[1] for row in db.execute(f"PRAGMA main.table_info([{table}])")]
                keys = sorted({*columns} & {"session_id", "aggregate_id"}) if table != "session" else []
                if where := f"{keys[0]} {_CHOSEN}" if keys else _ROWS.get(table):
                    values = ", ".join(f"struck([{each}])" for each in columns)
                    db.execute(
                        f"INSERT INTO main.[{table}] SELECT {values} FROM desk.[{table}] WHERE {where}"
                    )
    except sqlite3.Error as error:
        raise ToolError(f"Its sessions can't be read from {database.name}: {error}.") from None
    return part


def _put(source: Path, home: Path, name: Path, strike: _Strike) -> None:
    require_room(home, source.stat().st_size)
    with source.open("rb") as old, opened_folder(home, name.parent, create=True) as folder:
        with replacing(folder, name.name) as new:
            new.writelines(map(strike, old))
        os.utime(
            name.name, (changed := os.path.getmtime(source), changed), dir_fd=folder, follow_symlinks=False
        )
