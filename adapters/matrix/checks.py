"""Checks a bot for `sidegate doctor` and `sidegate setup`, and changes nothing on its server."""

from urllib.parse import quote, urlsplit

from adapters.contract import BadToken, Misconfigured, PlatformError
from adapters.diagnosis import Finding
from adapters.matrix.api import AccountLocked, Homeserver
from adapters.matrix.identity import FOREIGN_KEYS, LOG_IN_AGAIN, UNSIGNED, Identity
from adapters.matrix.keys import store_file
from adapters.spec import Surroundings

_TOKEN, _ENCRYPTION = "Matrix token", "Matrix encryption"


async def check(url: str, token: str, around: Surroundings, *, rate_limit: bool = False) -> list[Finding]:
    """Checks the token and the device's keys.

    The first finding is the token's, and the only one if it failed.
    """
    async with Homeserver(url, token, around.proxy) as server:
        try:
            identity = await Identity.of_token(server, around.state)
            device, signed = await identity.published()
            foreign = not device and await identity.is_foreign()
        except AccountLocked as error:
            return [Finding(_TOKEN, "failed", f"Not checked: {error}", "Ask them to unlock it")]
        except (BadToken, Misconfigured) as error:
            return [Finding(_TOKEN, "failed", f"{server.address} can't use it: {error}", LOG_IN_AGAIN)]
        except PlatformError as error:
            fix = "Check the network, SIDEGATE_PROXY and SIDEGATE_MATRIX_URL, then try again"
            return [Finding(_TOKEN, "failed", f"Not checked: {error}", fix)]
    if foreign:
        keys = Finding(_ENCRYPTION, "warning", UNSIGNED, LOG_IN_AGAIN)
    elif not device:
        keys = Finding(_ENCRYPTION, "ok", "The device's keys will be made at the first start")
    elif not store_file(around.state, identity.user, identity.device).exists():
        keys = Finding(_ENCRYPTION, "failed", FOREIGN_KEYS, LOG_IN_AGAIN)
    elif signed:
        keys = Finding(_ENCRYPTION, "ok", f"The device {identity.device} is cross-signed")
    else:
        keys = Finding(_ENCRYPTION, "warning", UNSIGNED, LOG_IN_AGAIN)
    found = [Finding(_TOKEN, "ok", f"The bot is {identity.user}, at {server.address}"), keys]
    return [*found, _rate(url, identity.user)] if rate_limit else found


def _rate(url: str, bot: str) -> Finding:
    """Warns of Synapse's rate limit, and says how to lift it.

    Only a server's admin can read an account's limit, so this goes by the setting.
    """
    server = urlsplit(url)
    origin = f"{server.scheme}://{server.netloc.rpartition('@')[2]}"
    address = f"{origin}/_synapse/admin/v1/users/{quote(bot, safe='@:')}"
    return Finding(
        "Matrix rate limit",
        "warning",
        "The bot keeps to Synapse's default of a message every 5 s in all rooms, so a team will wait",
        'On your own Synapse, exempt it: curl -X POST -H "Authorization: Bearer $ADMIN_TOKEN" '
        f"""-d '{{"messages_per_second": 0, "burst_count": 0}}' '{address}/override_ratelimit' """
        "and then set SIDEGATE_MATRIX_RATE_LIMIT=false",
    )
