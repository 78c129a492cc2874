"""Gets from whatever is set up so far to a running gateway or chat."""

import gc

from gateway.cli import platforms
from gateway.cli.errors import MISCONFIGURED, CommandError
from gateway.cli.home import at_a_terminal, program, settings_or_refusal
from gateway.settings import sources

_NO_SETTINGS = """Sidegate has no settings yet. Run `sidegate setup` in a terminal, or set these variables:
  SIDEGATE_TELEGRAM_TOKEN or SIDEGATE_DISCORD_TOKEN   a bot token; `sidegate chat` needs none
  SIDEGATE_MODEL_KEY                                  a DeepSeek key, or that of the server below
  SIDEGATE_MODEL_URL and SIDEGATE_MODEL               any other server, and its model"""

_NO_TOKEN = """No bot token is set.
Run `sidegate setup`, or set SIDEGATE_TELEGRAM_TOKEN or SIDEGATE_DISCORD_TOKEN.
To talk to the agent in this terminal, with no token, run `sidegate chat`."""


def start(command: str | None) -> None:
    """Runs `setup`, `chat` or, for None, the gateway. With no settings yet, it first offers setup."""
    set_up = command == "setup" or _wants_setup(command)
    if set_up:
        from gateway.cli.setup import setup

        if not setup():
            return
    settings = settings_or_refusal(running=True)
    has_token = bool(platforms.in_use(settings))
    if not (has_token or set_up or command == "chat"):
        if not at_a_terminal():  # A service must fail, not wait for input.
            raise CommandError(_NO_TOKEN, MISCONFIGURED)
        print(f"No bot token is set, so this is the terminal chat. `{program()} setup` adds one.\n")

    gc.disable()  # Imports leave almost no garbage. The gateway turns this on again once it is built.
    try:
        from gateway.cli import run

        if has_token and command != "chat":
            run.gateway(settings)
        else:
            run.chat(settings)
    finally:
        gc.enable()


def _wants_setup(command: str | None) -> bool:
    """Offer setup if none of the settings that it asks for is set."""
    asked_for = {"model_url", "model", "model_key", "agents", *platforms.TOKENS}
    if command == "chat":  # Other programs read this variable too, and it is all that a chat needs.
        asked_for.add("deepseek_api_key")
    if any(source.values.keys() & asked_for for source in sources.read()):
        return False
    settings_or_refusal(running=False)  # A misspelt name or a broken file is the likelier cause.
    if at_a_terminal():
        from gateway.cli.asking import confirm

        if confirm("Sidegate has no settings yet. Set it up now?", default=True):
            return True
    raise CommandError(_NO_SETTINGS, MISCONFIGURED)
