"""Turns Slack's refusals and the network's failures into the contract's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.contract import BadToken, Forbidden, Gone, PlatformError, Rejected, RetryAfter, Unavailable
from adapters.slack.manifest import ADD_SCOPE

_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
}
_MAY_HAVE_WORKED = {"internal_error", "fatal_error"}
_PASSING = {"service_unavailable", "request_timeout", "team_added_to_org", "org_login_required"}
_NOT_INVITED = Forbidden, "the bot is not in that channel: /invite it"
_KNOWN: dict[str, tuple[type[PlatformError], str]] = {
    "not_in_channel": _NOT_INVITED,
    "channel_not_found": _NOT_INVITED,  # Slack says this of a private channel too.
    "user_not_in_channel": (Forbidden, "the person is not in that channel"),
    "is_archived": (Forbidden, "the channel is archived"),
    "messages_tab_disabled": (Forbidden, "the app's Messages Tab is turned off"),
    "user_disabled": (Forbidden, "the person's account is deactivated"),
    "edit_window_closed": (Forbidden, "the workspace allows no more edits of that message"),
    "message_not_found": (Gone, "the message is gone"),
    "thread_not_found": (Gone, "the thread is gone"),
    "file_not_found": (Gone, "the file is gone"),
    "file_deleted": (Gone, "the file is gone"),
    "user_not_found": (Gone, "Slack knows no such person"),
}


@contextmanager
def translated(address: str) -> Iterator[None]:
    """Turns the libraries' errors into the contract's.

    None is passed on, since its text may hold an address that works as a password.
    """
    try:
        yield
    except SlackApiError as error:
        raise _refusal(error.response, address) from None
    except (ProxyError, ProxyConnectionError, ProxyTimeoutError, aiohttp.ClientHttpProxyError):
        raise Unavailable(f"can't reach Slack at {address} through the proxy") from None
    except aiohttp.ClientConnectorCertificateError:
        cause = f"the certificate of {address} isn't trusted. Behind a TLS proxy, set SSL_CERT_FILE"
        raise Unavailable(cause) from None
    except aiohttp.ClientConnectorError as error:
        raise Unavailable(f"can't reach Slack at {address} ({type(error.os_error).__name__})") from None
    except (aiohttp.ClientError, OSError) as error:
        cause = f"the connection to Slack at {address} broke ({type(error).__name__})"
        raise Unavailable(cause, uncertain=True) from None


def _refusal(response: object, address: str) -> PlatformError:
    if not isinstance(response, AsyncSlackResponse):
        return Unavailable(f"what answers at {address} is not Slack's API", uncertain=True)
    answer = response.data if isinstance(response.data, dict) else {}
    code, status = str(answer.get("error", ""))[:80], response.status_code
    if status == 429 or code in ("ratelimited", "rate_limited"):
        seconds = response.headers.get("Retry-After", "")
        return RetryAfter(int(seconds) if seconds.isdecimal() else 30)
    if status >= 500 or not code:
        return Unavailable(f"Slack at {address} answered {status}", uncertain=not 400 <= status < 500)
    if code in _BAD_TOKEN:
        return BadToken(code)
    if code in _PASSING or code in _MAY_HAVE_WORKED:
        return Unavailable(f"Slack is failing ({code})", uncertain=code in _MAY_HAVE_WORKED)
    if code == "missing_scope":
        return Forbidden(f"the Slack app lacks the scope {answer.get('needed')}. {ADD_SCOPE}")
    if code.startswith("restricted_action"):
        return Forbidden(f"the workspace doesn't let the bot write there ({code})")
    kind, cause = _KNOWN.get(code, (Rejected, f"Slack refused: {code}"))
    return kind(cause)
