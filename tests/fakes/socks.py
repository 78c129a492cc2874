"""A SOCKS4 and SOCKS5 proxy (RFC 1928) that joins every client to one port on loopback."""

import asyncio
import socket
from contextlib import asynccontextmanager, suppress


async def _handshake(reader, writer):
    """Returns the version, and the host that the client asked for."""
    version, second = await reader.readexactly(2)
    if version == 4:
        host = socket.inet_ntoa((await reader.readexactly(6))[2:])
        await reader.readuntil(b"\0")
        writer.write(b"\0\x5a" + bytes(6))
        return version, host
    await reader.readexactly(second)
    writer.write(b"\5\0")
    if (await reader.readexactly(4))[3] == 3:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode()
    else:
        host = socket.inet_ntoa(await reader.readexactly(4))
    await reader.readexactly(2)
    writer.write(b"\5\0\0\1" + bytes(6))
    return version, host


async def _copy(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(65_536):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def socks_proxy(target_port):
    """Yields the proxy's port, and a list of each connection's version and host."""
    asked = []

    async def serve(reader, writer):
        asked.append(await _handshake(reader, writer))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", target_port)
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], asked
