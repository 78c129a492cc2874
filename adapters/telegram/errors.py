"""Turns Telegram's refusals and the network's failures into the contract's errors."""

import os

import aiohttp

from adapters.contract import (
    BadToken,
    Forbidden,
    Gone,
    PlatformError,
    Rejected,
    RetryAfter,
    Unavailable,
    Unsupported,
)
from adapters.telegram.payloads import Json

TOKEN_FIX = "Get the bot's token from @BotFather (/mybots, API Token) and set SIDEGATE_TELEGRAM_TOKEN."
ADDRESS_FIX = "Check SIDEGATE_TELEGRAM_API_URL and SIDEGATE_TELEGRAM_TOKEN."

_BY_WORDS: dict[type[PlatformError], tuple[str, ...]] = {
    Gone: (
        "message thread not found",
        "topic_deleted",
        "topic_id_invalid",
        "chat not found",
        "chat was deleted",
        "chat was deactivated",
        "message to edit not found",
        "message to delete not found",
        "message_id_invalid",
    ),
    Forbidden: (
        "can't initiate conversation",
        "not enough rights",
        "have no rights",
        "topic_closed",
        "chat_admin_required",
        "chat_write_forbidden",
        "chat_restricted",
    ),
    Unsupported: ("not a forum",),
}


class Conflict(Unavailable):
    """The bot's updates are going somewhere else."""


class NoSuchMethod(Unsupported):
    """The server is an old one, or no Bot API server at all."""


class Moved(Unavailable):
    def __init__(self, chat: int) -> None:
        super().__init__("The group has become a supergroup")
        self.chat = chat


def says(error: PlatformError, *phrases: str) -> bool:
    """Whether an error holds any of the phrases. The Bot API tells its errors apart only by their wording."""
    text = str(error).lower()
    return any(phrase in text for phrase in phrases)


def refusal(status: int, description: str, parameters: Json) -> PlatformError:
    if status == 429:
        return RetryAfter(parameters.get("retry_after") or 1)
    if chat := parameters.get("migrate_to_chat_id"):
        return Moved(chat)
    if status == 401:
        return BadToken("Telegram rejected the bot's token")
    if status == 413:
        return Rejected("Telegram refused the request as too large")
    cause = f"Telegram said: {description}" if description else f"Telegram answered with HTTP {status}"
    if status == 404:
        return NoSuchMethod(cause)
    if status == 409:
        return Conflict(cause)
    if status >= 500 or not description:  # Telegram itself always gives a description.
        return Unavailable(cause, uncertain=status >= 500 and status not in (502, 503))
    for kind, phrases in _BY_WORDS.items():
        if any(phrase in description.lower() for phrase in phrases):
            return kind(cause)
    return Forbidden(cause) if status == 403 else Rejected(cause)


def outage(error: BaseException, address: str) -> Unavailable:
    """Puts a network error into words.

    It is never quoted, because its text may hold the token or the proxy's password.
    """
    if isinstance(error, aiohttp.ClientSSLError):
        reason = "the TLS handshake failed"
    elif isinstance(error, aiohttp.ClientConnectorDNSError):
        reason = "the name was not found"
    elif isinstance(error, aiohttp.ClientConnectorError):
        reason = os.strerror(error.errno).lower() if error.errno else "no connection"
    elif isinstance(error, aiohttp.ConnectionTimeoutError):
        reason = "connecting timed out"
    elif isinstance(error, aiohttp.ClientHttpProxyError):
        reason = f"the proxy answered with HTTP {error.status}"
    elif isinstance(error, TimeoutError):
        return Unavailable(f"Telegram at {address} did not answer in time", uncertain=True)
    elif isinstance(error, aiohttp.ClientError):
        return Unavailable(f"The connection to Telegram at {address} broke", uncertain=True)
    else:
        reason = "the proxy failed"
    return Unavailable(f"Can't reach Telegram at {address}: {reason}")
