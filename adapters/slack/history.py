"""Reads what people wrote while no socket was listening. Slack repeats an event for only five minutes."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from adapters.contract import Gone, Place
from adapters.slack.api import Json, SlackApi
from adapters.slack.retries import patiently

log = logging.getLogger(__name__)

PLACES = 100
MESSAGES = 600
"""At most this many are read in a chat, and in each of its threads."""
_PAGE = 200
_DAY = 86_400


@dataclass(slots=True)
class Backlog:
    """What a chat may have missed. Its messages are accepted in order, so one moment serves its threads."""

    since: str
    threads: list[str] = field(default_factory=list)


def backlogs(last_seen: Mapping[Place, str]) -> dict[str, Backlog]:
    found: dict[str, Backlog] = {}
    for place, last in islice(last_seen.items(), PLACES):
        backlog = found.setdefault(place.chat, Backlog(""))
        backlog.since = max(backlog.since, last)
        backlog.threads += filter(None, [place.thread])
    for backlog in found.values():
        backlog.since = backlog.since or f"{time.time() - _DAY:.6f}"
    return found


async def missed(api: SlackApi, channel: str, backlog: Backlog) -> list[Json]:
    """Returns the messages, oldest first. Older ones are listed too, since they tell of new replies."""
    since = backlog.since
    listed = await _pages(api, "conversations.history", since, channel=channel)
    latest_replies = {each["ts"]: each.get("latest_reply", "") for each in listed}
    active = [thread for thread, latest in latest_replies.items() if latest > since]
    for thread in active + [each for each in backlog.threads if each not in latest_replies]:
        with suppress(Gone):
            listed += await _pages(api, "conversations.replies", "", channel=channel, ts=thread, oldest=since)
    messages = {each["ts"]: each for each in listed if each["ts"] > since}
    return [messages[moment] for moment in sorted(messages)]


async def _pages(api: SlackApi, method: str, back_to: str, **arguments: str) -> list[Json]:
    found: list[Json] = []
    cursor = ""
    while len(found) < MESSAGES:
        page = await patiently(partial(api.call, method, limit=_PAGE, cursor=cursor, **arguments))
        found += page["messages"]
        cursor = page.get("response_metadata", {}).get("next_cursor", "")
        if not cursor or (found and found[-1]["ts"] <= back_to):
            return found
    log.warning("Read only %d of the missed messages in Slack's %s", MESSAGES, arguments["channel"])
    return found
