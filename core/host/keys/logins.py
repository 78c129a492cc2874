"""Keeps an outside agent's copy of the operator's login up to date, with stand-ins for its tokens.

That copy is never read. The login changes only by what its provider answers to a refresh.
"""

import os
from contextlib import suppress
from pathlib import Path

from core.host.git_layout import read_small, real_path
from core.host.keys import grants, tokens
from core.host.keys.stand_ins import StandIns
from core.host.policy import LoginFile, Program
from core.host.sandbox import lending
from core.host.sandbox.home import opened_folder, replacing


def tokens_of(program: Program) -> list[str]:
    """Returns the tokens in an agent's variables, logins and settings, for masking."""
    found = set[str]()
    for name, value in program.env.items():
        found |= tokens.values(value, tokens.in_variable(name, value))
    for desk in (each.desk for each in lending.loans(program, Path())):
        for text in filter(None, map(read_text, lending.logins_in(desk, program))):
            found |= tokens.values(text, tokens.in_login(text))
        for text in filter(None, map(read_text, lending.settings_in(desk, program))):
            found |= tokens.values(text, tokens.in_text(text))
    return sorted(found)


def read_text(file: Path) -> str | None:
    """Returns None for a file that is missing, large or binary, since its tokens can't be found."""
    data = read_small(real_path(file))
    return None if data is None or b"\0" in data else os.fsdecode(data)


class Login:
    def __init__(self, file: LoginFile, stand_ins: StandIns) -> None:
        """Gives the agent its copy."""
        self._file, self._stand_ins = file, stand_ins
        self._text = read_text(file.desk)
        """This is the login as it was last seen, with every renewal, saved or not."""
        self._tokens = grants.tokens_in(self._text or "")
        self._unsaved: list[grants.Renewal] = []
        self._copied: str | None = None
        self._give()

    @property
    def is_at_stake(self) -> bool:
        """Whether the only refresh token that still works is yet to be saved."""
        return any(each.successor != each.spent for each in self._unsaved)

    def renew(self, renewal: grants.Renewal) -> None:
        if renewal.spent in self._tokens.values() or renewal.spent in (self._text or ""):
            self._unsaved.append(renewal)

    def save(self) -> None:
        """Reads the operator's file, and adds the renewals that it lacks.

        The agent may hold a stand-in in memory, so each leads on to the token that has taken its place.
        """
        self._text = theirs = read_text(self._file.desk)
        if not os.path.lexists(self._file.desk):  # The operator has logged out.
            self._unsaved.clear()
        if not (text := theirs):  # Their own agent may be writing it.
            return
        for each in self._unsaved:
            text = each.applied_to(text)
        before, self._text, self._tokens = self._tokens, text, grants.tokens_in(text)
        for place, token in self._tokens.items():
            self._stand_ins.lead_on(before.get(place, token), token)
        if text != theirs:
            _overwrite(real_path(self._file.desk), os.fsencode(text))
        self._unsaved.clear()

    def pass_on(self) -> None:
        if self._text != self._copied:
            self._give()

    def _give(self) -> None:
        home, inner, text = self._file.home, self._file.inner, self._text
        if text is None:
            with suppress(FileNotFoundError), opened_folder(home, inner.parent) as folder:
                os.unlink(inner.name, dir_fd=folder)
        else:
            with (
                opened_folder(home, inner.parent, create=True) as folder,
                replacing(folder, inner.name) as file,
            ):
                file.write(os.fsencode(self._stand_ins.put_in(text, tokens.in_login(text))))
        self._copied = text


def _overwrite(path: Path, data: bytes) -> None:
    """Writes in one step, or else in place, as on a full disk or where the file is a container's mount."""
    try:
        with opened_folder(path.parent, Path()) as folder, replacing(folder, path.name) as file:
            file.write(data)
    except OSError:
        with path.open("r+b") as file:
            # What a longer text needs is taken first, so that a lack of room leaves the old one whole.
            file.write(b" " * (len(data) - file.seek(0, os.SEEK_END)))
            file.seek(0)
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())
