"""Finds the hosts of an outside agent's model, in its variables, its settings and its login."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from core.host.addresses import Endpoint, split_host
from core.host.git_layout import read_small
from core.host.operations import Here, operation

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


def in_variables(variables: dict[str, str]) -> list[str]:
    """Returns the models' hosts that variables imply.

    A key such as `GROQ_API_KEY` names its provider, and a base address names its host.
    """
    hosts = [host for name in variables for host in _PROVIDERS.get(name.lower().removesuffix("_api_key"), ())]
    return [*hosts, *(host for each in variables.items() for host in _addresses("=".join(each)))]


@operation(outside=True)
def in_files(here: Here, settings: list[Path], logins: list[Path]) -> list[str]:
    """Returns the models' hosts that an agent's settings and logins imply.

    The agent can change its login, so that only chooses among the providers that are known here.
    """
    hosts = [host for file in settings for host in _addresses(_text(file))]
    for file in logins:
        with suppress(ValueError, TypeError):
            hosts += [host for name in json.loads(_text(file)) for host in _PROVIDERS.get(name, ())]
    return hosts


def _text(file: Path) -> str:
    return (read_small(file.expanduser().resolve()) or b"").decode(errors="replace")


def _addresses(text: str) -> Iterator[str]:
    for address in _BASE_URL.findall(text):
        with suppress(ValueError):
            parts = urlsplit(address)
            host, port = split_host(parts.netloc.rpartition("@")[2])
            yield str(Endpoint(host, port or (443 if parts.scheme == "https" else 80)))
