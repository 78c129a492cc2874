"""A worker's own side. It imports little, so that a worker starts quickly."""

import os
import pickle
from typing import Literal

from core.host import lifeline
from core.host.codec import pack
from core.support.errors import ToolError

Outcome = Literal["returned", "refused", "out of memory", "failed"]

LENGTH_BYTES = 8


def serve(channel: int, held: int, memory: int) -> None:
    """Answer one request after another, until the gateway closes the channel."""
    if os.getpgrp() != os.getpid():  # In a sandbox, it has yet to lead a group for the lifeline to end.
        os.setpgid(0, 0)
    lifeline.end_with(held)
    lifeline.hold_back(memory)
    with open(channel, "rb") as requests, open(channel, "wb", closefd=False) as replies:
        while requests.peek(1):
            reply = _answer(requests.read(int.from_bytes(requests.read(LENGTH_BYTES))))
            replies.write(len(reply).to_bytes(LENGTH_BYTES))
            replies.write(reply)
            replies.flush()


def _answer(request: bytes) -> bytes:
    """Runs one request, and packs its outcome.

    The gateway is trusted, but a worker parses anyone's files. So only the request is a pickle.
    """
    try:
        function, arguments = pickle.loads(request)
        return pack(("returned", function(*arguments)))
    except ToolError as error:
        return pack(("refused", str(error)))
    except MemoryError:
        return pack(("out of memory", None))
    except Exception:
        import traceback

        return pack(("failed", traceback.format_exc()))
