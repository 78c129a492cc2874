"""Builds a forge from its settings, and finds the one that a remote belongs to."""

from collections.abc import Iterable

import httpx

from core.forges.forge import Forge
from core.forges.gitea import Gitea
from core.forges.github import GitHub
from core.forges.gitlab import GitLab
from core.forges.types import Kind
from core.support.clock import Clock

_KINDS: dict[Kind, type[Forge]] = {"gitea": Gitea, "github": GitHub, "gitlab": GitLab}


def connect(kind: Kind, url: str, token: str, client: httpx.AsyncClient, clock: Clock) -> Forge:
    """Makes a forge's client, and sends nothing yet. The address is the one that people browse."""
    return _KINDS[kind](url, token, client, clock)


def locate(forges: Iterable[Forge], remote: str) -> tuple[Forge, str] | None:
    """Returns the forge and the repository's name. Where two share a host, the longer address wins."""
    for forge in sorted(forges, key=lambda each: -len(each.url)):
        if repo := forge.repository_at(remote):
            return forge, repo
    return None
