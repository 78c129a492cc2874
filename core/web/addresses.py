"""Which addresses the model may reach."""

import asyncio
import socket
from collections.abc import Collection
from ipaddress import IPv4Address, ip_address, ip_network

import httpx

from core.support.errors import ToolError

_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` lets through in some Python versions, and Azure's host agent.
_SPECIAL = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20"))
)
# Clash, sing-box and Surge answer every look-up from these ranges, and connect by name themselves.
_FAKE_IP = tuple(map(ip_network, ("198.18.0.0/15", "2001:2::/48")))
_LOCAL_DOMAINS = ("localhost", "local", "localdomain", "internal", "lan", "home", "arpa")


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


async def resolve(url: httpx.URL, allowed_hosts: Collection[str], *, fake_ip: bool = False) -> list[str]:
    """The addresses to connect to. Connecting by name would ask DNS again, and might get another answer."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise ToolError(f"The host {url.host} was not found. Check the URL.") from None
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if _listed(url, allowed_hosts) or all(map(is_public, addresses)):
        return addresses
    fake = [each for each in addresses if any(ip_address(each) in network for network in _FAKE_IP)]
    if not (fake and _is_public_name(url)):
        raise ToolError(
            f"{url.host} is not a public address, so it can't be fetched. "
            "The owner can add it to fetch_hosts in the settings."
        )
    if not fake_ip:
        raise ToolError(
            f"{url.host} resolves to {fake[0]}, which is not a public address: this machine seems to be "
            "behind a fake-IP proxy. If it is, the owner can set fetch_fake_ip = true in the settings."
        )
    return fake  # Such a proxy may add a private IPv6 address, which is never tried.


def _is_public_name(url: httpx.URL) -> bool:
    """An address in any spelling is no name, and the proxy would take a local name to a local machine."""
    *labels, last = url.raw_host.decode().lower().rstrip(".").split(".")
    return bool(labels) and last[:1].isalpha() and ":" not in url.host and last not in _LOCAL_DOMAINS


def _listed(url: httpx.URL, hosts: Collection[str]) -> bool:
    """An entry is a host, or a host and a port."""
    port = url.port or (443 if url.scheme == "https" else 80)
    host = url.host.rstrip(".")
    bracketed = f"[{host}]" if ":" in host else host
    entries = {each.strip().lower().rpartition("://")[2].rstrip("/.") for each in hosts}
    return not entries.isdisjoint((host, bracketed, f"{bracketed}:{port}"))
