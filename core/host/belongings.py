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
from core.host.operations import Here, operation
from core.host.policy import EMPTY, UPLOADS, Mount, Policy
from core.host.repositories.presence import at_work, make_mount_point
from core.host.repositories.seats import Shelf
from core.host.sandbox import logins, sessions
from core.host.sandbox.home import empty_folder
from core.host.sandbox.planner import under

_HANDOVER_SECONDS = 10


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


class Belongings:
    def __init__(self, state: Path) -> None:
        self._state = state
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
                held.enter_context(at_work(shelf))
            policy = self._with_uploads(self._traced(start.policy), start)
            if (program := start.command.program) and start.command.where == "sandbox":
                for name in program.masked:
                    make_mount_point(shelf, name)
                masks = [Mount(EMPTY, policy.workspace / name) for name in program.masked]
                policy = replace(policy, mounts=[*policy.mounts, *masks])
                if program.lent:
                    # The home's last process may still be handing its login back.
                    turn = self._homes.setdefault(policy.home, threading.Semaphore())
                    if turn.acquire(timeout=_HANDOVER_SECONDS):
                        held.callback(turn.release)
                    (home := under(self._state, policy.home) / "home").mkdir(0o700, True, True)
                    if program.session == "*":
                        empty_folder(home)
                    try:
                        sessions.copy(program, policy.workspace, home)
                        held.enter_context(logins.lent(program, home))
                    except OSError as error:
                        raise ToolError(f"Its login or session can't be copied: {error.strerror}.") from None
            yield replace(start, policy=policy)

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
