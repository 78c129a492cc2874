"""`sidegate attach`: the terminal chat, with the running gateway as its host."""

import asyncio
import math
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from adapters.contract import Act, Forbidden, MenuCommand, PlatformError
from adapters.desk import wire
from adapters.desk.wire import Link, Refused, Result
from gateway.cli import platforms
from gateway.cli.desk_link import joined, no_gateway
from gateway.cli.errors import CommandError
from gateway.cli.home import settings_or_refusal

_RETRY_SECONDS = 0.3
_PATIENCE_SECONDS = 60
"""A script waits so long for a gateway to come back, and a person for as long as they like."""
_TO = MenuCommand(
    name="to",
    description={
        "en": "Read or write to a conversation of another place",
        "zh": "查看别处的对话，或向它发消息",
    },
)


def attach(account: str, *, wait: bool) -> None:
    asyncio.run(Attachment(settings_or_refusal(running=False).data_dir, account, wait=wait).run())


class Attachment:
    def __init__(self, data_dir: Path, account: str, *, wait: bool) -> None:
        self.commands: Sequence[MenuCommand] = ()
        self._data_dir, self._account, self._wait = data_dir, account, wait
        self._terminal = platforms.terminal()
        self._link: Link | None = None
        self._up = asyncio.Event()
        self._prompting = asyncio.Event()
        self._began = time.time()
        self._watching = False
        self._broken: Forbidden | None = None

    async def run(self) -> None:
        tasks = asyncio.create_task(self._stay_joined()), asyncio.create_task(self._converse())
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
            if self._broken:
                raise self._broken
        except (Refused, PlatformError) as error:
            raise CommandError(str(error)) from None
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def connected(self) -> None:
        self._prompting.set()

    async def accept(self, events: Sequence[Act]) -> None:
        """Passes what was typed on to the gateway.

        A line that a restart cuts off is sent again, and its key keeps it from counting twice.
        """
        if not (self._watching or self._terminal.interactive):
            await self._call(self._watch())
            self._watching = True
        for act in events:
            if self._terminal.interactive and not self._link:
                return await self._terminal.notice("not_sent")
            if text := (await self._call(wire.Enter(act=act))).text:
                await self._terminal.note(text)

    async def settled(self) -> None:
        await self._call(wire.Settle(turns=self._wait or self._terminal.interactive))

    async def _converse(self) -> None:
        await self._up.wait()
        await self._terminal.run(self)
        if not (self._watching or self._terminal.interactive):  # An empty script is shown what waits.
            await self._call(wire.Watch(since=0, inbox=True))
            await self._call(wire.Settle(turns=False))

    def _watch(self) -> wire.Watch:
        """Makes the request to watch the gateway's messages.

        A script's output has only what came since it began.
        """
        person = self._terminal.interactive
        return wire.Watch(since=0 if person else self._began, inbox=person, again=self._watching)

    async def _stay_joined(self) -> None:
        terminal, give_up_at = self._terminal, 0.0
        while True:
            with suppress(ConnectionError):
                async with joined(self._data_dir, self._account, self._show) as gateway:
                    self._account, self.commands = gateway.welcome.text, (*gateway.welcome.commands, _TO)
                    if self._watching:
                        await gateway.link.call(self._watch())
                    self._link = gateway.link
                    self._up.set()
                    if terminal.interactive:
                        await self._prompting.wait()
                        await terminal.notice("attached", account=self._account)
                    if terminal.interactive and not self._watching:
                        await gateway.link.call(self._watch())
                        self._watching = True
                    await asyncio.shield(gateway.reading)
            if self._link:
                self._link = None
                self._up.clear()
                if self._broken:
                    return
                give_up_at = time.monotonic() + (math.inf if terminal.interactive else _PATIENCE_SECONDS)
                terminal.forget_progress()
                if terminal.interactive:
                    await terminal.notice("detached")
                else:
                    print(f"The gateway has gone. Waiting {_PATIENCE_SECONDS} s for it.", file=sys.stderr)
            if time.monotonic() > give_up_at:
                raise no_gateway(self._data_dir)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _call(self, call: wire.Call) -> Result:
        while True:
            await self._up.wait()
            with suppress(ConnectionError):
                if self._link:
                    return await self._link.call(call)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _show(self, call: wire.Call) -> Result:
        terminal = self._terminal
        try:
            match call:
                case wire.Put(edited=True):
                    await terminal.edit(terminal.place, call.id, call.message)
                case wire.Put():
                    await terminal.put(call.id, call.message)
                case wire.Remove():
                    await terminal.delete(terminal.place, call.id)
                case wire.Draft():
                    await terminal.preview(terminal.place, call.number, call.body)
        except PlatformError as error:
            if isinstance(error, Forbidden) and self._link:  # The output is closed.
                self._broken = error
                self._link.close()
            raise Refused(str(error)) from None
        return Result()
