"""Acknowledges commands and presses at once, and answers them in private while their tokens last.

Tokens stay in memory. An event carries only a handle, which after a restart counts as lapsed.
"""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adapters.contract import Gone, Outgoing, PlatformError, Unavailable
from adapters.discord import payloads
from adapters.discord.errors import AlreadyDone
from adapters.discord.rest import Json, Rest
from adapters.recent import Recent

log = logging.getLogger(__name__)

COMMAND, COMPONENT, MODAL = 2, 3, 5
PLACEHOLDER_SECONDS = 15.0
"""The "thinking…" placeholder waits this long for an answer. A later one is a new message."""
_DEFER_REPLY, _DEFER_UPDATE, _SHOW_MODAL = 5, 6, 9
_ORIGINAL = "@original"


def user_of(interaction: Json) -> Json:
    user: Json = interaction.get("member", interaction)["user"]
    return user


def handle_of(interaction: Json) -> str:
    return f"{interaction['id']}:{user_of(interaction)['id']}"


def person_behind(handle: str) -> str:
    return handle.partition(":")[2]


@dataclass(slots=True)
class _OpenInteraction:
    application: str
    token: str = field(repr=False)
    acknowledged: asyncio.Task[None]
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    placeholder: asyncio.TimerHandle | None = None
    """The timer is set while "thinking…" is on screen."""
    sent: dict[str, str] = field(default_factory=dict)
    """This maps `Outgoing.key` to a message id, since these requests take no nonce."""


class Interactions:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self._open: Recent[_OpenInteraction] = Recent(2048)
        self._ephemeral: Recent[tuple[_OpenInteraction, str]] = Recent(2048)
        """This maps a message's id to the interaction that can edit it, and to its name there."""
        self._tasks: set[asyncio.Task[None]] = set()

    def acknowledge(self, interaction: Json) -> bool:
        """Starts the response without waiting for it. Returns False if the host has nothing to hear yet."""
        kind, message = interaction["type"], interaction.get("message", {})
        if kind not in (COMMAND, COMPONENT, MODAL):
            return False
        if kind == COMPONENT and interaction["data"]["custom_id"].startswith(payloads.WANTS_TEXT):
            modal = payloads.modal(interaction["data"]["custom_id"], message)
            self._start(self._respond(interaction, {"type": _SHOW_MODAL, "data": modal}))
            return False
        response: Json = {"type": _DEFER_UPDATE}
        if kind == COMMAND:
            response = {"type": _DEFER_REPLY, "data": {"flags": payloads.EPHEMERAL}}
        handle = handle_of(interaction)
        acknowledged = self._start(self._respond(interaction, response))
        opened = self._open[handle] = _OpenInteraction(
            interaction["application_id"], interaction["token"], acknowledged
        )
        if kind == COMMAND:
            opened.placeholder = asyncio.get_running_loop().call_later(
                PLACEHOLDER_SECONDS, self.dismiss, handle
            )
        elif message.get("flags", 0) & payloads.EPHEMERAL:
            self._ephemeral[message["id"]] = (opened, _ORIGINAL)
        return True

    async def whisper(self, handle: str, message: Outgoing) -> str:
        """Send an ephemeral message. Raises `Gone` if the interaction has lapsed."""
        if not (opened := self._open.get(handle)):
            raise Gone("the interaction has lapsed")
        async with opened.turn:
            if message.key in opened.sent:
                return opened.sent[message.key]
            if opened.placeholder:
                sent = await self._call(opened, "PATCH", _ORIGINAL, payloads.edited(message), message.file)
                opened.placeholder.cancel()
                opened.placeholder = None
            else:
                body = payloads.new(message)
                body["flags"] |= payloads.EPHEMERAL
                sent = await self._call(opened, "POST", "", body, message.file)
            if message.key:
                opened.sent[message.key] = sent["id"]
        self._ephemeral[sent["id"]] = (opened, sent["id"])
        return str(sent["id"])

    def is_ephemeral(self, message_id: str) -> bool:
        return message_id in self._ephemeral

    async def change(self, method: str, message_id: str, body: Json | None = None) -> None:
        """Edit or delete an ephemeral message."""
        opened, name = self._ephemeral[message_id]
        await self._call(opened, method, name, body)

    def dismiss(self, handle: str) -> None:
        """Take a command's placeholder off the screen, without waiting."""
        if (opened := self._open.get(handle)) and opened.placeholder:
            self._start(self._remove_placeholder(opened))

    async def close(self) -> None:
        for opened in self._open.values():
            if opened.placeholder:
                opened.placeholder.cancel()
        self._open.clear()
        self._ephemeral.clear()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _respond(self, interaction: Json, response: Json) -> None:
        path = "/interactions/{webhook_id}/{webhook_token}/callback"
        ids: Json = {"webhook_id": interaction["id"], "webhook_token": interaction["token"]}
        try:
            with suppress(AlreadyDone):
                try:
                    await self._rest.call("POST", path, response, **ids)
                except Unavailable:  # The gateway's own retry would miss Discord's 3 s deadline.
                    await self._rest.call("POST", path, response, **ids)
        except PlatformError as error:
            log.warning("Couldn't acknowledge a command or press: %s", error)

    async def _remove_placeholder(self, opened: _OpenInteraction) -> None:
        async with opened.turn:
            if opened.placeholder:
                opened.placeholder.cancel()
                opened.placeholder = None
                with suppress(PlatformError):  # Only one person sees it, and it lapses by itself.
                    await self._call(opened, "DELETE", _ORIGINAL)

    async def _call(
        self,
        opened: _OpenInteraction,
        method: str,
        message: str,
        body: Json | None = None,
        file: Path | None = None,
    ) -> Any:
        await asyncio.wait([opened.acknowledged])
        path = "/webhooks/{webhook_id}/{webhook_token}" + ("/messages/{message}" if message else "")
        ids: Json = {"webhook_id": opened.application, "webhook_token": opened.token, "message": message}
        return await self._rest.call(method, path, body, file=file, **ids)
