"""Turns the libraries' failures into the contract's errors. No text quotes a URL, since some hold a token."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
import discord
from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

from adapters.contract import BadToken, Forbidden, Gone, PlatformError, Rejected, RetryAfter, Unavailable

TOKEN_REJECTED = "Discord rejected the bot token"
_PROXY_FAULTS = (
    aiohttp.ClientHttpProxyError,
    aiohttp.ClientProxyConnectionError,
    ProxyConnectionError,
    ProxyError,
    ProxyTimeoutError,
)


class Denied(Forbidden):
    """The bot lacks a permission, and Discord doesn't say which."""


class Archived(Forbidden):
    pass


class CannotReply(Forbidden):
    pass


class MessageGone(Gone):
    pass


class NoSuchMember(Gone):
    pass


class AlreadyDone(Rejected):
    pass


_BY_CODE: dict[int, tuple[type[PlatformError], str]] = {
    10003: (Gone, "the channel or thread no longer exists"),
    10007: (NoSuchMember, "the person is not a member"),
    10013: (NoSuchMember, "Discord knows no such person"),
    10008: (MessageGone, "the message no longer exists"),
    10015: (Gone, "the interaction has lapsed"),
    10062: (Gone, "the interaction has lapsed"),
    50027: (Gone, "the interaction has lapsed"),
    40005: (Rejected, "the file is too large for Discord"),
    40060: (AlreadyDone, "the interaction is already acknowledged"),
    50001: (Denied, "the bot has no access to this place"),
    50013: (Denied, "the bot lacks a permission here"),
    50007: (Forbidden, "this person doesn't accept direct messages from the bot"),
    50278: (Forbidden, "this person shares no server with the bot, so it can't send them direct messages"),
    50083: (Archived, "the thread is archived or locked"),
    160002: (CannotReply, "the bot needs the Read Message History permission here"),
    160004: (AlreadyDone, "the message already has a thread"),
    160005: (Forbidden, "the thread is locked"),
}
_DMS_TOO_FAST = 40003


@contextmanager
def translated(address: str) -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure:
        raise BadToken(TOKEN_REJECTED) from None
    except discord.HTTPException as error:
        raise _refusal(error, address) from None
    except _PROXY_FAULTS:
        raise Unavailable(f"can't reach Discord at {address} through the proxy") from None
    except aiohttp.ClientConnectorCertificateError:
        cause = f"the certificate of {address} isn't trusted. Behind a TLS proxy, set SSL_CERT_FILE"
        raise Unavailable(cause) from None
    except aiohttp.ClientConnectorError as error:
        raise Unavailable(f"can't reach Discord at {address} ({type(error.os_error).__name__})") from None
    except aiohttp.ClientResponseError as error:
        raise Unavailable(f"Discord at {address} answered {error.status}", uncertain=True) from None
    except TimeoutError:
        raise Unavailable(f"Discord at {address} didn't answer in time", uncertain=True) from None
    except (aiohttp.ClientError, OSError) as error:
        cause = f"the connection to Discord at {address} broke ({type(error).__name__})"
        raise Unavailable(cause, uncertain=True) from None


def _refusal(error: discord.HTTPException, address: str) -> PlatformError:
    if error.code in _BY_CODE:
        kind, cause = _BY_CODE[error.code]
        return kind(cause)
    if error.code == _DMS_TOO_FAST:
        return RetryAfter(30)
    if error.status == 401:
        return BadToken(TOKEN_REJECTED)
    if error.status == 413:
        return Rejected("the file is too large for Discord")
    if not error.code:  # A firewall, a proxy or a wrong address answered, and not the API.
        return Unavailable(f"Discord at {address} answered {error.status}")
    kind = {403: Forbidden, 404: Gone}.get(error.status, Rejected)
    return kind(f"Discord refused: {' '.join(error.text.split())[:300]} (code {error.code})")
