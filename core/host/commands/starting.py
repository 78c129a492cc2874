"""Starts keepers and finds them again. All of this blocks.

A command with a lease has a record: a folder that holds its keeper's socket, and at last its outcome.
"""

import hashlib
import os
import re
import shutil
import socket
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from core.host import messages as m
from core.host.codec import Malformed, checked, unpack
from core.host.commands.ahead import Ahead, NewKeeper
from core.host.commands.keeper import OUTCOME, SOCKET
from core.host.commands.loopback import Loopback
from core.host.commands.running import Launch
from core.host.commands.spawner import Spawner
from core.host.errors import ToolError
from core.host.files.access import resolve
from core.host.frames import Link
from core.host.locks import locked_folder
from core.host.policy import RECORDS
from core.host.repositories.outside import with_gate
from core.host.repositories.presence import locks_of
from core.host.repositories.seats import Shelf
from core.host.sandbox import environment as variables
from core.host.sandbox.bubblewrap import Bubblewrap
from core.host.sandbox.git_identity import with_author
from core.host.sandbox.planner import Planner, under
from core.host.sandbox.programs import installation_of
from core.host.sandbox.registries import Carried, Registries

_KEY = re.compile(r"[\w-]{1,64}", re.ASCII)
_MOST_LOOPBACKS = 64
_ANSWER_SECONDS = 5
_NO_EDITOR = {"GIT_EDITOR": "true"}


class Commands:
    def __init__(self, setup: m.Setup, planner: Planner, bubblewrap: Bubblewrap, spawner: Spawner) -> None:
        self._state = setup.state
        self._folder = under(setup.state, f"{RECORDS}/{setup.scope}")
        self._proxies = {**variables.proxy_variables(), **setup.proxies}
        self._planner, self._bubblewrap, self._spawner = planner, bubblewrap, spawner
        self._registries = Registries(under(setup.state, "sandbox/etc"))
        self._loopbacks: dict[str, Loopback] = {}
        self.ahead = Ahead(self._spawn)
        self._can_enter: bool | None = None
        self._joining, self._addressing = threading.Lock(), threading.Lock()

    def start(self, request: m.Start) -> Link | None:
        """Starts a command under a keeper, and returns a link to that.

        A key that has a record gives that command, and starts nothing.
        """
        if not request.command.lease:
            return self._start(request, None)
        record = self._record(request.key)
        with ExitStack() as held:
            try:
                # The record comes first, since the next gateway may look while this one plans.
                self._folder.mkdir(parents=True, exist_ok=True)
                with locked_folder(self._folder):
                    record.mkdir(mode=0o700)
                    held.enter_context(locked_folder(record))
            except FileExistsError:
                return self.attach(request.key)
            except OSError as error:
                raise ToolError(f"The command could not start: {error.strerror}.") from None
            try:
                return self._start(request, record)
            except BaseException:
                shutil.rmtree(record, ignore_errors=True)
                raise

    def _start(self, request: m.Start, record: Path | None) -> Link:
        with ExitStack() as held:
            try:
                launch = self._launch(request, record)
                name = f"loopback-{hashlib.sha256(request.command.loopback.encode()).hexdigest()[:32]}"
                shared = name if request.command.loopback else ""
                is_further = shared in self._loopbacks
                if loopback := self._loopback(shared) if launch.bubblewrap else None:
                    held.callback(loopback.close)
                keeper = (loopback and self.ahead.take(loopback)) or self._spawn(loopback)
                held.enter_context(keeper.listener)
                if record:
                    self._listen(record, keeper.listener, shared if loopback else "")
            except OSError as error:
                raise ToolError(f"The command could not start: {error.strerror}.") from None
            keeper.link.send(launch.encode())
            if loopback and is_further:  # A conversation that runs a second command is likely to run a third.
                self.ahead.prepare(Shelf(self._state, request.policy.workspace), loopback, launch)
        return keeper.link

    def attach(self, key: str) -> Link | None:
        """Returns a link to the keeper, if that still runs. A start that is under way is waited for."""
        record = self._record(key)
        with suppress(FileNotFoundError):
            with locked_folder(
                self._folder, shared=True
            ):  # No record is then between its making and its lock.
                record.stat()
            with locked_folder(record, shared=True):
                return self._ask(record, m.Follow())
        return None

    def record(self, key: str) -> list[bytes]:
        """Returns what a keeper that has gone would have said."""
        if not (record := self._record(key)).exists():
            return [m.Unknown().encode()]
        try:
            said: list[bytes] = checked(list[bytes], unpack((record / OUTCOME).read_bytes()))
        except (OSError, Malformed):
            return [m.Started().encode(), m.Ended(None).encode()]
        return said

    def release(self, key: str) -> None:
        record = self._record(key)
        if not (record / OUTCOME).exists() and (link := self.attach(key)):
            link.send(m.Kill().encode())
            while link.receive():
                pass
            link.close()
        shutil.rmtree(record, ignore_errors=True)

    def keys(self) -> list[str]:
        return sorted(each.name for each in self._folder.glob("*") if _KEY.fullmatch(each.name))

    def _spawn(self, loopback: Loopback | None, launch: Launch | None = None) -> NewKeeper:
        (ours, theirs), listener = socket.socketpair(), socket.socket(socket.AF_UNIX)
        with theirs:
            namespaces = [loopback.user, loopback.network] if loopback else []
            self._spawner.spawn([theirs.fileno(), listener.fileno(), *namespaces])
        link = Link(ours)
        if launch:
            link.send(launch.encode())
        return NewKeeper(link, listener)

    def _record(self, key: str) -> Path:
        if not _KEY.fullmatch(key):
            raise ValueError(f"{key!r} is no key")
        return self._folder / key

    def _listen(self, record: Path, listener: socket.socket, loopback: str) -> None:
        """Makes a record's socket before its lock is let go, so a refusal means that the keeper has gone."""
        with self._addressing:
            listener.bind(self._address(record))
            listener.listen(64)
        if loopback:
            (record / loopback).touch()

    def _address(self, record: Path) -> str:
        """Changes to the records' folder, and returns a socket's path from there.

        Such a path is limited to about 100 bytes.
        """
        os.chdir(self._folder)
        return f"{record.name}/{SOCKET}"

    def _ask(self, record: Path, request: m.Message) -> Link | None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            with self._addressing:
                connection.connect(self._address(record))
        except (FileNotFoundError, ConnectionRefusedError):
            connection.close()
            return None
        (link := Link(connection)).send(request.encode())
        return link

    def _launch(self, request: m.Start, record: Path | None) -> Launch:
        policy, command = request.policy, request.command
        self._planner.prepare(policy)
        folder = resolve(policy.workspace, command.folder)
        # The folder may have become a link to another while an owner was deciding.
        if command.where == "outside" and folder != policy.workspace / command.folder:
            raise ToolError(f"{command.folder} has moved since the command was approved, so it was not run.")
        if not os.path.isdir(folder):
            raise ToolError(f"{command.folder} is not a folder. Make it first, or leave workdir out.")
        installation = installation_of(command)
        launch = Launch(
            line=installation.line,
            folder=folder,
            environment={},
            piped=bool(command.program),
            record=record,
            lease=command.lease,
        )
        if command.where == "outside":
            environment = with_author(variables.operator_environment() | _NO_EDITOR, policy, folder)
            environment = with_gate(Shelf(self._state, policy.workspace), policy.changeable, environment)
            return replace(launch, environment=environment)
        if command.where == "bare":
            environment = variables.minimal_environment(proxies=True) | _NO_EDITOR
            environment = with_author(variables.with_variables(environment, policy.env), policy, folder)
            environment = installation.applied_to(variables.with_direct_loopback(environment))
            return replace(launch, environment=environment)
        if self._bubblewrap.problem:
            raise ToolError(f"The command was not run, as there is no sandbox: {self._bubblewrap.problem}.")
        plan, home = self._planner.for_command(policy, installation), self._planner.home(policy)
        registries = self._registries.current() if policy.owner else Carried((), {})
        # Node's `fetch` uses the proxy only when it is told to.
        environment = {"NODE_USE_ENV_PROXY": "1", **registries.variables, **plan.environment}
        return replace(
            launch,
            environment=installation.applied_to(variables.with_direct_loopback(environment)),
            bubblewrap=[*self._bubblewrap.launcher(), *registries.options, *plan.options],
            pinned=plan.pinned,
            prelude=plan.prelude,
            home=home.folder if home else None,
            limits=policy.limits,
            network=command.network,
            proxies=self._proxies,
            locks=locks_of(Shelf(self._state, policy.workspace), owner=policy.owner),
            keys=command.program.keys if command.program else None,
        )

    def _loopback(self, name: str) -> Loopback | None:
        """Returns the caller's own copy of the named loopback.

        A job from before a restart lends the one that it runs in.
        """
        with self._joining:
            if not name:
                return self._make_loopback()
            if not (found := self._loopbacks.pop(name, None) or self._borrow(name) or self._make_loopback()):
                return None
            self._loopbacks[name] = found
            if len(self._loopbacks) > _MOST_LOOPBACKS:
                self._loopbacks.pop(next(iter(self._loopbacks))).close()
            return found.copy()

    def _borrow(self, name: str) -> Loopback | None:
        for marker in self._folder.glob(f"*/{name}"):
            if link := self._ask(marker.parent, m.Lend()):
                link.socket.settimeout(_ANSWER_SECONDS)
                with suppress(OSError), ExitStack() as held:
                    held.callback(link.close)
                    if descriptors := socket.recv_fds(link.socket, 1, 2)[1]:
                        return Loopback(*descriptors)
        return None

    def _make_loopback(self) -> Loopback | None:
        """Makes a loopback, if it can be entered.

        A security module may let bubblewrap make namespaces, and still let nothing enter them.
        """
        if self._can_enter is False or not (made := Loopback.make(self._bubblewrap.program)):
            return None
        self._can_enter = self._can_enter or not self._bubblewrap.trial("--share-net", prepare=made.enter)
        if not self._can_enter:
            made.close()
        return made if self._can_enter else None
