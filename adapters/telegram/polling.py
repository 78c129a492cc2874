"""Long polling. aiogram's own loop acknowledges updates before they are handled, so this one replaces it."""

import logging
from typing import Any

from aiogram.methods import DeleteWebhook, TelegramMethod

from adapters.contract import PlatformError
from adapters.telegram.api import Api
from adapters.telegram.errors import Conflict, Unauthorized, says
from adapters.telegram.incoming import UPDATE_TYPES, Intake
from adapters.telegram.retries import Backoff

log = logging.getLogger(__name__)

WAIT_SECONDS = 25
GRACE_SECONDS = 10.0

_RIVAL = "Another program is taking this bot's updates. Stop it, or give each its own bot."
_WEBHOOK = "Another program has set a webhook for this bot. Stop it and restart, or give each its own bot."


class _GetRawUpdates(TelegramMethod[list[dict[str, Any]]]):
    """Leaves the updates unparsed, so that a bad one can't fail its whole batch."""

    __returning__ = list[dict[str, Any]]
    __api_method__ = "getUpdates"

    offset: int | None
    timeout: int
    allowed_updates: list[str] = UPDATE_TYPES  # left out, whatever filter was last used would apply


async def poll(api: Api, intake: Intake) -> None:
    backoff = Backoff()
    offset: int | None = None
    wait = 0  # until a call has succeeded, so that it is known at once
    starting = True
    while True:
        try:
            call = _GetRawUpdates(offset=offset, timeout=wait)
            updates = await (_first(api, call) if starting else api(call, wait + GRACE_SECONDS))
        except Unauthorized:
            raise
        except PlatformError as error:
            intake.disconnected(_cause(error))
            offset, wait = None, 0
            await backoff.after(error)
            continue
        intake.connected()
        await intake.take(updates)
        if wait:
            backoff = Backoff()
        # An offset acknowledges all below it, and after an idle week ids start again anywhere. So it is
        # sent only once. If that call fails, the updates come again, and the host knows them by their keys.
        offset = updates[-1]["update_id"] + 1 if updates else None
        wait, starting = WAIT_SECONDS, False


async def _first(api: Api, call: _GetRawUpdates) -> list[dict[str, Any]]:
    """A webhook found at the start is left over. One that appears later is someone's, and stays."""
    try:
        return await api(call, GRACE_SECONDS)
    except Conflict as error:
        if not says(error, "webhook"):
            raise
    await api(DeleteWebhook())
    log.warning("Removed the bot's webhook in order to poll; the updates that were waiting are kept")
    return await api(call, GRACE_SECONDS)


def _cause(error: PlatformError) -> str:
    if isinstance(error, Conflict):
        return _WEBHOOK if says(error, "webhook") else _RIVAL
    return str(error)
