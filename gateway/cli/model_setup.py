"""The step of `sidegate setup` that chooses a model. A real chat request decides whether it works."""

import asyncio

from pydantic import SecretStr

from adapters.diagnosis import Finding
from adapters.values import reveal
from core.model.client import ModelClient
from core.model.types import Fault, ModelError
from core.support import http as web
from core.support.clock import Clock
from core.support.secrets import Redactor
from gateway.cli import report
from gateway.cli.asking import ask, ask_setting, choose, confirm, is_overridden
from gateway.cli.model_checks import ModelTrial, described
from gateway.settings import Settings
from gateway.settings.providers import PROVIDERS, Provider, provider_at
from gateway.settings.saving import save

MODEL_SETTINGS = ("model_url", "model", "model_key")
_TUNING = (
    "api",
    "window",
    "vision",
    "options",
    "input_price",
    "cached_price",
    "cache_write_price",
    "output_price",
)
_ELSEWHERE = Provider("Another server", "")


def model_step(settings: Settings) -> None:
    print("\nThe model")
    if is_overridden(MODEL_SETTINGS):
        return
    provider = provider_at(settings.model_url)
    usable = settings.model_key or not (provider and provider.keys_at)
    keep = f"Keep {settings.model} at {web.address(settings.model_url)}?"
    if usable and confirm(keep, default=True) and _try(settings)[0]:
        return
    while not (chosen := _choose_model(settings)):
        print()
    key = None if chosen.model_key == chosen.deepseek_api_key else reveal(chosen.model_key)
    changes = {"model_url": chosen.model_url, "model": chosen.model, "model_key": key}
    if chosen.model_api != settings.model_api:
        changes["model_api"] = None
    save(changes)
    kept = settings.model_fields_set - changes.keys()
    if tuned := [f"model_{end}" for end in _TUNING if f"model_{end}" in kept]:
        print(f"These stay as they were, so check that they suit this model: {', '.join(tuned)}.")


def _try(settings: Settings) -> tuple[bool, Fault | None]:
    """Tries the default model. Returns whether the operator takes it, and why it failed if it did."""
    model = settings.named_models()[settings.model]
    trial = ModelTrial(settings, model, {})
    findings = report.run(f"Model {model.id}", trial.run, settings)
    sound = all(finding.status == "ok" for finding in findings)
    return sound or confirm("Use it all the same?", default=not report.failed(findings)), trial.fault


def _choose_model(settings: Settings) -> Settings | None:
    """Asks for a server, key and model. Returns the settings with that default, or None to start over."""
    providers = {provider.name: provider for provider in (*PROVIDERS, _ELSEWHERE)}
    provider = providers[choose("Which server", list(providers), default=PROVIDERS[0].name)]
    question = "Its address" if provider.url else "Its address, such as http://127.0.0.1:8000/v1"
    url = provider.url if provider.keys_at else ask_setting("model_url", question, default=provider.url)
    if not url:
        return None
    # A protocol that was set for the former server would be wrong for a preset.
    api = settings.model_api if provider is _ELSEWHERE or url == settings.model_url else None
    server = settings.model_copy(update={"model_url": url, "model_api": api, "models": {}})
    if provider.keys_at:
        print(f"Get a key at {provider.keys_at}")
    known = settings.key_for(url)
    key = (
        _ask_key("keep the one that is set" if known else "go back" if provider.keys_at else "go without")
        or known
    )
    if provider.keys_at and not key:
        return None
    while chosen := _choose_name(provider, server.model_copy(update={"model_key": key})):
        taken, fault = _try(chosen)
        if taken:
            return chosen
        if fault != "key" or not (key := _ask_key("go back")):
            break
    return None


def _ask_key(on_enter: str) -> SecretStr | None:
    key: SecretStr | None = ask_setting("model_key", f"The server's key (Enter to {on_enter})", secret=True)
    return key


def _choose_name(provider: Provider, server: Settings) -> Settings | None:
    """Asks for the model's name.

    The server's list only helps to pick one, since some servers show it to anyone, and others refuse a good
    key.
    """
    found = asyncio.run(_listing(server, as_given=bool(provider.keys_at)))
    if isinstance(found, ModelError):
        report.show([Finding("List of models", "warning", described(found))], Redactor(server.secrets()))
        url = found.model.url
        name = ask(
            f"The model's name{'' if provider.model else ' (Enter to go back)'}", default=provider.model
        )
    else:
        url, names = found
        name = _pick(provider, names)
    return server.model_copy(update={"model_url": url, "model": name}) if name else None


def _pick(provider: Provider, names: list[str]) -> str:
    if not names:
        print("The server lists no models. With Ollama, `ollama pull` fetches one.")
        return ask("The model's name (Enter to go back)")
    suggested = [
        name for name in names if name.removeprefix("models/") == provider.model
    ]  # Gemini adds that.
    default = suggested[0] if suggested else names[0] if len(names) == 1 else ""
    return choose("Which model", names, default=default, others=True)


async def _listing(server: Settings, *, as_given: bool) -> tuple[str, list[str]] | ModelError:
    """Return the address that gave a list, and its models. People often leave out an address's /v1."""
    url, key = server.model_url, reveal(server.model_key) or ""
    errors = []
    async with web.client(reveal(server.proxy)) as http:
        for base in [url] if as_given or url.endswith("/v1") else [url, f"{url}/v1"]:
            try:
                names = await ModelClient(http, Clock()).list_models(base, key, server.model_api)
                return base, sorted({name for name in names if name and name.isprintable()})
            except ModelError as error:
                errors.append(error)
    return next((error for error in errors if error.fault == "key"), errors[0])
