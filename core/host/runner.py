"""The process that carries operations out. It has a sandbox to itself, so no command can see it."""

import gc
import os
import socket
from collections.abc import Sequence
from contextlib import suppress

from core.host import lifeline, operations
from core.host.codec import checked, pack, unpack
from core.host.frames import Link
from core.host.operations import Here
from core.host.replies import Failed, Message, Returned

_MEMORY = 2**31


def serve(channel: int, held: int) -> None:
    with suppress(PermissionError):  # It leads a session already.
        os.setpgid(0, 0)
    (link := Link(socket.socket(fileno=channel))).send(pack(None))  # Its sandbox is up.
    _serve(link, held)


def serve_forked(descriptors: Sequence[int]) -> None:
    """Serves as a runner with no sandbox, which is a fork.

    It says its process id, and is then sent its variables.
    """
    channel, held, errors = descriptors
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    os.dup2(errors, 2)
    os.close(errors)
    (link := Link(socket.socket(fileno=channel))).send(pack(os.getpid()))
    if variables := link.receive():
        os.environ.clear()
        os.environ.update(checked(dict[str, str], unpack(variables)))
        _serve(link, held)


def _serve(link: Link, held: int) -> None:
    lifeline.end_with(held)
    lifeline.hold_back(_MEMORY)
    while request := link.receive():
        link.send(_answer(request))


def _answer(request: bytes) -> bytes:
    reply: Message
    try:
        name, here, arguments = unpack(request)
        operation = operations.find(name)
        if not gc.isenabled():  # It was off for the imports, which leave no garbage.
            gc.freeze()
            gc.enable()
        typed = {key: checked(operation.hints[key], value) for key, value in arguments.items()}
        reply = Returned(operation.function(checked(Here, here), **typed))
    except Exception as error:
        reply = Failed.of(error)
    if len(encoded := reply.encode()) > (operation.largest if isinstance(reply, Returned) else 2**20):
        return Failed("The result is too large. Ask for less at once.").encode()
    return encoded
