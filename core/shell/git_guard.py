"""Keeps a command from planting what the operator's git would run. All of this blocks.

Existing repositories are locked by mounts. A mount can't cover what doesn't exist yet, so everything that
could make git run a program is also noted before the command, and whatever is new afterwards is disarmed.
"""

import fcntl
import json
import logging
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from core.files import git_layout
from core.files.git_layout import GitCheckout
from core.shell import git_risks
from core.shell.git_locks import GitLocks
from core.shell.git_risks import GitRisk
from core.shell.links import root_of
from core.shell.repositories import FoundRepositories, RepositoryFinder

log = logging.getLogger(__name__)

# Each lock slows every command's start, so repositories beyond these are only checked afterwards.
_MOST_LOCKED = 16
_MOST_ROUNDS = 200
_NAMED = 5


class GitGuard:
    """One guard serves one command. Its notes are on disk, so that a crash can't skip the check."""

    def __init__(self, roots: Sequence[Path], finder: RepositoryFinder, records: Path) -> None:
        """The first root is the workspace. `records` is a folder of its own that no command sees."""
        self.locks = GitLocks(roots)
        self._roots = roots
        self._finder = finder
        self._records = records
        self._trusted: set[GitRisk] = set()
        self._existing: set[Path] = set()
        self._notes: tuple[Path, TextIO] | None = None

    def begin(self, running: Callable[[], set["GitGuard"]]) -> None:
        """`running` gives the guards of the other commands, whose plants must not pass for the operator's."""
        finish_abandoned(self._records)
        others = running()
        found = self._finder.find(self._roots)
        checkouts = git_risks.checkouts_of(found, self._roots[0])
        self._trusted = git_risks.config_risks(found, self._roots)
        for checkout in checkouts:
            self._trusted.update(*git_risks.control_risks(checkout, self._roots))
        for other in others | running():
            self._trusted -= other.suspects(self._trusted)
        self._existing = set(found.git_folders)
        # A clone that a command made stays unlocked, so that a later command can remove it.
        risky = {folder for risk in self._trusted for folder in risk.path.parents}
        free = self._made() - risky
        wanted = [each for each in checkouts if each.tree == self._roots[0] or each.git_folder not in free]
        wanted.sort(key=lambda each: (each.tree != self._roots[0], len(each.tree.parts), each.tree))
        for checkout in wanted[:_MOST_LOCKED]:
            self.locks.lock(checkout)
        path = self._records / f"command-{secrets.token_hex(8)}.json"
        self._notes = path, path.open("x")
        fcntl.flock(self._notes[1], fcntl.LOCK_EX)
        self._notes[1].write(json.dumps({"roots": self._roots, "trusted": list(self._trusted)}, default=str))
        self._notes[1].flush()

    def check(self) -> str:
        """Disarm whatever is new, and return what to tell the model about it."""
        found = self._finder.find(self._roots)
        # Configuration goes first, or a planted `core.hooksPath` would pass any folder off as hooks.
        planted = self._disarm_new(git_risks.config_risks(found, self._roots))
        for checkout in git_risks.checkouts_of(found, self._roots[0]):
            planted |= self._disarm_controls(checkout)
        self._note_made(found)
        if not planted:
            return ""
        names = sorted({self._describe(risk) for risk in planted})
        listed = ", ".join(names[:_NAMED]) + (", and more" if len(names) > _NAMED else "")
        log.warning("Disarmed what git could have run outside the sandbox, in %s: %r", self._roots[0], listed)
        return f"Git could run these outside the sandbox, so they were set aside as *.disarmed: {listed}."

    def suspects(self, risks: set[GitRisk]) -> set[GitRisk]:
        """Return those that this command could have made. It can't have changed what a lock still covers."""
        reachable = (risk for risk in risks - self._trusted if root_of(risk.path, self._roots))
        return {risk for risk in reachable if not self.locks.still_covers(risk.path)}

    def close(self, *, checked: bool) -> None:
        self.locks.release()
        if self._notes:
            if checked:
                self._notes[0].unlink(missing_ok=True)
            self._notes[1].close()

    def replay(self, trusted: set[GitRisk]) -> None:
        self._trusted = trusted
        self._existing = set(self._finder.find(self._roots).git_folders)
        self.check()

    def _disarm_controls(self, checkout: GitCheckout) -> set[GitRisk]:
        """A fresh look follows each find, so that innocent files which a plant named are left alone."""
        planted: set[GitRisk] = set()
        for _ in range(_MOST_ROUNDS):
            groups = git_risks.control_risks(checkout, self._roots)
            if not (found := next(filter(None, map(self._disarm_new, groups)), None)):
                break
            planted |= found
        return planted

    def _disarm_new(self, risks: set[GitRisk]) -> set[GitRisk]:
        planted = self.suspects(risks)
        git_risks.disarm(planted, self._roots)
        return planted

    def _describe(self, risk: GitRisk) -> str:
        path = str(risk.path).removeprefix(f"{self._roots[0]}/")
        return (f"{risk.key} in {path}" if risk.key else path)[:200].encode(errors="replace").decode()

    def _made(self) -> set[Path]:
        with suppress(ValueError):
            return set(map(Path, json.loads(git_layout.read_small(self._records / "made.json") or b"[]")))
        return set()

    def _note_made(self, found: FoundRepositories) -> None:
        before, present = self._made(), set(found.git_folders)
        if (made := (before & present) | (present - self._existing)) != before:
            with suppress(OSError):
                (self._records / "made.json").write_text(json.dumps(sorted(map(str, made))))


def finish_abandoned(records: Path) -> None:
    """Check on behalf of each command whose gateway died before it could."""
    for path in records.glob("command-*.json"):
        with suppress(BlockingIOError, FileNotFoundError), path.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A command starts only once its notes are whole.
            with suppress(json.JSONDecodeError):
                notes = json.load(file)
                guard = GitGuard([Path(root) for root in notes["roots"]], RepositoryFinder(), records)
                guard.replay({GitRisk(Path(name), digest, key) for name, digest, key in notes["trusted"]})
            path.unlink()
