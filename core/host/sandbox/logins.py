"""Lends an outside agent the operator's login, as a copy that is kept in step both ways.

A mounted file could not be replaced by a rename, which is how a refreshed token is often saved.
"""

import json
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from core.host.git_layout import read_small, real_path
from core.host.policy import Program
from core.host.sandbox import lending, tokens
from core.host.sandbox.home import opened_folder, replacing

_EVERY_SECONDS = 0.2
_MOST_BYTES = 2**20


def tokens_of(program: Program, own: Path | None = None) -> list[str]:
    """Returns the tokens in an agent's logins and settings, and in the copies of the logins under `own`.

    A token that the agent has only just refreshed is in its copy alone.
    """
    found = set[str]()
    for login in _logins(program, own) if own else ():
        found |= tokens.in_login(login.copy()[0])
    for desk in (each.desk for each in lending.loans(program, Path())):
        for file in lending.logins_in(desk, program):
            found |= tokens.in_login(read_small(real_path(file)) or b"")
        for file in lending.settings_in(desk, program):
            found |= tokens.in_text(read_small(real_path(file)) or b"")
    return sorted(found)


def _logins(program: Program, own: Path) -> list["Login"]:
    return [
        Login(file, each.root, each.inner / file.name)
        for each in lending.loans(program, own)
        for file in lending.logins_in(each.desk, program)
    ]


@contextmanager
def lent(program: Program, own: Path) -> Iterator[None]:
    logins = _logins(program, own)
    over = threading.Event()

    def keep_in_step() -> None:
        while not over.wait(_EVERY_SECONDS):
            for each in logins:
                with suppress(OSError):
                    each.exchange()

    for login in logins:
        login.begin()
    (thread := threading.Thread(target=keep_in_step, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        for login in logins:
            with suppress(OSError):  # The copy then stays, and the next start hands it back.
                login.end()


class Login:
    def __init__(self, desk: Path, home: Path, inner: Path) -> None:
        self._desk, self._home, self._inner = Path(os.path.realpath(desk)), home, inner
        self._agreed: bytes | None = None

    def begin(self) -> None:
        """Makes the first exchange of a login.

        A copy that a crash left may hold the only token that still works.
        """
        left, changed = self.copy()
        if (theirs := self._theirs()) is None:
            self._give(None)
        elif left and changed > self._desk.stat().st_ctime_ns:
            self._agreed = theirs
        self.exchange()

    def exchange(self) -> None:
        """Copies a changed login from the desk to the agent, or back.

        The desk wins if both have changed. The agent can neither delete the login nor garble it.
        """
        if (theirs := self._theirs()) != self._agreed:
            self._give(theirs)
            self._agreed = theirs
        elif theirs and (ours := self.copy()[0]) != theirs and _is_like(ours, theirs):
            with (
                opened_folder(self._desk.parent, Path()) as folder,
                replacing(folder, self._desk.name) as file,
            ):
                file.write(ours)
            self._agreed = ours

    def end(self) -> None:
        self.exchange()
        self._give(None)

    def _theirs(self) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._desk.read_bytes()
        return None

    def copy(self) -> tuple[bytes, int]:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with (
            suppress(OSError),
            opened_folder(self._home, self._inner.parent) as folder,
            open(self._inner.name, "rb", opener=lambda name, _: os.open(name, flags, dir_fd=folder)) as file,
        ):
            # The first part of a larger file would be handed back in place of the whole.
            if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode) and status.st_size <= _MOST_BYTES:
                return file.read(_MOST_BYTES), status.st_ctime_ns
        return b"", 0

    def _give(self, data: bytes | None) -> None:
        if data is None:
            with suppress(FileNotFoundError), opened_folder(self._home, self._inner.parent) as folder:
                os.unlink(self._inner.name, dir_fd=folder)
            return
        with (
            opened_folder(self._home, self._inner.parent, create=True) as folder,
            replacing(folder, self._inner.name) as file,
        ):
            file.write(data)


def _is_like(ours: bytes, theirs: bytes) -> bool:
    return _is_record(ours) if _is_record(theirs) else bool(tokens.in_login(ours))


def _is_record(data: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(parsed := json.loads(data), dict) and bool(parsed)
    return False
