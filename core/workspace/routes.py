"""The ways to reach a machine. A route only starts a host, whose standard streams carry all the rest."""

import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from core.host.messages import Setup
from core.host.sandbox.environment import minimal_environment, operator_environment, proxy_variables
from core.workspace.arrival import Facts, Package, package

_START = "import sys; sys.path.append(sys.argv[1]); from core.host.server import main; main()"
_FOR_PYTHON = ("LD_LIBRARY_PATH",)


@dataclass(frozen=True, slots=True, kw_only=True)
class Far:
    """The route's command starts only Python, to which the host is then sent. Its link can die unnoticed."""

    prepare: Callable[[], Awaitable[None]] | None = None
    """This runs before each connection, and may raise `Unreachable`."""
    advice: Callable[[str], str | None] = lambda _: None
    """Given what a command printed as it failed to connect, this names what the operator must do."""
    objection: Callable[[Facts, Setup], str | None] = lambda *_: None
    """This names what the operator must do before a machine that has answered may be used."""
    is_stale: Callable[[], Awaitable[bool]] | None = None
    """Whether a new connection would lead elsewhere. An idle one is then ended."""
    masked: bool = False
    """No new `/proc` can be mounted there."""
    heartbeat: float = 10
    code: Callable[[], Package] = package


@dataclass(frozen=True, slots=True)
class Route:
    command: Sequence[str]
    environment: Mapping[str, str] = field(repr=False)
    setup: Setup
    shares_files: bool = False
    """The gateway can then tell that a file is unchanged, or that no command has a record, with no host."""
    far: Far | None = None


def own_ripgrep() -> str:
    """Returns the one that was installed with Sidegate. A few kinds of machine have no wheel for it."""
    return str(file) if (file := Path(sys.executable).with_name("rg")).exists() else ""


def child_process(state: Path, scope: str, *, sandbox: bool, secrets: Sequence[str] = ()) -> Route:
    """Returns the route to a host that is a child process.

    The operator's variables travel in a frame, since a bare command can read a host's first ones.
    """
    own = {name: os.environ[name] for name in _FOR_PYTHON if name in os.environ}
    return Route(
        [sys.executable, "-I", "-S", "-Xutf8", "-c", _START, str(Path(__file__).resolve().parents[2])],
        minimal_environment(proxies=False) | own,
        Setup(
            state,
            scope,
            sandbox,
            environment=operator_environment(secrets) | {"PATH": os.pathsep.join(os.get_exec_path())},
            proxies=proxy_variables(),
            ripgrep=own_ripgrep(),
        ),
        shares_files=True,
    )
