"""The settings that connect the chat platforms."""

from pydantic import Field

from gateway.settings import values as v
from gateway.settings.sections.base import Section


class PlatformSettings(Section):
    telegram_token: v.TelegramToken | None = Field(None, description="The bot's token. Turns Telegram on")
    telegram_api_url: v.BaseUrl | None = Field(None, description="A self-hosted Bot API server")
    telegram_webhook_url: v.Url | None = Field(
        None, description="The public HTTPS address that Telegram posts updates to, in place of polling"
    )
    telegram_webhook_listen: v.Listen = Field(
        "127.0.0.1:8443", description="The `host:port` on which the webhook listens, in plain HTTP"
    )
    telegram_webhook_secret: v.WebhookSecret | None = Field(
        None, description="What Telegram must send with each post; made up at each start if unset"
    )
    telegram_drafts: bool = Field(
        False, description="Stream into drafts in private chats. On Android, a draft hides the Send button"
    )
    discord_token: v.DiscordToken | None = Field(None, description="The bot's token. Turns Discord on")
    discord_api_url: v.BaseUrl | None = Field(
        None, description="A proxy for Discord's REST API, ending in `/api/v10`"
    )
    discord_gateway_url: v.SocketUrl | None = Field(
        None, description="A proxy for Discord's WebSocket gateway"
    )
    proxy: v.Proxy | None = Field(
        None, description="An HTTP or SOCKS proxy for the platforms, models, search, speech and MCP servers"
    )
