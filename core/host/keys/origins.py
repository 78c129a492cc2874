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

_BASE_URL = re.compile(
    r"""(?:base[_-]?url|api[_-]base|_endpoint)["']?\s*[:=\s]\s*["']?(https?://[^\s"',}]+)""", re.IGNORECASE
)
_NAMED_PROVIDER = re.compile(r"""\b(\w+)_API_KEY["']?\s*[:=]|"([\w-]+)"\s*:\s*\{""")
_COMMENT = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)
_PROVIDERS = {
    "anthropic": ("api.anthropic.com",),
    "cerebras": ("api.cerebras.ai",),
    "deepseek": ("api.deepseek.com",),
    "gemini": ("generativelanguage.googleapis.com",),
    "github-copilot": ("api.githubcopilot.com",),
    "google": ("generativelanguage.googleapis.com",),
    "google-generative-ai": ("generativelanguage.googleapis.com",),
    "groq": ("api.groq.com",),
    "mistral": ("api.mistral.ai",),
    "moonshot": ("api.moonshot.ai",),
    "moonshotai": ("api.moonshot.ai",),
    "openai": ("api.openai.com", "auth.openai.com", "chatgpt.com"),
    "opencode": ("opencode.ai",),
    "openrouter": ("openrouter.ai",),
    "xai": ("api.x.ai",),
    "zai": ("api.z.ai",),
    "zai-coding-plan": ("api.z.ai",),
}


def of_hosts(hosts: Iterable[str]) -> Iterator[Origin]:
    """Yields the origins of listed hosts. A key goes unencrypted only to a private one."""
    for host, port in map(split_host, hosts):
        yield Origin(host, port or 443)
        if looks_private(host):
            yield Origin(host, port or 80, secure=False)


def in_text(text: str) -> list[Origin]:
    """Returns the models' origins that settings, variables or arguments imply.

    A base address names its host. A key such as `GROQ_API_KEY` names its provider, and so does a section.
    """
    text = _COMMENT.sub("", text)
    names = ("".join(each).lower().replace("_", "-") for each in _NAMED_PROVIDER.findall(text))
    return [*_of_providers(names), *_bases(text)]


@operation(outside=True)
def in_files(here: Here, settings: list[Path], logins: list[Path]) -> list[Origin]:
    """Returns the models' origins that an agent's settings and logins imply. Prose holds only examples."""
    origins = [origin for file in settings if file.suffix != ".md" for origin in in_text(_text(file))]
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
