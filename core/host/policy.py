"""What the gateway decides about a sandbox and a command. All of it is data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

HOME = Path("/sandbox/home")
TMP = Path("/tmp")
UPLOADS = Path("/sandbox/uploads")
"""A conversation's files are mounted here, and its ancestors' at this name with a number."""
EMPTY = "sandbox/empty"
"""This folder under the host's state folder is mounted over what is masked."""
RECORDS = "sandbox/commands"
"""The commands that have a lease are kept here, under the host's state folder."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    memory_mb: int = 8192
    processes: int = 4096
    temp_mb: int = 20_480


@dataclass(frozen=True, slots=True)
class Mount:
    source: str
    """This lies under the host's state folder. If it is missing, it is made as a folder."""
    target: Path
    writable: bool = False


@dataclass(frozen=True, slots=True)
class Author:
    """Whose commits these are. Each has repositories of their own."""

    account: str = ""
    name: str = ""
    operator: bool = True
    """If this is an owner, the operator's name in git is theirs."""
    email: str = ""
    """The person has chosen this, and the name with it."""
    for_owner: bool = False
    """An owner's work runs with a user's reach, but keeps their name and their rules in git."""

    @property
    def signs_as_operator(self) -> bool:
        return self.operator and not self.email


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """What one actor's commands and operations see and may change."""

    workspace: Path
    create: bool = True
    """A missing workspace is made. Otherwise an operation finds that it is missing."""
    owner: bool = False
    """An owner's commands get the machine's toolchains, and the operator's name in git."""
    home: str = ""
    """This folder under the host's state folder holds the `home`, `tmp` and `shm` that last."""
    shown: Sequence[Path] = ()
    """Commands read these, except for what looks secret in a toolchain."""
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    changeable: Sequence[Path] = ()
    """Somebody's commands can change these folders, so no link in them is trusted."""
    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    limits: Limits = Limits()
    author: Author = Author()
    shelves: Sequence[str] = ()
    """These folders under the state folder hold the conversation's uploads, and then its ancestors'."""
    trace: str = ""
    """This folder under the state folder is made, as a lasting sign that the actor has been here."""
    anchored: Sequence[str] = ()
    """The actor can't move or remove these folders, which would take an outside agent's mask off them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Network:
    """Where the proxy lets a command connect."""

    hosts: Sequence[str] = ()
    """Each is a name or an address, with a port or without. These may be private."""
    public: bool = False
    """Any public address is allowed too."""
    fake_ip: bool = False
    """The machine's resolver answers from a range that a tunnel maps back to the name."""
    public_hosts: Sequence[str] = ()
    """These are reached only while they lead to public addresses."""
    approved: bool = False
    """An owner gave this one command `public`, which no later change of its network takes away."""


@dataclass(frozen=True, slots=True)
class Origin:
    """An outside agent's keys are sent here."""

    host: str
    port: int = 443
    secure: bool = True

    @property
    def usual_port(self) -> str:
        return ":443" if self.secure else ":80"


@dataclass(frozen=True, slots=True)
class LoginFile:
    """The agent's copy of the operator's file `desk` is `home / inner`. Only `home` is no link."""

    desk: Path
    home: Path
    inner: Path


@dataclass(frozen=True, slots=True, kw_only=True)
class Keys:
    """What the proxy needs to swap an outside agent's stand-ins. The host adds all from `trusted` on."""

    origins: Sequence[Origin] = ()
    authority: str = ""
    """The agent trusts this certificate, which has signed the next for the origins."""
    certificate: str = field(default="", repr=False)
    trusted: str = ""
    """The operator's further certificates vouch for the real hosts."""
    real: Mapping[str, str] = field(default_factory=dict, repr=False)
    addresses: Sequence[str] = ()
    """The operator wrote a key into each of these. It is a host and a path, up to that key's stand-in."""
    logins: Sequence[LoginFile] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Program:
    """An outside agent. It gets all this on top of what commands get, and its standard streams are piped."""

    args: Sequence[str] = ()
    read: Sequence[Path] = ()
    state: Sequence[Path] = ()
    """It finds a folder of its own at each of these paths, with the same things as in those `lent`."""
    configuration: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    reveal: Sequence[str] = ()
    """It gets these variables as they are. In any other, a token gives way to a stand-in."""
    keys: Keys = Keys()
    lent: Sequence[Path] = ()
    """Of these folders in the operator's home, it gets only `configuration`, `login` and `session`."""
    login: Sequence[str] = ()
    sessions: Sequence[str] = ()
    """These patterns match the files or databases in which it keeps sessions."""
    session: str = ""
    """The session of this id is copied into its home. `*` stands for the workspace's latest."""
    masked: Sequence[str] = ()
    """These folders of the workspace look empty to it."""


@dataclass(frozen=True, slots=True)
class Command:
    text: str
    """This is a line for bash, or the name of the `program`."""
    folder: str = "."
    where: Literal["sandbox", "bare", "outside"] = "sandbox"
    """`bare` is for a machine with no sandbox. `outside` has the operator's variables and keys too."""
    network: Network = Network()
    loopback: str = ""
    """Commands that give the same name reach each other's ports. Without one, it has its own."""
    lease: float = 0
    """It goes on for so many seconds with no gateway. With 0 it leaves no record, and can't be rejoined."""
    program: Program | None = None
