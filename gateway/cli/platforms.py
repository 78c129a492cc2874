"""The one place that names the platforms. A platform's library is imported only if it has a token."""

from pydantic import SecretStr

from adapters.contract import Adapter
from gateway.settings import Settings


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def adapters(settings: Settings) -> list[Adapter]:
    found: list[Adapter] = []
    proxy = reveal(settings.proxy)
    if token := reveal(settings.telegram_token):
        from adapters.telegram.adapter import TelegramAdapter, Webhook

        webhook = None
        if url := settings.telegram_webhook_url:
            webhook = Webhook(url, settings.telegram_webhook_listen, reveal(settings.telegram_webhook_secret))
        found.append(TelegramAdapter(token, api_url=settings.telegram_api_url, proxy=proxy, webhook=webhook))
    if token := reveal(settings.discord_token):
        from adapters.discord.adapter import DiscordAdapter

        api_url, gateway_url = settings.discord_api_url, settings.discord_gateway_url
        found.append(DiscordAdapter(token, api_url=api_url, gateway_url=gateway_url, proxy=proxy))
    return found


def terminal() -> Adapter:
    from adapters.terminal import TerminalAdapter

    return TerminalAdapter()
