"""Starting a shell command in bubblewrap, or bare where that can't be had."""

import asyncio
import errno
import os
import shutil
import stat
import tempfile
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.files.git_layout import real_path
from core.files.workspace import resolve
from core.shell import etc
from core.shell.bubblewrap import BubblewrapRun
from core.shell.environment import minimal_environment, operator_environment, with_options, with_program
from core.shell.git_guard import GitGuard, finish_abandoned
from core.shell.git_identity import git_files
from core.shell.home import HOME, empty_folder
from core.shell.loopback import SharedLoopbacks
from core.shell.options import ProgramOptions, SandboxLimits
from core.shell.planner import ListedWorkspaces, SandboxPlanner
from core.shell.process import Process
from core.shell.supervisor import CommandSupervisor
from core.shell.workspace_state import WorkspaceState, off_loop, state_folder
from core.support.clock import Clock
from core.support.errors import ToolError

SANDBOX_GUIDE = (
    "In the sandbox only the workspace, ~ and /tmp are writable, and all three last. It has no keys, and no "
    "network unless asked. A background job's ports are open to later commands with the same network value. "
    "Git commits and branches work, but its config and hooks are read-only."
)
"""This tells the model how its commands run. It never varies, so that prompt caches keep hitting."""

_PROBE_SECONDS = 20
_UNUSED_SECONDS = 30 * 24 * 3600
_MOST_REMEMBERED = 32
# In a namespace of its own a command could rename what is mounted in this one. Old versions lack the option.
_NO_NESTING = ("--unshare-user", "--disable-userns")


@dataclass(frozen=True, slots=True, kw_only=True)
class _Launch:
    command: str
    workspace: Path
    folder: Path
    network: bool = False
    owner: bool = False
    conversation: int | None = None
    background: bool = False
    program: ProgramOptions | None = None
    descriptors: Sequence[int] = ()


class Sandbox:
    def __init__(
        self,
        *,
        enabled: bool,
        readable: Sequence[Path],
        hidden: Sequence[Path],
        store: Path | None = None,
        workspaces: ListedWorkspaces = dict,
        network: bool = False,
        limits: SandboxLimits | None = None,
        secrets: Sequence[str] = (),
    ) -> None:
        """`store` holds the homes. Without one, they last as long as this object."""
        if not store:
            store = Path(tempfile.mkdtemp(prefix="sidegate-"))
            weakref.finalize(self, shutil.rmtree, store, ignore_errors=True)
        self.enabled = enabled
        self._store = real_path(store)
        self._planner = SandboxPlanner(readable, [*hidden, self._store], workspaces)
        self._network = network
        self._limits = limits or SandboxLimits()
        self._secrets = secrets
        self._problem = None if enabled else "the sandbox is turned off in the settings"
        self._probed = not enabled
        self._probing = asyncio.Lock()
        self._bwrap = shutil.which("bwrap") or ""
        self._hardening: Sequence[str] = _NO_NESTING
        self._loopbacks = SharedLoopbacks(self._bwrap)
        self._states: dict[Path, WorkspaceState] = {}

    async def problem(self) -> str | None:
        """Say why no sandbox works here. Commands then run bare, and so need approval."""
        async with self._probing:
            if not self._probed:
                with _explained():
                    self._problem = await self._probe()
                self._probed = True
        return self._problem

    async def allows_network(self, workspace: Path) -> bool:
        """Say whether this workspace's commands get the network without asking."""
        _, options = await off_loop(partial(self._planner.options_for, workspace))
        return self._network if options.network is None else options.network

    async def start(
        self,
        command: str,
        *,
        workspace: Path,
        workdir: Path,
        network: bool,
        owner: bool = False,
        conversation: int | None = None,
        background: bool = False,
    ) -> Process:
        """Raise `ToolError` if it can't start. A conversation's commands reach its background ones' ports."""
        folder = _working_folder(workspace, workdir)
        launch = _Launch(
            command=command,
            workspace=workspace,
            folder=folder,
            network=network,
            owner=owner,
            conversation=conversation,
            background=background,
        )
        return await self._start(launch)

    async def start_program(
        self, command: str, program: ProgramOptions, *, workspace: Path, owner: bool, channel: int
    ) -> Process:
        """Start an outside agent, which has the network and inherits the descriptor `channel`."""
        launch = _Launch(
            command=command,
            workspace=workspace,
            folder=workspace,
            network=True,
            owner=owner,
            program=program,
            descriptors=[channel],
        )
        return await self._start(launch)

    async def start_outside(self, command: str, *, workspace: Path, workdir: Path) -> Process:
        """Run a command as the operator would. The caller must have an owner's approval for it."""
        folder = _working_folder(workspace, workdir)
        with _explained():
            await off_loop(partial(finish_abandoned, state_folder(self._store, workspace)))
            # A job that is still running may have planted something since it was last checked.
            for state in list(self._states.values()):
                if state.guards:
                    await state.run(state.check_running)
            environment = operator_environment(self._secrets)
            return await Process.start(["bash", "-c", "--", command], folder, environment)

    async def erase(self, workspace: Path) -> None:
        """Empty the workspace's homes and /tmp. A worktree that shares another's has none of its own."""
        await self._erase_homes(state_folder(self._store, workspace))

    async def tidy(self) -> None:
        """Finish the git checks that a crash cut short, and remove what has gone unused for 30 days."""
        for folder in await off_loop(lambda: list(self._store.glob("*/*"))):
            with suppress(OSError):
                unused = time.time() - (await off_loop(folder.stat)).st_mtime > _UNUSED_SECONDS
                await off_loop(partial(finish_abandoned, folder))
                if unused and not self._running_guards():
                    await self._erase_homes(folder)
                    await off_loop(partial(shutil.rmtree, folder))

    async def _start(self, launch: _Launch) -> Process:
        with _explained():
            if not await self.problem():
                return await self._confine(launch)
            _, options = await off_loop(partial(self._planner.options_for, launch.workspace))
            environment = with_program(
                with_options(minimal_environment(network=True), options), launch.program
            )
            command = ["bash", "-c", "--", launch.command]
            return await Process.start(command, launch.folder, environment, launch.descriptors)

    async def _erase_homes(self, folder: Path) -> None:
        for part in await off_loop(lambda: [*folder.glob("*owners/*"), *folder.glob("*users/*")]):
            if self._bwrap:
                await empty_folder(self._bwrap, part)

    async def _confine(self, launch: _Launch) -> Process:
        state = self._state(launch.workspace)
        planning = partial(
            self._planner.plan,
            launch.workspace,
            owner=launch.owner,
            network=launch.network,
            program=launch.program,
        )
        plan = await state.run(planning)
        home = self._state(plan.origin).home(
            launch.program.name if launch.program else "", owner=launch.owner
        )
        guard = GitGuard(plan.writable, state.finder, state.folder)

        inherited = [*launch.descriptors]

        def prepare(held: ExitStack) -> list[str]:
            self._store.mkdir(mode=0o700, parents=True, exist_ok=True)
            state.folder.mkdir(parents=True, exist_ok=True)
            home.prepare(plan.view.paths, plan.view.names_in_tmp)
            os.utime(home.folder.parent)
            guard.begin(self._running_guards)
            own = {
                "passwd": etc.passwd_with_home(HOME),
                **git_files(launch.workspace, plan.changeable, owner=launch.owner),
            }
            mounts = plan.view.arguments(home.mounts, etc.staged_etc(self._store / "etc", own), guard.locks)
            for path in launch.program.read_only if launch.program else ():
                if (descriptor := _pin(path, held)) is not None:
                    mounts += ["--ro-bind-fd", str(descriptor), str(path)]
                    inherited.append(descriptor)
            return mounts

        with ExitStack() as held:
            held.callback(guard.close, checked=False)
            options = [
                *self._hardening,
                *await state.run(partial(prepare, held)),
                "--chdir",
                str(launch.folder),
            ]
            state.guards.add(guard)
            held.callback(state.guards.discard, guard)
            entering = await self._join_network(launch, held)
            options += ["--share-net"] if launch.network or entering else []
            run = BubblewrapRun()
            held.callback(run.close)
            descriptors = [*guard.locks.pinned.values(), *guard.locks.read_only.values(), *inherited]
            process = await run.start(
                [*entering, self._bwrap], options, plan.environment, launch.command, self._limits, descriptors
            )
            supervisor = CommandSupervisor(
                process=process,
                run=run,
                guard=guard,
                state=state,
                home=home,
                limits=self._limits,
                bwrap=self._bwrap,
            )
            process.supervise(supervisor.supervise(held.pop_all()))
        return process

    async def _join_network(self, launch: _Launch, held: ExitStack) -> list[str]:
        if launch.network or launch.conversation is None:
            return []
        # People in one conversation can have different workspaces, and must not reach each other's servers.
        key = (launch.conversation, launch.workspace)
        if launch.background:
            await self._loopbacks.create(key)
        return held.enter_context(self._loopbacks.join(key))

    def _running_guards(self) -> set[GitGuard]:
        return set().union(*(state.guards for state in list(self._states.values())))

    def _state(self, workspace: Path) -> WorkspaceState:
        if workspace not in self._states:
            self._states[workspace] = WorkspaceState(state_folder(self._store, workspace))
            # A list of folders can be large, so only the latest workspaces keep theirs.
            for older in list(self._states.values())[:-_MOST_REMEMBERED]:
                older.finder.forget()
        return self._states[workspace]

    async def _probe(self) -> str | None:
        if not self._bwrap:
            return "bubblewrap is not installed (it exists only for Linux)"
        if not await self._try_once():
            return None
        self._hardening = ()
        return await self._try_once()

    async def _try_once(self) -> str | None:
        # The folder looks like a repository, so that the options which lock one are tried too.
        folder = self._store / "probe" / "workspace"
        self._store.mkdir(mode=0o700, parents=True, exist_ok=True)
        await off_loop(partial((folder / ".git").mkdir, parents=True, exist_ok=True))
        process = await self._confine(_Launch(command="true", workspace=folder, folder=folder))
        if (code := await process.wait_or_kill(Clock(), _PROBE_SECONDS)) is None:
            return f"bubblewrap did not start within {_PROBE_SECONDS} s"
        return f"bubblewrap fails here: {process.output.read()[0].strip()[:300]}" if code else None


def _pin(path: Path, held: ExitStack) -> int | None:
    """A link is left out, since mounting it would show whatever it has been pointed at."""
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return None
    held.callback(os.close, descriptor)
    return None if stat.S_ISLNK(os.fstat(descriptor).st_mode) else descriptor


def _working_folder(workspace: Path, workdir: Path) -> Path:
    folder = resolve(workspace, str(workdir))
    if not os.path.isdir(folder):
        raise ToolError(f"{workdir} is not a folder. Make it first, or leave workdir out.")
    return folder


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise ToolError("The command holds a NUL or broken Unicode. Write it as an escape.") from None
    except OSError as error:
        advice = " Write it to a file, and run that." if error.errno == errno.E2BIG else ""
        raise ToolError(f"The command could not start: {error.strerror}.{advice}") from None
