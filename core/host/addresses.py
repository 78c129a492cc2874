"""Which addresses are public, and which a command may reach."""

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, ip_address, ip_network
from typing import NamedTuple

from core.host.policy import Network

PRIVATE = "it is a local or private address, and not among the workspace's hosts"

_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` lets through in some Python versions, and Azure's host agent.
_SPECIAL = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20"))
)
# Clash, sing-box and Surge answer every look-up from these ranges, and connect by name themselves.
_FAKE_IP = tuple(map(ip_network, ("198.18.0.0/15", "2001:2::/48")))
_LOCAL_DOMAINS = ("localhost", "local", "localdomain", "internal", "lan", "home", "arpa")
_HOST = re.compile(r"(?:\[([0-9a-f:.]{2,45})\]|(\w[\w.-]{0,252}))(?::([0-9]{1,5}))?", re.ASCII)


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def split_host(text: str) -> Endpoint:
    """Reads `host` or `host:port`, where no port gives 0. Raises `ValueError` for anything else."""
    if not (found := _HOST.fullmatch(text.lower())) or not 0 < int(found[3] or 1) < 2**16:
        raise ValueError(
            "Should be a host's name or address, with a port or without, such as pkg.example:8443"
        )
    return Endpoint(str(ip_address(found[1])) if found[1] else found[2].rstrip("."), int(found[3] or 0))


def is_public(text: str) -> bool:
    address = ip_address(text)
    if address.version == 6:
        # These forms lead to an IPv4 address, so that is the one to judge.
        if inner := address.ipv4_mapped or address.sixtofour:
            address = inner
        elif address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address not in _UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _SPECIAL)


def is_fake(address: str) -> bool:
    return any(ip_address(address) in network for network in _FAKE_IP)


def is_public_name(host: str) -> bool:
    """Whether a host's name alone looks public, for when only a proxy or a tunnel can resolve it."""
    first, _, top = host.rpartition(".")
    return bool(first) and top[:1].isalpha() and top not in _LOCAL_DOMAINS and ":" not in host


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def looks_private(host: str) -> bool:
    """Whether a host's name or address looks private.

    This needs no look-up, and so can't tell where a public name leads.
    """
    with suppress(ValueError):
        return not is_public(host)
    return not is_public_name(host)


def may_look_up(network: Network, target: Endpoint) -> bool:
    """Whether the target's name may be resolved.

    One that can't be allowed is not, since the look-up itself could carry data out.
    """
    return network.public or _is_among((*network.hosts, *network.public_hosts), target)


def _is_among(hosts: Sequence[str], target: Endpoint) -> bool:
    return any(each in (target, (target.host, 0)) for each in map(split_host, hosts))


def refusal(network: Network, target: Endpoint, addresses: Sequence[str]) -> str:
    """Says why the target, which resolves to these addresses or to none, is not allowed."""
    if _is_among(network.hosts, target):
        return ""
    if not may_look_up(network, target):
        return PRIVATE if looks_private(target.host) else "it is not among the workspace's hosts"
    by_name = not addresses or (network.fake_ip and all(map(is_fake, addresses)))
    if is_public_name(target.host) if by_name else all(map(is_public, addresses)):
        return ""
    return PRIVATE
