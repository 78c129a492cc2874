"""Finds where an outside agent's model is, from its variables, its settings and its login."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from core.host.addresses import looks_private, split_host
from core.host.git_layout import read_small
from core.host.operations import Here, operation
from core.host.policy import Origin

_BASE_URL = re.compile(r"""(?:base_?url|api_base|_endpoint)["']?\s*[:=]\s*["']?(https?://[^\s"',}]+)""", re.I)
_PROVIDERS = {
    "anthropic": ("api.anthropic.com",),
    "cerebras": ("api.cerebras.ai",),
    "deepseek": ("api.deepseek.com",),
    "gemini": ("generativelanguage.googleapis.com",),
    "github-copilot": ("api.githubcopilot.com",),
    "google": ("generativelanguage.googleapis.com",),
    "groq": ("api.groq.com",),
    "mistral": ("api.mistral.ai",),
    "moonshotai": ("api.moonshot.ai",),
    "openai": ("api.openai.com", "auth.openai.com", "chatgpt.com"),
    "opencode": ("opencode.ai",),
    "openrouter": ("openrouter.ai",),
    "xai": ("api.x.ai",),
    "zai": ("api.z.ai",),
}


def of_hosts(hosts: Iterable[str]) -> Iterator[Origin]:
    """Yields the origins of listed hosts. A key goes unencrypted only to a private one."""
    for host, port in map(split_host, hosts):
        yield Origin(host, port or 443)
        if looks_private(host):
            yield Origin(host, port or 80, secure=False)


def in_variables(variables: dict[str, str]) -> list[Origin]:
    """Returns the models' origins that variables imply.

    A key such as `GROQ_API_KEY` names its provider, and a base address names its host.
    """
    bases = (origin for each in variables.items() for origin in _bases("=".join(each)))
    return [*_of_providers(name.lower().removesuffix("_api_key") for name in variables), *bases]


@operation(outside=True)
def in_files(here: Here, settings: list[Path], logins: list[Path]) -> list[Origin]:
    """Returns the models' origins that an agent's settings and logins imply."""
    origins = [origin for file in settings for origin in _bases(_text(file))]
    for file in logins:
        with suppress(ValueError, TypeError):
            origins += _of_providers(json.loads(_text(file)))
    return origins


def _of_providers(names: Iterable[str]) -> list[Origin]:
    return [Origin(host) for name in names for host in _PROVIDERS.get(name, ())]


def _text(file: Path) -> str:
    return (read_small(file.expanduser().resolve()) or b"").decode(errors="replace")


def _bases(text: str) -> Iterator[Origin]:
    for address in _BASE_URL.findall(text):
        with suppress(ValueError):
            parts = urlsplit(address)
            host, port = split_host(parts.netloc.rpartition("@")[2])
            yield Origin(host, port or (443 if parts.scheme == "https" else 80), parts.scheme == "https")
