"""Checks a bot for `sidegate doctor` and `sidegate setup`, without taking an update or changing anything."""

import adapters.telegram.lazy_models  # noqa: F401 (It has to precede every import of aiogram.)

# isort: split
from aiogram.methods import GetMe, GetWebhookInfo
from aiogram.types import User, WebhookInfo

from adapters.contract import BadToken, Misconfigured, PlatformError, RetryAfter, Unavailable
from adapters.diagnosis import Finding
from adapters.telegram.api import Api, host_of
from adapters.telegram.errors import ADDRESS_FIX, TOKEN_FIX

_SECONDS = 15
_TOKEN, _PRIVACY = "Telegram token", "Telegram privacy mode"
_TOPICS, _WEBHOOK = "Telegram topics", "Telegram webhook"
_NETWORK_FIX = "Check the network, SIDEGATE_PROXY and SIDEGATE_TELEGRAM_API_URL, then try again."


async def check(
    token: str, *, api_url: str | None = None, proxy: str | None = None, expect_webhook: bool = False
) -> list[Finding]:
    """Checks the token, the bot's settings and its webhook.

    The first finding is about the token. If that failed, it is the only one.
    """
    try:
        api = Api(token, api_url, proxy)
    except Misconfigured as error:
        return [Finding(_TOKEN, "failed", "Telegram could not be asked", str(error))]
    try:
        me = await api(GetMe(), _SECONDS)
    except PlatformError as error:
        return [_failure(_TOKEN, error, api.address)]
    else:
        accepted = Finding(_TOKEN, "ok", f"@{me.username}, at {api.address}")
        return [accepted, _privacy(me), _topics(me), await _webhook(api, expect_webhook)]
    finally:
        await api.close()


def _failure(subject: str, error: PlatformError, address: str) -> Finding:
    detail = str(error) if address in str(error) else f"{error} (tried {address})"
    if isinstance(error, BadToken):
        return Finding(subject, "failed", detail, TOKEN_FIX)
    passing = isinstance(error, Unavailable | RetryAfter)
    return Finding(subject, "failed", detail, _NETWORK_FIX if passing else ADDRESS_FIX)


def _privacy(me: User) -> Finding:
    if me.can_read_all_group_messages:
        return Finding(_PRIVACY, "ok", "Off: the bot sees mentions in groups")
    return Finding(
        _PRIVACY,
        "warning",
        "On: in groups where it is no admin, the bot gets commands and replies, but may miss mentions",
        "Make the bot an admin; or send @BotFather /setprivacy, choose Disable, "
        "and add the bot to the group again.",
    )


def topic_per_message(me: User) -> Finding | None:
    """Warns if people may create topics, since Telegram then opens one for each message in the main view."""
    if not (me.has_topics_enabled and me.allows_users_to_create_topics):
        return None
    return Finding(
        _TOPICS,
        "warning",
        "In private chats, Telegram opens a new topic for each message, so each starts a new conversation",
        "In @BotFather's Mini App, open the bot's Threads Settings and turn on "
        '"Disallow users to create new threads".',
    )


def _topics(me: User) -> Finding:
    if problem := topic_per_message(me):
        return problem
    if me.has_topics_enabled:
        return Finding(_TOPICS, "ok", "On: in private chats, each task and side chat gets a topic")
    return Finding(
        _TOPICS,
        "warning",
        "Off: in private chats, tasks and side chats run as reply chains",
        "To give each a topic, open the bot's Threads Settings in @BotFather's Mini App, and turn on both "
        'Threaded Mode and "Disallow users to create new threads".',
    )


async def _webhook(api: Api, expected: bool) -> Finding:
    try:
        info = await api(GetWebhookInfo(), _SECONDS)
    except PlatformError as error:
        return _failure(_WEBHOOK, error, api.address)
    if expected:
        return _expected_webhook(info)
    if not info.url:
        return Finding(_WEBHOOK, "ok", "None is set, so polling works")
    return Finding(
        _WEBHOOK,
        "warning",
        f"The bot's updates go to {host_of(info.url)}",
        "Sidegate removes this webhook when it starts. If another program needs it, make a second bot.",
    )


def _expected_webhook(info: WebhookInfo) -> Finding:
    if not info.url:
        return Finding(_WEBHOOK, "ok", "None is set yet; Sidegate sets it when it starts")
    if not (info.pending_update_count and info.last_error_message):
        return Finding(_WEBHOOK, "ok", f"Updates go to {host_of(info.url)}")
    return Finding(
        _WEBHOOK,
        "warning",
        f"Telegram can't post to {host_of(info.url)}: {info.last_error_message}",
        "Start Sidegate, and check that this address leads to SIDEGATE_TELEGRAM_WEBHOOK_LISTEN.",
    )
