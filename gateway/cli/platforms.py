"""The one place that names the platforms. A platform's library is imported only if it has a token."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic import SecretStr

from adapters.contract import Adapter
from adapters.diagnosis import Finding
from gateway.settings import Settings


@dataclass(frozen=True, slots=True)
class PlatformSpec:
    name: str
    token: str
    """This setting turns the platform on."""
    adapter: Callable[[Settings], Adapter]
    check: Callable[[Settings], Awaitable[list[Finding]]]
    guide: str
    """Setup prints these steps for getting a token."""


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def _telegram(settings: Settings) -> Adapter:
    from adapters.telegram.adapter import TelegramAdapter, Webhook

    webhook = None
    if url := settings.telegram_webhook_url:
        webhook = Webhook(url, settings.telegram_webhook_listen, reveal(settings.telegram_webhook_secret))
    token, proxy = reveal(settings.telegram_token) or "", reveal(settings.proxy)
    return TelegramAdapter(
        token,
        api_url=settings.telegram_api_url,
        proxy=proxy,
        webhook=webhook,
        drafts=settings.telegram_drafts,
    )


async def _check_telegram(settings: Settings) -> list[Finding]:
    from adapters.telegram.checks import check

    return await check(
        reveal(settings.telegram_token) or "",
        api_url=settings.telegram_api_url,
        proxy=reveal(settings.proxy),
        expect_webhook=bool(settings.telegram_webhook_url),
    )


def _discord(settings: Settings) -> Adapter:
    from adapters.discord.adapter import DiscordAdapter

    return DiscordAdapter(
        reveal(settings.discord_token) or "",
        api_url=settings.discord_api_url,
        gateway_url=settings.discord_gateway_url,
        proxy=reveal(settings.proxy),
    )


async def _check_discord(settings: Settings) -> list[Finding]:
    from adapters.discord.checks import check

    token, proxy = reveal(settings.discord_token) or "", reveal(settings.proxy)
    return await check(token, api_url=settings.discord_api_url, proxy=proxy)


_TELEGRAM_GUIDE = """\
  1. Open https://t.me/BotFather, send /newbot, and choose a name. It answers with the token.
  2. So that side chats get topics of their own, open the bot's Threads Settings in BotFather's Mini App.
     Turn on Threaded Mode, and also "Disallow users to create new threads". Without the second,
     each message that you type starts a new conversation.
  3. For groups, send it /setprivacy and choose Disable."""

_DISCORD_GUIDE = """\
  1. Open https://discord.com/developers/applications and choose New Application.
  2. On its Bot page, turn on Message Content Intent.
  3. On the same page, choose Reset Token, and copy the token."""

PLATFORMS = (
    PlatformSpec("Telegram", "telegram_token", _telegram, _check_telegram, _TELEGRAM_GUIDE),
    PlatformSpec("Discord", "discord_token", _discord, _check_discord, _DISCORD_GUIDE),
)
TOKENS = tuple(platform.token for platform in PLATFORMS)


def in_use(settings: Settings) -> list[PlatformSpec]:
    return [platform for platform in PLATFORMS if getattr(settings, platform.token)]


def adapters(settings: Settings) -> list[Adapter]:
    return [platform.adapter(settings) for platform in in_use(settings)]


def terminal() -> Adapter:
    from adapters.terminal.adapter import TerminalAdapter

    return TerminalAdapter()
