"""A command's only way out: an HTTP proxy that resolves a name once, checks it, and dials what it checked."""

import base64
import hmac
import re
import select
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from core.host.addresses import Endpoint, is_loopback, may_look_up, refusal, split_host
from core.host.commands.streams import accept_all, in_thread, shut
from core.host.commands.upstream import DIAL_SECONDS, Upstream, read_head, upstream_for
from core.host.keys.swapping import Swapper
from core.host.policy import Network, Origin

if TYPE_CHECKING:
    from core.host.keys.relay import Relay

_REQUEST = re.compile(r"(?:CONNECT (\S+)|([A-Z]+) http://([^/?#\s]+)(\S*)) (HTTP/1\.[01])")
_FOR_THE_PROXY = ("proxy-authorization", "proxy-connection", "connection", "keep-alive", "host")
_CHUNK = 2**16
_TLS, _HTTP = b"\x16", re.compile(rb"[A-Z]{3,9} /")


class _Declined(Exception):
    """Its arguments are the status, and a line on the cause."""


class Proxy:
    def __init__(
        self,
        upstreams: Mapping[str, str],
        new_socket: Callable[[], socket.socket],
        on_refused: Callable[[str, str], None],
        swapper: Swapper | None = None,
    ) -> None:
        """Prepares a proxy that allows nothing yet.

        `new_socket` makes a socket on the command's loopback. `on_refused` gets the host and the reason.
        An outside agent has a `swapper`, for its keys.
        """
        self._upstreams, self._new_socket, self._on_refused = upstreams, new_socket, on_refused
        self._swapper, self._network = swapper, Network()
        self._open: dict[socket.socket, tuple[Endpoint, Sequence[str]]] = {}
        self._forwarded: dict[int, socket.socket] = {}

    def allow(self, network: Network) -> None:
        """Sets the policy, and cuts the connections that it no longer allows."""
        if network.approved or self._network.approved:
            network = replace(network, public=True, approved=True)
        self._network = network
        for connection, (target, addresses) in list(self._open.items()):
            if refusal(network, target, addresses):
                shut(connection)
        # Clients ask no proxy for loopback, so a listed port of the machine's appears on the command's own.
        local = {port: host for host, port in map(split_host, network.hosts) if port and is_loopback(host)}
        for port in self._forwarded.keys() - local.keys():
            shut(self._forwarded.pop(port))
        for port in local.keys() - self._forwarded.keys():
            with suppress(OSError):  # A job of the conversation has that port.
                listener = self._new_socket()
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                listener.bind(("127.0.0.1", port))
                listener.listen(128)
                self._forwarded[port] = listener
                in_thread(accept_all, listener, partial(self._forward, Endpoint(local[port], port)))

    def serve(self, listener: socket.socket, password: str) -> None:
        login = base64.b64encode(f"sidegate:{password}".encode())
        accept_all(listener, partial(self._answer, login))

    def _forward(self, target: Endpoint, client: socket.socket) -> None:
        with suppress(OSError, _Declined), ExitStack() as held:
            self._join(target, held.enter_context(client), self._dial(target, None, held))

    def _answer(self, login: bytes, client: socket.socket) -> None:
        with suppress(OSError), ExitStack() as held:
            try:
                self._carry(login, held.enter_context(client), held)
            except _Declined as declined:
                status, cause = declined.args
                challenge = 'Proxy-Authenticate: Basic realm="sidegate"\r\n' if "407" in status else ""
                head = f"HTTP/1.1 {status}\r\n{challenge}Connection: close\r\n"
                client.sendall(f"{head}Content-Length: {len(cause.encode()) + 1}\r\n\r\n{cause}\n".encode())

    def _carry(self, login: bytes, client: socket.socket, held: ExitStack) -> None:
        client.settimeout(DIAL_SECONDS)
        try:
            with client.makefile("rb", buffering=0) as reader:
                first, *lines = read_head(reader)
            if not (request := _REQUEST.fullmatch(first)):
                raise ValueError
            tunnel, method, authority, path, version = request.groups()
            host, port = split_host(tunnel or authority)
        except ValueError:
            raise _Declined("400 Bad Request", "This proxy takes CONNECT, and http:// addresses.") from None
        client.settimeout(None)
        fields = [(name.lower(), value.strip()) for name, _, value in (each.partition(":") for each in lines)]
        headers = dict(fields)
        if not hmac.compare_digest(headers.get("proxy-authorization", "").rpartition(" ")[2].encode(), login):
            raise _Declined("407 Proxy Authentication Required", "Use all of the address in $HTTPS_PROXY.")
        target = Endpoint(host, port or (443 if tunnel else 80))
        upstream = upstream_for(self._upstreams, "https" if tunnel else "http", target)
        keyed = None if tunnel else next((each for each in self._origins(target) if not each.secure), None)
        relayed = upstream if upstream and upstream.speaks_http and not (tunnel or keyed) else None
        # An upstream proxy would take whatever follows the body for a further request, to any host.
        lengths = [value for name, value in fields if name == "content-length"] or ["0"]
        if relayed and ("transfer-encoding" in headers or not re.fullmatch("[0-9]{1,15}", ",".join(lengths))):
            raise _Declined("411 Length Required", "Give the body's length, or use https.")
        server = self._dial(target, upstream, held, tunnel=not relayed)
        if tunnel:
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return self._join(target, client, server)
        path = path if path.startswith("/") else f"/{path}"
        kept = [each for each in lines if each.partition(":")[0].lower() not in _FOR_THE_PROXY]
        head = [f"{method} {f'http://{authority}' if relayed else ''}{path} {version}"]
        head += [f"Host: {authority}", *kept, *(relayed.login() if relayed else ()), "Connection: close"]
        begun = "\r\n".join([*head, "", ""]).encode("latin-1")
        if keyed:
            return self._relay.carry(keyed, client, server, begun)
        server.sendall(begun)
        return _splice(client, server, int(lengths[0]) if relayed else None)

    def _join(self, target: Endpoint, client: socket.socket, server: socket.socket) -> None:
        """Joins two connections, through the relay if an agent begins a request to one of its own hosts."""
        if (origins := self._origins(target)) and _speaks_first(client, server):
            start = client.recv(16, socket.MSG_PEEK)
            for each in origins:
                if start.startswith(_TLS) if each.secure else _HTTP.match(start):
                    return self._relay.carry(each, client, server, b"")
        return _splice(client, server, None)

    def _origins(self, target: Endpoint) -> list[Origin]:
        return self._swapper.origins_at(target) if self._swapper else []

    @cached_property
    def _relay(self) -> "Relay":
        from core.host.keys.relay import Relay

        assert self._swapper
        return Relay(self._swapper)

    def _dial(
        self, target: Endpoint, upstream: Upstream | None, held: ExitStack, *, tunnel: bool = True
    ) -> socket.socket:
        addresses: list[str] = []
        if may_look_up(self._network, target):
            with suppress(OSError, UnicodeError):
                found = socket.getaddrinfo(*target, type=socket.SOCK_STREAM)
                addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        if reason := refusal(self._network, target, addresses):
            self._on_refused(str(target), reason)
            raise _Declined("403 Forbidden", f"The sandbox refused {target}: {reason}.")
        try:
            server = upstream.open(target, tunnel=tunnel) if upstream else _connect(addresses, target.port)
        except (OSError, ValueError) as error:
            raise _Declined("502 Bad Gateway", f"{target} can't be reached: {error}") from None
        held.enter_context(server).settimeout(None)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._open[server] = target, addresses
        held.callback(self._open.pop, server)
        if refusal(self._network, target, addresses):  # The policy has changed during the dialling.
            shut(server)
        return server


def _speaks_first(client: socket.socket, server: socket.socket) -> bool:
    both = select.poll()  # `select` fails for a descriptor above 1023.
    for each in (client, server):
        both.register(each, select.POLLIN)
    return client.fileno() in dict(both.poll())


def _connect(addresses: Sequence[str], port: int) -> socket.socket:
    if not addresses:
        raise OSError("its name was not found")
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), DIAL_SECONDS / 6)
    return socket.create_connection((addresses[-1], port), DIAL_SECONDS)


def _splice(client: socket.socket, server: socket.socket, most: int | None) -> None:
    """Copies both ways until the server ends. With `most`, only so many of the client's bytes pass."""

    def send_up(left: int) -> None:
        with suppress(OSError):
            while left and (data := client.recv(min(left, _CHUNK))):
                server.sendall(data)
                left -= len(data)
        if left:
            shut(server, socket.SHUT_WR)

    sender = in_thread(send_up, 2**62 if most is None else most)
    with suppress(OSError):
        while data := server.recv(_CHUNK):
            client.sendall(data)
    shut(client)
    shut(server)
    sender.join()
