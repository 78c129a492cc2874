"""Telegram's settings, and how to set it up, check it and start it."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, Field, SecretStr

from adapters.contract import Adapter
from adapters.diagnosis import Finding
from adapters.spec import PlatformSpec, Surroundings
from adapters.values import BaseUrl, Listen, Url, reveal, secret_like

_GUIDE = """\
  1. Open https://t.me/BotFather, send /newbot, and choose a name. It answers with the token.
  2. With threads, each task and side chat gets a topic of its own. Without, they share one chat, and you
     reply to a task's message to steer it. Open the bot's Threads Settings in BotFather's Mini App.
     Turn on Threaded Mode, and also "Disallow users to create new threads". Without the second,
     each message that you type starts a new conversation.
  3. For groups, send it /setprivacy and choose Disable."""

_Token = Annotated[
    SecretStr,
    secret_like(r"(?:bot)?(\d+:[\w-]+)", "the whole token from @BotFather: digits, a colon, letters"),
]
_Secret = Annotated[SecretStr, secret_like(r"([\w-]{1,256})", "up to 256 letters, digits, _ and -")]


class TelegramSettings(BaseModel, defer_build=True):
    telegram_token: _Token | None = Field(None, description="The bot's token. Turns Telegram on")
    telegram_api_url: BaseUrl | None = Field(None, description="A self-hosted Bot API server")
    telegram_webhook_url: Url | None = Field(
        None, description="The public HTTPS address that Telegram posts updates to, in place of polling"
    )
    telegram_webhook_listen: Listen = Field(
        "127.0.0.1:8443", description="The `host:port` on which the webhook listens, in plain HTTP"
    )
    telegram_webhook_secret: _Secret | None = Field(
        None, description="What Telegram must send with each post; made up at each start if unset"
    )
    telegram_drafts: bool = Field(
        False, description="Stream into drafts in private chats. On Android, a draft hides the Send button"
    )


def _build(settings: TelegramSettings, around: Surroundings) -> Adapter:
    from adapters.telegram.adapter import TelegramAdapter, Webhook

    webhook = None
    if url := settings.telegram_webhook_url:
        webhook = Webhook(url, settings.telegram_webhook_listen, reveal(settings.telegram_webhook_secret))
    token, api_url = reveal(settings.telegram_token) or "", settings.telegram_api_url
    return TelegramAdapter(
        token, api_url=api_url, proxy=around.proxy, webhook=webhook, drafts=settings.telegram_drafts
    )


async def _check(settings: TelegramSettings, around: Surroundings) -> list[Finding]:
    from adapters.telegram.checks import check

    token, webhook = reveal(settings.telegram_token) or "", bool(settings.telegram_webhook_url)
    return await check(token, api_url=settings.telegram_api_url, proxy=around.proxy, expect_webhook=webhook)


def _conflicts(settings: TelegramSettings) -> Iterator[tuple[str, str]]:
    if (settings.telegram_webhook_url or "").startswith("http:") and not settings.telegram_api_url:
        yield "telegram_webhook_url", "Telegram posts only to https:// addresses. Put a TLS proxy in front"


TELEGRAM = PlatformSpec(
    title="Telegram",
    settings=TelegramSettings,
    token="telegram_token",
    guide=_GUIDE,
    build=_build,
    check=_check,
    conflicts=_conflicts,
    libraries=("aiogram",),
)
