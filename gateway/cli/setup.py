"""`sidegate setup`: asks for a model and bot tokens, tries each, and saves each step as it ends."""

import asyncio
from functools import partial
from typing import Any

from pydantic import SecretStr, ValidationError

from core.model.client import ModelClient
from core.model.types import ModelError
from core.support import http as web
from core.support.clock import Clock
from gateway.cli import checks, platforms, report
from gateway.cli.asking import ask, choose, confirm
from gateway.cli.errors import CommandError
from gateway.cli.home import at_a_terminal, program, refusal_for
from gateway.cli.platforms import PlatformSpec, reveal
from gateway.settings import Settings, SettingsError, load, sources
from gateway.settings.loading import explain
from gateway.settings.providers import PROVIDERS, Provider, provider_at
from gateway.settings.saving import save

_MODEL = ("model_url", "model", "model_key")
_TUNING = ("window", "vision", "options", "input_price", "cached_price", "output_price")
_ELSEWHERE = Provider("Another OpenAI-compatible server", "")


def setup() -> bool:
    """Whether to start now."""
    settings = _present()
    print(f"Each step is tried, then saved in {sources.config_file()}. Ctrl-C leaves.")
    try:
        _model_step(settings)
        bots = [_platform_step(platform, settings) for platform in platforms.PLATFORMS]
    except EOFError:
        raise CommandError("\nThe input ended. Run `sidegate setup` in a terminal to finish.") from None
    if not any(bots):
        print(f"\nDone. With no bot, `{program()} chat` talks to the agent in this terminal.\n")
        return at_a_terminal()
    print(f"\nDone. `{program()}` starts the gateway. With no owner yet, it shows a code that makes you one.")
    return at_a_terminal() and confirm("Start it now?", default=True)


def _present() -> Settings:
    """What is set so far. Setup can mend only the settings that it asks for."""
    try:
        return load(running=False)
    except SettingsError as error:
        if any(problem.setting not in (*_MODEL, *platforms.TOKENS) for problem in error.problems):
            raise refusal_for(error) from None
        print(f"{error}\n")
        if any(problem.setting in _MODEL for problem in error.problems):
            # The key must not be offered to a server that merely stands in for its own.
            return error.rest.model_copy(update={name: getattr(Settings(), name) for name in _MODEL})
        return error.rest


def _overridden(names: tuple[str, ...]) -> bool:
    """Says so if a variable would win over what this step saves."""
    variables = [
        f"{source.spell((name,))} in {source.name}"
        for source in sources.read()
        for name in names
        if source.variables and name in source.values
    ]
    if variables:
        print(f"Set by {', '.join(variables)}. To choose here instead, remove that.")
    return bool(variables)


def _answer(setting: str, question: str, *, default: str = "", secret: bool = False) -> Any:
    """A valid value for the setting, or None for no answer."""
    while text := ask(question, default=default, secret=secret):
        try:
            return getattr(Settings.model_validate({setting: text}), setting)
        except ValidationError as error:
            print(f"{explain(error.errors()[0])}.")
    return None


# The model


def _model_step(settings: Settings) -> None:
    print("\nThe model")
    if _overridden(_MODEL):
        return
    provider = provider_at(settings.model_url)
    usable = settings.model_key or not (provider and provider.keys_at)
    keep = f"Keep {settings.model} at {web.address(settings.model_url)}?"
    if usable and confirm(keep, default=True) and _model_works(settings):
        return
    while not ((chosen := _ask_model(settings)) and _model_works(chosen)):
        print()
    key = None if chosen.model_key == chosen.deepseek_api_key else reveal(chosen.model_key)
    save({"model_url": chosen.model_url, "model": chosen.model, "model_key": key})
    if tuned := [f"model_{end}" for end in _TUNING if f"model_{end}" in settings.model_fields_set]:
        print(f"These stay as they were, so check that they suit this model: {', '.join(tuned)}.")


def _model_works(settings: Settings) -> bool:
    model = settings.named_models()[settings.model]
    findings = report.run(f"Model {model.id}", partial(checks.model, settings, model), settings)
    if all(finding.status == "ok" for finding in findings):
        return True
    return confirm("Use it all the same?", default=not report.failed(findings))


def _ask_model(settings: Settings) -> Settings | None:
    """The settings with another default model; or None, to start over."""
    providers = {provider.name: provider for provider in (*PROVIDERS, _ELSEWHERE)}
    provider = providers[choose("Which server", list(providers), default=PROVIDERS[0].name)]
    question = "Its address" if provider.url else "Its address, such as http://127.0.0.1:8000/v1"
    url = provider.url if provider.keys_at else _answer("model_url", question, default=provider.url)
    if not url:
        return None
    key = settings.key_for(url)
    if provider.keys_at and not key:
        print(f"Get a key at {provider.keys_at}")
        if not (key := _ask_key()):
            return None
    while isinstance(found := asyncio.run(_listing(url, key, settings)), ModelError):
        if key or found.fault != "key":
            report.show([checks.model_failure(found)])
        if found.fault != "key":
            name = ask("To go on all the same, the model's name (Enter to go back)")
            return _with_model(settings, url, name, key) if name else None
        if not (key := _ask_key()):
            return None
    url, names = found
    name = _ask_name(provider, names)
    return _with_model(settings, url, name, key) if name else None


def _ask_key() -> SecretStr | None:
    key: SecretStr | None = _answer("model_key", "The server's key (Enter to go back)", secret=True)
    return key


def _ask_name(provider: Provider, names: list[str]) -> str:
    if not names:
        print("The server lists no models. With Ollama, `ollama pull` fetches one.")
        return ask("The model's name (Enter to go back)")
    default = provider.model if provider.model in names else names[0] if len(names) == 1 else ""
    return choose("Which model", names, default=default, others=True)


async def _listing(url: str, key: SecretStr | None, settings: Settings) -> tuple[str, list[str]] | ModelError:
    """The server's models, and the address that gave them: people often leave out its /v1."""
    errors = []
    async with web.client(reveal(settings.proxy)) as http:
        for base in dict.fromkeys([url, url.removesuffix("/v1") + "/v1"]):
            try:
                names = await ModelClient(http, Clock()).list_models(base, reveal(key) or "")
                return base, sorted({name for name in names if name and name.isprintable()})
            except ModelError as error:
                errors.append(error)
    return next((error for error in errors if error.fault == "key"), errors[0])


def _with_model(settings: Settings, url: str, name: str, key: SecretStr | None) -> Settings:
    return settings.model_copy(update={"model_url": url, "model": name, "model_key": key, "models": {}})


# The platforms


def _platform_step(platform: PlatformSpec, settings: Settings) -> bool:
    """Whether it has a token afterwards."""
    print(f"\n{platform.name}")
    if _overridden((platform.token,)):
        return True
    had = bool(getattr(settings, platform.token))
    if had and confirm("Keep the bot that is set?", default=True) and _bot_works(platform, settings):
        return True
    print(platform.guide)
    question = f"The bot's token (Enter to {'leave it as it is' if had else f'go without {platform.name}'})"
    while token := _answer(platform.token, question, secret=True):
        if _bot_works(platform, settings.model_copy(update={platform.token: token})):
            save({platform.token: reveal(token)})
            return True
    if not had:
        save({platform.token: None})  # one that is malformed would stop start-up
    return had


def _bot_works(platform: PlatformSpec, settings: Settings) -> bool:
    findings = report.run(platform.name, partial(platform.check, settings), settings)
    return not report.failed(findings) or confirm("Use this token all the same?", default=False)
