"""The operator's own proxy, through which the sandbox's passes what it has allowed. All of this blocks."""

import base64
import socket
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from io import RawIOBase
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

from core.host.addresses import Endpoint, is_loopback

DIAL_SECONDS = 30
_HEAD_BYTES = 2**16
_PORTS = {"http": 80, "socks": 1080, "socks5": 1080, "socks5h": 1080}


def read_head(reader: RawIOBase) -> list[str]:
    """Returns the lines of a request's or response's head. Raises `ValueError` for a malformed one."""
    lines: list[str] = []
    room = _HEAD_BYTES
    while (line := reader.readline(room)) not in (b"\r\n", b"\n"):
        text = line.decode("latin-1").removesuffix("\n").removesuffix("\r")
        if not line.endswith(b"\n") or "\r" in text or (lines and " " in text.partition(":")[0]):
            raise ValueError("the head is malformed")
        lines.append(text)
        room -= len(line)
    return lines


@dataclass(frozen=True, slots=True)
class Upstream:
    url: SplitResult

    @property
    def speaks_http(self) -> bool:
        return self.url.scheme == "http"

    def login(self) -> list[str]:
        """Returns the header that logs in, if one is needed."""
        encoded = base64.b64encode(b":".join(self._credentials())).decode()
        return [f"Proxy-Authorization: Basic {encoded}"] if self.url.username else []

    def open(self, target: Endpoint, *, tunnel: bool) -> socket.socket:
        """Connects to the target through the machine's own proxy.

        That is given the name, since its rules go by names, and it may be alone in resolving them.
        """
        if self.url.scheme not in _PORTS:
            raise ValueError("the machine's own proxy is neither http:// nor socks5://")
        address = self.url.hostname, self.url.port or _PORTS[self.url.scheme]
        with ExitStack() as held:
            connection = held.enter_context(socket.create_connection(address, DIAL_SECONDS))
            if not self.speaks_http:
                self._ask_socks(connection, target)
            elif tunnel:
                head = [f"CONNECT {target} HTTP/1.1", f"Host: {target}", *self.login(), "", ""]
                connection.sendall("\r\n".join(head).encode())
                with connection.makefile("rb", buffering=0) as reader:
                    status = "".join(read_head(reader)[:1]).partition(" ")[2]
                if not status.startswith("2"):
                    raise OSError(f"the machine's own proxy answered {status[:3]}")
            held.pop_all()
        return connection

    def _credentials(self) -> tuple[bytes, bytes]:
        return unquote(self.url.username or "").encode(), unquote(self.url.password or "").encode()

    def _ask_socks(self, connection: socket.socket, target: Endpoint) -> None:
        def receive(size: int) -> bytes:
            if len(data := connection.recv(size, socket.MSG_WAITALL)) < size:
                raise OSError("the machine's own proxy hung up")
            return data

        def exchange(request: bytes, expected: int, size: int = 2) -> bytes:
            connection.sendall(request)
            if (reply := receive(size))[1] != expected:
                raise OSError("the machine's own proxy refused")
            return reply

        def counted(data: bytes) -> bytes:
            return bytes([len(data)]) + data

        method = 2 if self.url.username else 0
        exchange(bytes([5, 1, method]), method)
        if method:
            exchange(b"\1" + b"".join(map(counted, self._credentials())), 0)
        reply = exchange(b"\5\1\0\3" + counted(target.host.encode()) + target.port.to_bytes(2), 0, 5)
        receive({1: 3, 4: 15}.get(reply[3], reply[4]) + 2)  # This is the rest of the address that it bound.


def upstream_for(variables: Mapping[str, str], scheme: str, target: Endpoint) -> Upstream | None:
    def setting(name: str) -> str:
        return variables.get(name) or variables.get(name.upper(), "")

    if not (url := setting(f"{scheme}_proxy") or setting("all_proxy")) or is_loopback(target.host):
        return None
    if any(_covers(entry, target) for entry in setting("no_proxy").lower().replace(",", " ").split()):
        return None
    return Upstream(urlsplit(url if "://" in url else f"http://{url}"))


def _covers(entry: str, target: Endpoint) -> bool:
    with suppress(ValueError):
        return ip_address(target.host) in ip_network(entry, strict=False)
    name = entry.removesuffix(f":{target.port}").lstrip("*.")
    return entry == "*" or f".{target.host}".endswith(f".{name}")
