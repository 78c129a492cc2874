"""Keeps an outside agent's copy of the operator's login up to date, with stand-ins for its tokens.

The agent can't write the login. It changes only by the tokens that the provider has just issued for it.
"""

import json
import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from core.host.git_layout import read_small, real_path
from core.host.keys import tokens
from core.host.keys.stand_ins import StandIns
from core.host.policy import LoginFile, Program
from core.host.sandbox import lending
from core.host.sandbox.home import opened_folder, replacing

_MOST_BYTES = 2**20
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+Z-]{8,30}")


def tokens_of(program: Program) -> list[str]:
    """Returns the tokens in an agent's logins and settings, for masking."""
    found = set[str]()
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
        self._copied = read_text(file.desk)
        """The agent's copy was made from this text."""
        self._successors: dict[str, str] = {}
        """These refresh tokens have replaced others, and are yet to be saved."""
        self._issued: dict[str, str] = {}
        """These tokens, by their stand-ins, came with the latest refresh."""
        self._give()

    def refreshed(self, old: str, new: str, issued: Mapping[str, str]) -> None:
        """Notes that the provider has replaced a refresh token, and issued these with it."""
        if self._copied and old in self._copied:
            self._successors[old] = new
            self._issued |= issued

    def keep_in_step(self) -> None:
        """Saves what a refresh has brought, and passes on what has changed at the operator's desk."""
        theirs = read_text(self._file.desk)
        if theirs != self._copied:
            self._copied = theirs
            self._give()
        if not theirs:
            return
        saved = theirs
        for old, new in self._successors.items():
            saved = saved.replace(old, new)
        renewed = self._renewed(saved) if self._issued else None
        if (saved := renewed or saved) != theirs:
            desk = real_path(self._file.desk)
            with opened_folder(desk.parent, Path()) as folder, replacing(folder, desk.name) as file:
                file.write(os.fsencode(saved))
        self._copied, self._successors = saved, {}
        if renewed:
            self._issued = {new: token for new, token in self._issued.items() if token not in renewed}

    def _renewed(self, theirs: str) -> str | None:
        """Returns the login with the issued tokens, once the agent has shown where they belong.

        Only it knows the format. Times come along with the tokens, and nothing else of its copy does.
        """
        old_tokens = tokens.values(theirs, tokens.in_login(theirs))

        def merged(old: object, new: object) -> object:
            match old, new:
                case dict(), dict():
                    return {name: merged(value, new.get(name)) for name, value in old.items()}
                case str(), str() if new in self._issued and old in old_tokens:
                    return self._issued[new]
                case str(), str() if _TIME.fullmatch(old) and _TIME.fullmatch(new):
                    return new
            return new if type(old) in (int, float) and type(new) in (int, float) else old

        with suppress(ValueError, RecursionError):
            text = json.dumps(merged(json.loads(theirs), json.loads(self._copy())), indent=2, allow_nan=False)
            if any(token in text and token not in theirs for token in self._issued.values()):
                return text
        return None

    def _copy(self) -> bytes:
        flags, inner = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, self._file.inner
        with (
            suppress(OSError),
            opened_folder(self._file.home, inner.parent) as folder,
            open(inner.name, "rb", opener=lambda name, _: os.open(name, flags, dir_fd=folder)) as file,
        ):
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return file.read(_MOST_BYTES)
        return b""

    def _give(self) -> None:
        home, inner, text = self._file.home, self._file.inner, self._copied
        if text is None:
            with suppress(FileNotFoundError), opened_folder(home, inner.parent) as folder:
                os.unlink(inner.name, dir_fd=folder)
            return
        with opened_folder(home, inner.parent, create=True) as folder, replacing(folder, inner.name) as file:
            file.write(os.fsencode(self._stand_ins.put_in(text, tokens.in_login(text))))
