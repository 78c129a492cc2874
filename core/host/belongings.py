"""Adds to a request what depends on the host's own files: uploads, and an outside agent's things."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakValueDictionary

from core.host import messages as m
from core.host.errors import ToolError
from core.host.files.access import has_own_uploads
from core.host.git_layout import read_small
from core.host.keys import logins
from core.host.keys.giving import withhold_keys
from core.host.operations import Here, operation
from core.host.policy import EMPTY, UPLOADS, Mount, Policy, Program
from core.host.repositories.presence import at_work, make_mount_point
from core.host.repositories.seats import Shelf
from core.host.sandbox import lending, sessions
from core.host.sandbox.home import empty_folder
from core.host.sandbox.planner import under
from core.host.sandbox.programs import installation_of
from core.host.sandbox.registries import Registries

_HANDOVER_SECONDS = 10
_MASKED = "masked"


@dataclass(frozen=True, slots=True)
class Circumstances:
    """An outside agent's process serves only as long as these hold."""

    has_uploads: bool = False
    had_users: bool = False


@operation(outside=True)
def circumstances(here: Here, shelf: str, traces: list[str]) -> Circumstances:
    assert here.state
    in_place = _holds_files(under(here.state, shelf)) and not has_own_uploads(here.root)
    return Circumstances(in_place, any(under(here.state, each).exists() for each in traces))


@operation(outside=True)
def desk_tokens(here: Here, programs: list[Program]) -> list[str]:
    return [token for each in programs for token in logins.tokens_of(each)]


def _home_of(policy: Policy) -> bytes:
    return os.fsencode(policy.home)


@operation(outside=True, given=_home_of)
def look_over(here: Here, program: Program) -> list[str]:
    """Returns a running agent's tokens as they are now, and raises if one of its masks is off.

    Linux takes a mount off a folder that is removed elsewhere, as by the operator.
    """
    assert here.state
    own, folders = under(here.state, os.fsdecode(here.given)), [here.root / each for each in program.masked]
    if folders and read_small(own / _MASKED) != _identities(folders).encode():
        names = " or ".join(program.masked)
        raise ToolError(f"{names} was removed, so it was stopped before it read a new one.")
    return logins.tokens_of(program)


def _identities(folders: list[Path]) -> str:
    return str([os.path.lexists(each) and each.lstat().st_ino for each in folders])


class Belongings:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._registries = Registries(under(state, "sandbox/etc"))
        self._homes: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()

    def for_call(self, call: m.Call) -> m.Call:
        """Adds the mounts of a call's shelves.

        Only shelves that exist are mounted, so that conversations with no files share their runners.
        """
        policy = self._traced(call.policy)
        found = [each for each in policy.shelves if under(self._state, each).is_dir()]
        mounts = [Mount(each, Path(f"{UPLOADS}-{number}"), True) for number, each in enumerate(found)]
        mounts[:1] = [replace(each, target=UPLOADS) for each in mounts[:1]]
        return replace(call, policy=replace(policy, mounts=[*policy.mounts, *mounts]))

    @contextmanager
    def for_start(self, start: m.Start) -> Iterator[m.Start]:
        """Yields the request with its uploads, masks and lent files in place.

        The command must end within, if it is an outside agent.
        """
        with ExitStack() as held:
            shelf = Shelf(self._state, start.policy.workspace)
            if start.command.where == "sandbox":
                held.enter_context(at_work(shelf, owner=start.policy.owner))
            policy = self._with_uploads(self._traced(start.policy), start)
            if (program := start.command.program) and start.command.where == "sandbox":
                mounts = self._mask(program, policy, held)
                try:
                    mounts += self._lend(start, program, held)
                    own, trusted = under(self._state, policy.home), self._registries.current().certificates
                    program, given = withhold_keys(program, policy, own, trusted)
                except OSError as error:
                    raise ToolError(f"Its settings or session can't be copied: {error.strerror}.") from None
                policy = replace(policy, mounts=[*policy.mounts, *mounts, *given])
                start = replace(start, command=replace(start.command, program=program))
            yield replace(start, policy=policy)

    def _mask(self, program: Program, policy: Policy, held: ExitStack) -> list[Mount]:
        """Returns the masks, and notes the folders under them. Each is held, so none gets its inode."""
        folders = [policy.workspace / name for name in program.masked]
        for folder in folders:
            policy.workspace.mkdir(0o700, True, True)
            make_mount_point(Shelf(self._state, policy.workspace), folder.name)
            with suppress(FileNotFoundError):
                held.callback(os.close, os.open(folder, os.O_PATH | os.O_NOFOLLOW))
        if folders:
            (own := under(self._state, policy.home)).mkdir(0o700, True, True)
            (own / _MASKED).write_text(_identities(folders))
        return [Mount(EMPTY, each) for each in folders]

    def _lend(self, start: m.Start, program: Program, held: ExitStack) -> list[Mount]:
        """Lends an agent its session. Returns the mounts that replace its `state` folders."""
        if not (program.lent or program.state):
            return []
        policy, own = start.policy, under(self._state, start.policy.home)
        # The home's last process may still be writing its copy of the login.
        turn = self._homes.setdefault(policy.home, threading.Semaphore())
        if turn.acquire(timeout=_HANDOVER_SECONDS):
            held.callback(turn.release)
        for root in {each.root for each in lending.loans(program, own)}:
            root.mkdir(0o700, True, True)
            if program.session == "*":
                empty_folder(root)
        in_place = lending.in_place(program, own)
        for each in in_place:
            lending.clear_the_way(each, installation_of(start.command).read_only)
        sessions.copy(program, policy.workspace, own, logins.tokens_of(program) if program.session else ())
        return [Mount(f"{policy.home}/{each.root.name}", each.desk, True) for each in in_place]

    def _with_uploads(self, policy: Policy, start: m.Start) -> Policy:
        """Gives a command its conversation's uploads.

        `uploads/` is covered only while there is something to show, and nothing to hide.
        """
        filled = [each for each in policy.shelves if _holds_files(under(self._state, each))]
        # Files may come while an outside agent runs.
        if not (shelf := next(iter(policy.shelves if start.command.program else filled), "")):
            return policy
        if start.command.where != "sandbox":
            return replace(policy, env={"UPLOADS": str(under(self._state, shelf)), **policy.env})
        mounts = [Mount(shelf, UPLOADS, True)]
        if filled and not has_own_uploads(policy.workspace):
            make_mount_point(Shelf(self._state, policy.workspace), "uploads")
            mounts.append(Mount(shelf, policy.workspace / "uploads", True))
        return replace(policy, mounts=[*policy.mounts, *mounts])

    def _traced(self, policy: Policy) -> Policy:
        if policy.trace and not (trace := under(self._state, policy.trace)).exists():
            trace.mkdir(0o700, parents=True, exist_ok=True)
        return policy


def _holds_files(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return any(entries)
    return False
