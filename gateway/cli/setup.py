"""`sidegate setup`: asks for a model and bot tokens, tries each, and saves each step as it ends."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import SecretStr

from adapters.spec import PlatformSpec
from adapters.values import reveal
from core.agents.acp.programs import PRESETS
from gateway.cli import checks, platforms, report
from gateway.cli.agent_checks import check_agent
from gateway.cli.asking import ask, ask_setting, confirm, is_overridden
from gateway.cli.errors import CommandError
from gateway.cli.forges import forge_step
from gateway.cli.home import at_a_terminal, program, refusal_for
from gateway.cli.machine_checks import container_step
from gateway.cli.model_setup import MODEL_SETTINGS, model_step
from gateway.cli.speech_setup import speech_step
from gateway.settings import Settings, SettingsError, load, sources
from gateway.settings.saving import save
from gateway.settings.sections.agent import AgentEntry
from gateway.settings.sections.platforms import PLATFORMS

_MODEL_TOO = "Side chats, research and pure chat need a model of Sidegate's own. Set one up too?"


def setup() -> bool:
    """Runs the steps of setup, and returns whether to start now."""
    settings = _present()
    print(f"Each step is tried, then saved in {sources.config_file()}. Ctrl-C leaves.")
    try:
        settings = _agents_step(settings)
        if settings.has_model or confirm(_MODEL_TOO, default=True):
            model_step(settings)
        bots = [_platform_step(platform, settings) for platform in PLATFORMS]
        speech_step(_saved())
        forge_step(_saved())
    except EOFError:
        raise CommandError("\nThe input ended. Run `sidegate setup` in a terminal to finish.") from None
    _sandbox_step(settings)
    if not any(bots):
        print(f"\nDone. With no bot, `{program()} chat` talks to the agent in this terminal.\n")
        return at_a_terminal()
    print(f"\nDone. `{program()}` starts the gateway. With no owner yet, it shows a code that makes you one.")
    return at_a_terminal() and confirm("Start it now?", default=True)


def _saved() -> Settings:
    try:
        return load(running=False)
    except SettingsError as error:
        return error.rest


def _present() -> Settings:
    """Read what is set so far. Setup can mend only the settings that it asks for."""
    try:
        return load(running=False)
    except SettingsError as error:
        asked_for = {*MODEL_SETTINGS, *(name for each in PLATFORMS for name in _tokens_of(each))}
        if any(problem.setting not in asked_for for problem in error.problems):
            raise refusal_for(error) from None
        print(f"{error}\n")
        if any(problem.setting in MODEL_SETTINGS for problem in error.problems):
            # The key must not be offered to a server that merely stands in for its own.
            return error.rest.model_copy(update={name: getattr(Settings(), name) for name in MODEL_SETTINGS})
        return error.rest


def _tokens_of(platform: PlatformSpec[Any]) -> list[str]:
    return [name for name in platform.settings.model_fields if name.endswith("_token")]


def _agents_step(settings: Settings) -> Settings:
    """Offer the outside agents that are installed, unless some are set already. Only a chosen one is run."""
    found = {} if settings.agents else {name: path for name, each in PRESETS.items() if (path := each.find())}
    if not found:
        return settings
    print("\nOutside agents\nIn owners' turns, one has the network and your login to it.")
    chosen = [name for name, path in found.items() if confirm(f"Add {name} ({path})?", default=False)]
    settings = settings.model_copy(update={"agents": {name: AgentEntry() for name in chosen}})
    for name in chosen:
        report.run(f"Agent {name}", partial(check_agent, settings, name), settings)
    if chosen:
        save({"agents": {name: {} for name in chosen}})
    return settings


def _sandbox_step(settings: Settings) -> None:
    """Checks the sandbox, and offers a container if that fails. The gateway also runs without one."""
    print("\nThe sandbox")
    if report.failed(report.run("Sandbox", partial(checks.sandbox, settings), settings)):
        print("Until that is put right, each command needs approval. `sidegate doctor` tries it again.")
        if at_a_terminal():
            with suppress(EOFError):
                container_step(settings)


class _Dialogue:
    def setting(self, name: str, question: str, *, secret: bool = False) -> Any:
        return ask_setting(name, question, secret=secret)

    def text(self, question: str, *, secret: bool = False) -> str:
        return ask(question, secret=secret)


def _platform_step(platform: PlatformSpec[Any], settings: Settings) -> bool:
    """Sets up one platform's bot, and returns whether the platform has a token afterwards."""
    print(f"\n{platform.title}")
    if is_overridden((platform.token,)):
        return True
    had = bool(getattr(settings, platform.token))
    if had and confirm("Keep the bot that is set?", default=True) and _bot_works(platform, settings):
        return True
    print(platform.guide)
    while values := _ask_platform(platform, settings, had=had):
        if _bot_works(platform, settings.model_copy(update=values)):
            save(
                {name: reveal(each) if isinstance(each, SecretStr) else each for name, each in values.items()}
            )
            return True
    if not had:
        save(dict.fromkeys(_tokens_of(platform)))  # A malformed token would stop start-up.
    return had


def _ask_platform(platform: PlatformSpec[Any], settings: Settings, *, had: bool) -> Mapping[str, Any] | None:
    if platform.ask:
        return platform.ask(_Dialogue(), platforms.surroundings(platform, settings))
    question = f"The bot's token (Enter to {'leave it as it is' if had else f'go without {platform.title}'})"
    token = ask_setting(platform.token, question, secret=True)
    return token and {platform.token: token}


def _bot_works(platform: PlatformSpec[Any], settings: Settings) -> bool:
    findings = report.run(platform.title, partial(platforms.check, platform, settings), settings)
    return not report.failed(findings) or confirm("Use this token all the same?", default=False)
