"""What the gateway, a host and a keeper say to each other. The first message on a channel is a request.

A keeper outlives upgrades. So a name or field that it uses never changes, and a new field has a default.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core.host.codec import Malformed, checked, unpack
from core.host.policy import Command, Network, Policy
from core.host.replies import KINDS
from core.host.replies import Failed as Failed
from core.host.replies import Message as Message
from core.host.replies import Returned as Returned

Stamp = tuple[int, int, int, int] | None
"""A file's time of change, time of writing, size and inode, or None if there is no such file."""

STDIO = 0
"""A program's standard input and output are the stream of this number."""
WINDOW = 4
"""A stream's sender waits for `Taken` after so many `Data`."""


def decode(data: bytes, most_json: int | None = None) -> Message:
    """Decodes a message, or raises `Malformed`.

    A kind that only a later version knows is a bare `Message`.
    """
    name, fields = checked(tuple[str, Any], unpack(data, most_json))
    message: Message = checked(KINDS[name], fields) if name in KINDS else Message()
    return message


@dataclass
class Setup(Message):
    """This opens a connection. The answer is `Ready`."""

    state: Path
    scope: str
    """Gateways that share a state folder keep their commands apart by this."""
    sandbox: bool
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    """These variables are added to the host's own."""
    proxies: Mapping[str, str] = field(default_factory=dict, repr=False)
    """So are these, for the proxy alone, since they may hold a password."""
    ripgrep: str = ""


@dataclass
class Ready(Message):
    problem: str | None
    """This says why no sandbox works."""


@dataclass
class Call(Message):
    policy: Policy
    operation: str
    arguments: Mapping[str, Any]


@dataclass
class Watch(Message):
    """The host answers with `Stamps`, and again at each change."""

    paths: Sequence[str]


@dataclass
class Stamps(Message):
    stamps: Mapping[str, Stamp]


@dataclass
class ListCommands(Message):
    """The answer holds the keys of those that have a record."""


@dataclass
class Release(Message):
    """Ends a command, and erases its record."""

    key: str


@dataclass
class Start(Message):
    policy: Policy
    key: str
    command: Command


@dataclass
class Attach(Message):
    key: str


@dataclass
class Follow(Message):
    """Asks a keeper for all that has happened, and for all that will."""


@dataclass
class Lend(Message):
    """Asks a keeper for the descriptors of its loopback."""


@dataclass
class Started(Message):
    pass


@dataclass
class Unknown(Message):
    """No command of that key has a record."""


@dataclass
class Printed(Message):
    position: int
    text: str


@dataclass
class Refused(Message):
    host: str
    private: bool = False


@dataclass
class Ended(Message):
    code: int | None
    """This is None if the keeper itself was ended, as by a reboot."""
    carried: bool = False
    """The host has seen that the command left nothing in git to carry over or to tell."""


@dataclass
class Kill(Message):
    pass


@dataclass
class Allow(Message):
    network: Network


@dataclass
class Listen(Message):
    """Asks for a port on the command's loopback, each connection to which is `Opened` as a stream."""


@dataclass
class Listening(Message):
    port: int


@dataclass
class Opened(Message):
    """The keeper numbers its streams upwards from 1, and the gateway downwards from -1."""

    stream: int
    port: int


@dataclass
class Data(Message):
    stream: int
    data: bytes
    """No bytes mean the end of this direction."""


@dataclass
class Taken(Message):
    stream: int


def expect(message: Message) -> Any:
    """Returns what a request returned, or raises what it raised."""
    if isinstance(message, Failed):
        raise message.exception()
    if not isinstance(message, Returned):
        raise Malformed("the answer is of the wrong kind")
    return message.value
