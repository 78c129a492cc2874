"""What is known in advance about well-known model servers and their models."""

from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    url: str
    model: str = ""
    """The one to suggest."""
    keys_at: str = ""
    """Where to get a key. Empty if it needs none."""


DEEPSEEK = Provider(
    "DeepSeek", "https://api.deepseek.com", "deepseek-flash", "https://platform.deepseek.com/api_keys"
)
PROVIDERS = (
    DEEPSEEK,
    Provider("OpenAI", "https://api.openai.com/v1", keys_at="https://platform.openai.com/api-keys"),
    Provider("OpenRouter", "https://openrouter.ai/api/v1", keys_at="https://openrouter.ai/keys"),
    Provider("Ollama", "http://127.0.0.1:11434/v1"),
)

# The start of a model's name, the tokens it takes in, and whether it sees images. The first match counts.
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
    """Whether a key meant for one address may go to the other."""
    return urlsplit(one)[:2] == urlsplit(other)[:2]


def provider_at(url: str) -> Provider | None:
    return next((provider for provider in PROVIDERS if same_server(provider.url, url)), None)


def traits(model: str) -> tuple[int, bool]:
    """A model's window, and whether it sees images."""
    name = model.rpartition("/")[2].lower()
    return next((window, vision) for start, window, vision in _FAMILIES if name.startswith(start))


def cache_write_factor(model: str) -> float:
    """Anthropic bills a token that it writes to its five-minute cache at a quarter more than other input."""
    return 1.25 if "claude" in model.lower() else 1
