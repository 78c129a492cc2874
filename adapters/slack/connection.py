"""Stays connected, and gives the host each chat's events in order: first those missed, then the new ones.

An envelope is acknowledged only once its event is on disk. Slack waits three seconds for that, so an event
whose turn is slow to come is kept in `waiting` meanwhile.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakValueDictionary

from adapters.backoff import Backoff
from adapters.contract import BadToken, Host, Inbound, Misconfigured, PlatformError, Said
from adapters.slack import blocks, history, retries
from adapters.slack.api import Json, SlackApi
from adapters.slack.events import SlackEvents
from adapters.slack.interactions import SlackInteractions
from adapters.slack.manifest import ADD_SCOPE
from adapters.slack.socket_mode import SlackSocket
from adapters.slack.waiting import Heard, WaitingEvents

log = logging.getLogger(__name__)

_Source = Callable[[], Awaitable[list[Inbound]]]

_NOT_UNDERSTOOD = "Skipped something from Slack that Sidegate doesn't understand"
ACKNOWLEDGE_AFTER = 1.0
_CHATS_AT_ONCE = 20
_CHAT_SECONDS = 1.5
"""Slack allows 50 readings of history a minute, so the chats that were idle longest wait their turn."""


class SlackConnection:
    def __init__(
        self, host: Host, api: SlackApi, events: SlackEvents, interactions: SlackInteractions
    ) -> None:
        self._host = host
        self._api = api
        self._events = events
        self._interactions = interactions
        self._backoff = Backoff(retries.FIRST_PAUSE, retries.LONGEST_PAUSE)
        self._tasks = asyncio.TaskGroup()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._waiting = WaitingEvents(host)
        self._left_over: dict[str, Heard] = {}
        self._backlogs: dict[str, history.Backlog] = {}
        self._read_until: dict[str, str] = {}
        """The host notes only messages for the bot. Another, read anew after an edit, might become one."""

    async def run(self) -> None:
        self._left_over = await self._waiting.load()
        try:
            async with self._tasks:
                self._tasks.create_task(self._stay_connected())
                raise Misconfigured(f"{await self._api.rejection}.")
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _stay_connected(self) -> None:
        while True:
            try:
                await self._sign_in()
                backlogs = history.backlogs(await self._host.last_seen())
                await SlackSocket(self._api, partial(self._heard, backlogs)).listen()
            except BadToken as error:
                raise Misconfigured(f"{error}.") from None
            except Misconfigured:
                raise
            except PlatformError as error:
                self._host.disconnected(str(error))
                await self._backoff.after(error)

    async def _sign_in(self) -> None:
        known, me = self._api.me, await self._api.sign_in()
        if "chat:write" in me.missing_scopes:
            raise Misconfigured(f"The Slack app lacks the scope chat:write. {ADD_SCOPE}.")
        if me != known:
            log.info("Signed in to Slack as %s in %s", me.name, me.workspace)
            for scope in me.missing_scopes:
                log.warning("The Slack app lacks the scope %s. %s", scope, ADD_SCOPE)

    def _heard(self, backlogs: dict[str, history.Backlog], socket: SlackSocket, envelope: Json) -> None:
        if envelope["type"] == "hello":
            self._backoff.reset()
            self._backlogs |= backlogs
            for position, chat in enumerate(backlogs):
                self._tasks.create_task(self._catch_up(chat, (position - _CHATS_AT_ONCE) * _CHAT_SECONDS))
            for key in list(self._left_over):
                self._tasks.create_task(self._in_turn(key, self._left_over.pop(key)))
            self._host.connected()
        elif "envelope_id" in envelope:
            self._tasks.create_task(self._take(socket, envelope))

    async def _take(self, socket: SlackSocket, envelope: Json) -> None:
        loop, key, heard = asyncio.get_running_loop(), envelope["envelope_id"], None
        due = loop.time() + ACKNOWLEDGE_AFTER
        try:
            heard = await self._understand(envelope)
        except (KeyError, ValueError):
            log.exception(_NOT_UNDERSTOOD)
        if heard:
            storing = self._tasks.create_task(self._in_turn(key, heard))
            await asyncio.wait([storing], timeout=max(0, due - loop.time()))
            if not storing.done():
                await self._waiting.keep(key, heard)
            elif storing.cancelled() or storing.exception():
                return
        await socket.acknowledge(envelope)

    async def _understand(self, envelope: Json) -> Heard | None:
        """Turns an envelope into a message, a command or a press.

        Nothing is awaited before a message joins its chat's line, which is what keeps the order.
        """
        payload = envelope.get("payload", {})
        match envelope["type"], payload:
            case "events_api", {"event": {"type": "message", "channel": chat} as event}:
                return Heard("message", chat, event)
            case "slash_commands", {"channel_id": chat}:
                needed = ("channel_id", "user_id", "text", "trigger_id")
                return Heard("command", chat, {name: payload[name] for name in needed})
            case "interactive", {"type": "view_submission", "view": view}:
                press, text = blocks.submission(view)
                return Heard("press", press["channel"], press, text)
            case "interactive", {"type": "block_actions", "actions": [{"value": _} as action]}:
                press = self._interactions.press_of(payload)
                if not (blocks.wants_text(action) and await self._interactions.ask_for_text(action, press)):
                    return Heard("press", press["channel"], press)
        return None

    async def _in_turn(self, key: str, heard: Heard) -> None:
        await self._store(heard.chat, partial(self._translate, heard))
        await self._waiting.forget(key)

    async def _translate(self, heard: Heard) -> list[Inbound]:
        match heard.kind:
            case "message":
                return await self._events.event(heard.content)
            case "command":
                return await self._events.command(heard.content)
            case "press":
                return await self._events.press(heard.content, heard.text)

    async def _catch_up(self, chat: str, delay: float) -> None:
        await asyncio.sleep(delay)
        await self._store(chat, None)

    async def _store(self, chat: str, source: _Source | None) -> None:
        async with self._turns.setdefault(chat, asyncio.Lock()):
            if backlog := self._backlogs.pop(chat, None):
                backlog.since = max(backlog.since, self._read_until.get(chat, ""))
                await self._accept(chat, await _read(partial(self._missed, chat, backlog)))
            if source:
                await self._accept(chat, await _read(source))

    async def _accept(self, chat: str, events: list[Inbound]) -> None:
        if events:
            await self._host.accept(events)
        if read := [each.message for each in events if isinstance(each, Said)]:
            self._read_until[chat] = max(self._read_until.get(chat, ""), *read)

    async def _missed(self, chat: str, backlog: history.Backlog) -> list[Inbound]:
        messages = await history.missed(self._api, chat, backlog)
        return [
            event for each in messages for event in await _read(partial(self._events.message, chat, each))
        ]


async def _read(source: _Source) -> list[Inbound]:
    try:
        return await retries.patiently(source)
    except PlatformError as error:
        log.warning("Couldn't read from Slack: %s", error)
    except Exception:
        log.exception(_NOT_UNDERSTOOD)
    return []
