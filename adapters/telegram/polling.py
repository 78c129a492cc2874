"""Polls for updates. aiogram's own loop is not used, as it acknowledges them before they are handled."""

import asyncio
import logging
import time
from typing import Any

from aiogram.methods import DeleteWebhook, TelegramMethod

from adapters.backoff import Backoff
from adapters.contract import BadToken, PlatformError
from adapters.telegram import retries
from adapters.telegram.api import Api
from adapters.telegram.errors import Conflict, says
from adapters.telegram.incoming import UpdateReceiver
from adapters.telegram.payloads import UPDATE_TYPES

log = logging.getLogger(__name__)

WAIT_SECONDS = 25
GRACE_SECONDS = 10.0
IDLE_SECONDS = 1.0
"""Polls that bring nothing new are at least this far apart, even if the server answers them at once."""
_GIVE_WAY_SECONDS = 0.005
"""The next poll waits this long, so that the work which the last one brought goes ahead of it."""

_RIVAL = "Another program is taking this bot's updates. Stop it, or give each its own bot."
_WEBHOOK = "Another program has set a webhook for this bot. Stop it and restart, or give each its own bot."


class _GetRawUpdates(TelegramMethod[list[dict[str, Any]]]):
    """Leaves the updates unparsed, so that a bad one can't fail its whole batch."""

    __returning__ = list[dict[str, Any]]
    __api_method__ = "getUpdates"

    offset: int | None
    timeout: int
    allowed_updates: list[str] = UPDATE_TYPES  # Without it, the filter last used would apply.


async def poll(api: Api, receiver: UpdateReceiver) -> None:
    backoff = Backoff(retries.FIRST_PAUSE, retries.LONGEST_PAUSE)
    offset: int | None = None
    wait = 0  # Calls don't wait until one has succeeded, so that a connection is reported at once.
    starting = True
    while True:
        began = time.monotonic()
        try:
            call = _GetRawUpdates(offset=offset, timeout=wait)
            updates = await (_first(api, call) if starting else api(call, wait + GRACE_SECONDS))
        except BadToken:
            raise
        except PlatformError as error:
            receiver.disconnected(_cause(error))
            offset, wait = None, 0
            await backoff.after(error)
            continue
        receiver.connected()
        await receiver.take(updates)
        if wait:
            backoff.reset()
        # An offset acknowledges all below it, and after an idle week ids start again anywhere. So it is
        # sent only once. If that call fails, the updates come again, and the host knows them by their keys.
        previous, offset = offset, _offset_after(updates)
        if wait and offset in (None, previous):
            await asyncio.sleep(began + IDLE_SECONDS - time.monotonic())
        elif updates:
            await asyncio.sleep(_GIVE_WAY_SECONDS)
        wait, starting = WAIT_SECONDS, False


def _offset_after(updates: list[dict[str, Any]]) -> int | None:
    ids = [update["update_id"] for update in updates if isinstance(update.get("update_id"), int)]
    return ids[-1] + 1 if ids else None


async def _first(api: Api, call: _GetRawUpdates) -> list[dict[str, Any]]:
    """Makes the first poll, and removes a webhook that is in its way.

    One found at the start is a leftover. One that appears later is in use, so it stays.
    """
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
