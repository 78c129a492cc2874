"""What a server's address tells: whose it is, its protocol, its routes and how it takes a key."""

import re
from functools import lru_cache
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

import httpx

from core.model import generations
from core.model.faults import Failure
from core.model.types import Api, Model
from core.support import http as web

Vendor = Literal["openai", "azure", "anthropic", "google", "deepseek", "groq", "mistral"]

CHAT_ONLY_OPTIONS = frozenset(
    {
        "stop",
        "seed",
        "frequency_penalty",
        "presence_penalty",
        "logit_bias",
        "prediction",
        "web_search_options",
    }
)
"""These change what a model writes, and the Responses protocol has nothing like them."""

_DOMAINS: dict[str, Vendor] = {
    "api.openai.com": "openai",
    "openai.azure.com": "azure",
    "openai.azure.us": "azure",
    "cognitiveservices.azure.com": "azure",
    "services.ai.azure.com": "azure",
    "api.anthropic.com": "anthropic",
    "googleapis.com": "google",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "mistral.ai": "mistral",
}
_LOCAL_DOMAINS = (".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net")
_ROUTES: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
_ROUTE = re.compile(f"(?:{'|'.join(_ROUTES.values())})$")


def api_of(model: Model) -> Api:
    """Returns the protocol that the operator chose, or else the one that the address calls for."""
    if model.api:
        return model.api
    owner, path = vendor(model.url), _split(model.url)[1]
    if owner == "anthropic" or path.endswith("/messages") or (owner and path.startswith("/anthropic")):
        return "messages"
    if owner == "openai" or (owner == "azure" and not path.startswith("/models")):
        return "chat" if any(model.options.get(name) for name in CHAT_ONLY_OPTIONS) else "responses"
    return "responses" if path.endswith("/responses") else "chat"


@lru_cache(maxsize=64)
def vendor(url: str) -> Vendor | None:
    host = f".{_split(url)[0]}"
    return next((owner for domain, owner in _DOMAINS.items() if host.endswith(f".{domain}")), None)


@lru_cache(maxsize=64)
def is_local(url: str) -> bool:
    """Whether the server is on this machine or a private network. No name is looked up."""
    host = _split(url)[0]
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(host) and ("." not in host or host.endswith(_LOCAL_DOMAINS))


def is_claude(model: Model) -> bool:
    return "claude" in model.id.lower() or vendor(model.url) == "anthropic"


def default_timeout(model: Model, api: Api) -> float:
    """Returns the seconds for which a server may be silent.

    A local server says nothing while it loads a model, reads a long prompt or writes a tool call. Some hosted
    models say nothing while they think. Claude pings meanwhile, but only in its own protocol.
    """
    thinks_silently = (
        api == "responses"
        or vendor(model.url) == "google"
        or "gemini" in model.id.lower()
        or generations.gpt(model.id) >= (5, 0)
        or (is_claude(model) and api != "messages")
    )
    return 600 if thinks_silently or is_local(model.url) else 120


def deployment(url: str) -> str | None:
    """Returns the deployment that an Azure address names. Azure's Responses route takes it as the model."""
    found = re.match("/openai/deployments/([^/]+)", _split(url)[1])
    return found[1] if found and vendor(url) == "azure" else None


@lru_cache(maxsize=64)  # Parsing a URL costs about as much as encoding a request.
def endpoint(base: str, api: Api) -> httpx.URL:
    return _under(base, api, _ROUTES[api])


def listing(base: str, api: Api) -> httpx.URL:
    url = _under(base, api, "/models")
    # Anthropic lists only 20 by default.
    return url.copy_set_param("limit", 1000) if vendor(base) == "anthropic" else url


def credentials(model: Model, api: Api) -> dict[str, str]:
    key, owner = model.key.strip(), vendor(model.url)
    if not (key.isascii() and key.isprintable()):
        raise Failure("key", "the key holds a character that no key has")
    if api == "messages":
        headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        # Anthropic takes a bearer for a login's token, while some servers that imitate it read nothing else.
        return headers if owner == "anthropic" else headers | web.bearer(key)
    if owner == "azure" and key and not key.startswith("eyJ"):  # An Entra token is a bearer only.
        return {"api-key": key} | web.bearer(key)
    return web.bearer(key)


def _under(base: str, api: Api, route: str) -> httpx.URL:
    url, owner = httpx.URL(base.strip()), vendor(base)
    path, has_route = _ROUTE.subn("", url.path.rstrip("/"))
    if owner == "azure" and api == "responses" and (deployment(base) or not path):
        url, path = url.copy_remove_param("api-version"), "/openai/v1"
    elif api == "messages" and not (has_route or path.endswith("/v1")):
        path += "/v1"  # Servers of this protocol publish their address without it.
    elif not path and owner in ("openai", "anthropic"):
        path = "/v1"
    return url.copy_with(path=path + route)


def _split(url: str) -> tuple[str, str]:
    """Returns the host and the path. A bad address has neither, and is reported when it is used."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return "", ""
    return (parts.hostname or "").rstrip("."), parts.path.rstrip("/")
