"""What is known in advance about well-known model servers and their models."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from core.model import generations


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    url: str
    model: str = ""
    """Setup suggests this model."""
    keys_at: str = ""
    """People get a key on this page. It is empty for a server that may run without one."""


DEEPSEEK = Provider(
    "DeepSeek", "https://api.deepseek.com", "deepseek-flash", "https://platform.deepseek.com/api_keys"
)
PROVIDERS = (
    DEEPSEEK,
    Provider("OpenAI", "https://api.openai.com/v1", "gpt-6-luna", "https://platform.openai.com/api-keys"),
    Provider(
        "Anthropic",
        "https://api.anthropic.com/v1",
        "claude-sonnet-5-5",
        "https://platform.claude.com/settings/keys",
    ),
    Provider(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-3.8-flash",
        "https://aistudio.google.com/apikey",
    ),
    Provider("OpenRouter", "https://openrouter.ai/api/v1", "openai/gpt-6-luna", "https://openrouter.ai/keys"),
    Provider("Ollama", "http://127.0.0.1:11434/v1"),
    Provider("llama.cpp", "http://127.0.0.1:8080/v1"),
)

# Each row has the start of a model's name, its window, and whether it sees images. The first match counts.
_FAMILIES = (
    ("deepseek-flash", 1_000_000, True),
    ("deepseek-v4-flash", 1_000_000, True),
    ("deepseek-v4-pro", 1_000_000, False),
    ("gpt-4o", 128_000, True),
    ("gpt-4.1", 1_000_000, True),
    ("gpt-5", 272_000, True),
    ("gpt-6", 272_000, True),
    ("claude-", 200_000, True),
    ("gemini-", 1_000_000, True),
    ("", 128_000, False),
)


def same_server(one: str, other: str) -> bool:
    """Tell whether a key meant for one address may go to the other."""
    return urlsplit(one)[:2] == urlsplit(other)[:2]


def provider_at(url: str) -> Provider | None:
    return next((provider for provider in PROVIDERS if same_server(provider.url, url)), None)


def traits(model: str) -> tuple[int, bool]:
    """Return a model's window, and whether it sees images."""
    if generations.claude(model) >= (4, 6):
        return 1_000_000, True
    name = model.rpartition("/")[2].lower()
    return next((window, vision) for start, window, vision in _FAMILIES if name.startswith(start))


def cache_write_factor(model: str, options: Mapping[str, object]) -> float:
    """Return what a token that is written to the cache costs, as a multiple of other input."""
    if "claude" not in model.lower():
        return 1.25 if generations.gpt(model) >= (5, 6) else 1
    control = options.get("cache_control")
    return 2 if isinstance(control, Mapping) and control.get("ttl") == "1h" else 1.25
