"""Reads a repository's name from a remote's address, and a number from a pull request's."""

import re
from urllib.parse import unquote, urlsplit

_SCP = re.compile(r"(?:[^@/:]+@)?(\[[0-9a-fA-F:]+\]|[^@/:]+):(?!//)(.+)")
_NAME = re.compile(r"(?!\.\.?$)[\w.+-]+", re.ASCII)
_PORTS = {"http": 80, "https": 443}
_SSH = ("ssh", "git+ssh", "ssh+git", "git")
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


def is_name(name: str, nested: bool) -> bool:
    """Whether this can be a repository's name. Only GitLab nests its groups."""
    parts = name.split("/")
    fits = len(parts) >= 2 if nested else len(parts) == 2
    return fits and "-" not in parts and all(map(_NAME.fullmatch, parts))


def path_on(forge_url: str, address: str) -> str | None:
    """Returns the address's path below the forge's own, or None if it leads elsewhere."""
    address = address.strip()
    if scp := _SCP.fullmatch(address):
        address = f"ssh://{scp[1]}/{scp[2]}"
    try:
        forge, other = urlsplit(forge_url), urlsplit(address)
        ports = [None if each.port == _PORTS.get(each.scheme) else each.port for each in (forge, other)]
    except ValueError:
        return None
    path, prefix, host = unquote(other.path).strip("/"), forge.path.strip("/"), other.hostname or ""
    if other.scheme in _SSH:  # SSH has a port of its own, and knows nothing of the site's sub-path.
        return path if _SSH_HOSTS.get(host, host) == forge.hostname else None
    if other.scheme not in _PORTS or host != forge.hostname or ports[0] != ports[1]:
        return None
    if not prefix:
        return path
    return path.removeprefix(f"{prefix}/") if path.startswith(f"{prefix}/") else None
