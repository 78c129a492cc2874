"""Discord's settings, and how to set it up, check it and start it."""

from typing import Annotated

from pydantic import BaseModel, Field, SecretStr

from adapters.contract import Adapter
from adapters.diagnosis import Finding
from adapters.spec import PlatformSpec, Surroundings
from adapters.values import BaseUrl, SocketUrl, reveal, secret_like

_GUIDE = """\
  1. Open https://discord.com/developers/applications and choose New Application.
  2. On its Bot page, turn on Message Content Intent.
  3. On the same page, choose Reset Token, and copy the token."""

_Token = Annotated[SecretStr, secret_like(r"(?:bot\s+)?([\w.-]+)", "the token from the portal's Bot page")]


class DiscordSettings(BaseModel, defer_build=True):
    discord_token: _Token | None = Field(None, description="The bot's token. Turns Discord on")
    discord_api_url: BaseUrl | None = Field(
        None, description="A proxy for Discord's REST API, ending in `/api/v10`"
    )
    discord_gateway_url: SocketUrl | None = Field(None, description="A proxy for Discord's WebSocket gateway")


def _build(settings: DiscordSettings, around: Surroundings) -> Adapter:
    from adapters.discord.adapter import DiscordAdapter

    token, api_url = reveal(settings.discord_token) or "", settings.discord_api_url
    return DiscordAdapter(
        token, api_url=api_url, gateway_url=settings.discord_gateway_url, proxy=around.proxy
    )


async def _check(settings: DiscordSettings, around: Surroundings) -> list[Finding]:
    from adapters.discord.checks import check

    return await check(
        reveal(settings.discord_token) or "", api_url=settings.discord_api_url, proxy=around.proxy
    )


DISCORD = PlatformSpec(
    title="Discord",
    settings=DiscordSettings,
    token="discord_token",
    guide=_GUIDE,
    build=_build,
    check=_check,
    libraries=("discord",),
)
