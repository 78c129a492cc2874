"""Slack's settings, and how to set it up, check it and start it."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field, SecretStr

from adapters.contract import Adapter
from adapters.diagnosis import Finding
from adapters.slack.manifest import APPS, MANIFEST
from adapters.spec import PlatformSpec, SetupDialogue, Surroundings
from adapters.values import BaseUrl, reveal, secret_like

if TYPE_CHECKING:
    from adapters.slack.api import SlackApi

_GUIDE = f"""\
  1. Open {APPS}, choose Create New App and From a manifest, and paste this as YAML:

{MANIFEST}
  2. Under Install App, install it to your workspace, and copy the Bot User OAuth Token.
  3. Under Basic Information, generate an App-Level Token with the scope connections:write."""

_BotToken = Annotated[
    SecretStr,
    secret_like(r"(?:bearer\s+)?(xoxb-[\w-]+)", "the Bot User OAuth Token, which starts with xoxb-"),
]
_AppToken = Annotated[
    SecretStr, secret_like(r"(?:bearer\s+)?(xapp-[\w-]+)", "an App-Level Token, which starts with xapp-")
]


class SlackSettings(BaseModel, defer_build=True):
    slack_bot_token: _BotToken | None = Field(None, description="The bot's `xoxb-` token. Turns Slack on")
    slack_app_token: _AppToken | None = Field(None, description="The app's `xapp-` token, for Socket Mode")
    slack_api_url: BaseUrl | None = Field(None, description="A proxy for Slack's Web API, ending in `/api`")


def _ask(dialogue: SetupDialogue, _: Surroundings) -> dict[str, Any] | None:
    bot = dialogue.setting("slack_bot_token", "The xoxb- token (Enter to skip Slack)", secret=True)
    app = bot and dialogue.setting("slack_app_token", "The xapp- token", secret=True)
    return {"slack_bot_token": bot, "slack_app_token": app} if app else None


def _api(settings: SlackSettings, around: Surroundings) -> "SlackApi":
    from adapters.slack.api import SlackApi

    bot, app = reveal(settings.slack_bot_token) or "", reveal(settings.slack_app_token) or ""
    return SlackApi(bot, app, api_url=settings.slack_api_url, proxy=around.proxy)


def _build(settings: SlackSettings, around: Surroundings) -> Adapter:
    from adapters.slack.adapter import SlackAdapter

    return SlackAdapter(_api(settings, around))


async def _check(settings: SlackSettings, around: Surroundings) -> list[Finding]:
    from adapters.slack.checks import check

    return await check(_api(settings, around))


SLACK = PlatformSpec(
    title="Slack",
    settings=SlackSettings,
    token="slack_bot_token",
    guide=_GUIDE,
    build=_build,
    check=_check,
    ask=_ask,
)
