"""Which addresses the model may reach."""

import asyncio
import socket
from collections.abc import Collection

import httpx

from core.host.addresses import is_fake, is_public, is_public_name
from core.support.errors import ToolError


async def resolve(url: httpx.URL, allowed_hosts: Collection[str], *, fake_ip: bool = False) -> list[str]:
    """Returns the addresses to connect to, and refuses private ones that are not allowed.

    Connecting by name would ask DNS again, and might get another answer.
    """
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise ToolError(f"The host {url.host} was not found. Check the URL.") from None
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if _listed(url, allowed_hosts) or all(map(is_public, addresses)):
        return addresses
    fake = [each for each in addresses if is_fake(each)]
    if not (fake and is_public_name(url.raw_host.decode().lower().rstrip("."))):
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


def _listed(url: httpx.URL, hosts: Collection[str]) -> bool:
    """Whether the address is among the entries, each of which is a host, or a host and a port."""
    port = url.port or (443 if url.scheme == "https" else 80)
    host = url.host.rstrip(".")
    bracketed = f"[{host}]" if ":" in host else host
    entries = {each.strip().lower().rpartition("://")[2].rstrip("/.") for each in hosts}
    return not entries.isdisjoint((host, bracketed, f"{bracketed}:{port}"))
