"""A machine that `ssh` reaches."""

import os
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.host.messages import Setup
from core.workspace.arrival import loading_command
from core.workspace.routes import Far, Route

# These overrule the operator's configuration. Nothing may prompt, and nothing of this machine's is forwarded.
_FIXED = (
    *("BatchMode=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=20", "RequestTTY=no"),
    *("ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "Tunnel=no", "RemoteCommand=none"),
    "ControlPath=none",  # A shared connection could be the very one that has died.
)
# `SendEnv` can pass on any variable that `ssh` has, so it has only what it needs to log in.
_VARIABLES = ("PATH", "HOME", "SSH_AUTH_SOCK", "KRB5CCNAME")


@dataclass(frozen=True, slots=True, kw_only=True)
class SshOptions:
    host: str
    """This is a name from the operator's configuration, `user@name`, or `ssh://user@name:port`."""
    config: Path | None = None
    """This is read in place of `~/.ssh/config`."""
    python: str = "python3"
    state: str = "~/.local/state/sidegate-host"
    sandbox: bool = True

    def __post_init__(self) -> None:
        if self.host.split() != [self.host] or self.host.startswith("-") or not self.host.isprintable():
            raise ValueError(f"{self.host!r} is no host. Put options for ssh in its configuration file.")
        if not self.state.startswith(("/", "~")):
            raise ValueError(f"The state folder {self.state!r} must start with / or ~.")


def over_ssh(options: SshOptions, scope: str) -> Route:
    ssh = ["ssh", *(["-F", str(options.config)] if options.config else [])]
    fixed = [word for option in _FIXED for word in ("-o", option)]
    return Route(
        [*ssh, *fixed, "--", options.host, f"exec {shlex.join(loading_command(options.python))}"],
        {name: os.environ[name] for name in _VARIABLES if name in os.environ},
        Setup(Path(options.state), scope, options.sandbox),
        far=Far(advice=partial(_advice, options, shlex.join([*ssh, options.host]))),
    )


def _advice(options: SshOptions, by_hand: str, complaints: str) -> str | None:
    host = options.host
    if "REMOTE HOST IDENTIFICATION HAS CHANGED" in complaints:
        return (
            f"The host key of {host} has changed, so Sidegate did not connect. Find out why. "
            f"If the change is right, `{by_hand}` shows how to remove the old key."
        )
    if "Host key verification failed" in complaints:
        return (
            f"The host key of {host} is unknown, so Sidegate did not connect. As the user who runs "
            f"Sidegate, run `{by_hand}` once, and accept the key if its fingerprint is that machine's."
        )
    if "Permission denied (" in complaints:
        return f"{host} refused the login. Set up a key with which `{by_hand}` asks for nothing."
    if any(options.python in line and "not found" in line for line in complaints.splitlines()):
        return f"{host} has no {options.python}. Install Python 3.11 or later there, or name it in `python`."
    return None
