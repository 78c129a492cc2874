"""Connects a command to the running gateway."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from adapters.desk import address, wire
from gateway import __version__
from gateway.cli.errors import CommandError
from gateway.cli.home import program

_GREETING_SECONDS = 30


@dataclass(frozen=True)
class Joined:
    link: wire.Link
    welcome: wire.Result
    reading: asyncio.Task[None]
    """This ends with the connection."""


@asynccontextmanager
async def joined(
    data_dir: Path, account: str, answer: Callable[[wire.Call], Awaitable[wire.Result]]
) -> AsyncIterator[Joined]:
    """Connects to the running gateway and greets it. Raises `ConnectionError` if none is there."""
    try:
        with address.short(address.socket_in(data_dir)) as path:
            link = wire.Link(*await asyncio.open_unix_connection(path, limit=address.LINE_BYTES))
    except FileNotFoundError:
        raise ConnectionRefusedError from None
    except PermissionError:
        raise CommandError(f"Only the user who runs the gateway in {data_dir} can join it.") from None
    reading = asyncio.create_task(link.run(answer))
    try:
        try:
            hello = wire.Hello(version=__version__, account=account)
            welcome = await asyncio.wait_for(link.call(hello), _GREETING_SECONDS)
        except TimeoutError:
            raise CommandError(f"The gateway did not answer in {_GREETING_SECONDS} s. See its log.") from None
        yield Joined(link, welcome, reading)
    finally:
        link.close()
        await reading


def no_gateway(data_dir: Path) -> CommandError:
    return CommandError(
        f"No gateway is running in {data_dir}.\n"
        f"Start it with `{program()}`, or set SIDEGATE_DATA_DIR to the data folder of the one that runs."
    )
