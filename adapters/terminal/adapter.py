"""The adapter contract on a pair of streams."""

import asyncio
import io
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TextIO

from platformdirs import user_downloads_path

from adapters.contract import (
    Act,
    Attachment,
    Capabilities,
    Forbidden,
    MenuCommand,
    Outgoing,
    Part,
    Place,
    Pressed,
    Rejected,
    Unsupported,
)
from adapters.terminal.painter import Painter
from adapters.terminal.scrollback import PLACE, Mistyped, Scrollback, new_id
from adapters.terminal.texts import language, say

if TYPE_CHECKING:
    from adapters.terminal.prompt import Prompt

_DRAFT_SECONDS = 30


class Host(Protocol):
    """The terminal needs this much of a gateway, which may be another process."""

    @property
    def commands(self) -> Sequence[MenuCommand]: ...

    async def accept(self, events: Sequence[Act]) -> None: ...

    def connected(self) -> None: ...

    async def settled(self) -> None: ...


class TerminalAdapter:
    """The chat is interactive when both streams are a terminal. Otherwise each line read is a message."""

    name = "terminal"
    place = PLACE
    capabilities = Capabilities(drafts=True, upload_limit=2**31, download_limit=0)

    def __init__(
        self, stdin: TextIO | None = None, stdout: TextIO | None = None, *, files: Path | None = None
    ) -> None:
        """Prepares the terminal. `files` is the folder that keeps the files sent."""
        self._stdin, self._stdout = stdin or sys.stdin, stdout or sys.stdout
        self._files = files or user_downloads_path() / "sidegate"
        for stream in (self._stdin, self._stdout):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")
        self._scrollback = Scrollback()
        self._commands: Sequence[MenuCommand] = ()
        self._drafts: dict[int, tuple[str, asyncio.TimerHandle]] = {}
        self._quiet: dict[str, Outgoing] = {}
        """Quiet messages, such as a status line, are kept out of the scrollback while they may change."""
        self._holding = asyncio.Event()
        self._prompt: Prompt | None = None
        if self._stdin.isatty() and self._stdout.isatty() and os.environ.get("TERM") != "dumb":
            from adapters.terminal import prompt

            self._prompt = prompt.Prompt(self, self._stdin, self._stdout)
        self._painter = Painter(self._stdout, screen=self._prompt is not None)

    async def run(self, host: Host) -> None:
        self._commands = host.commands
        if self._prompt:
            await self._converse(host, self._prompt)
            return
        host.connected()
        while line := await _next_line(self._stdin):
            if line := line.removeprefix("\ufeff").rstrip():
                await self._enter(host, line)
                await self._settle(host)

    def split(self, markdown: str) -> list[Part]:
        """Returns one part. A terminal has no longest message, and formats each for its width when shown."""
        return [Part(markdown)]

    async def send(self, place: Place, message: Outgoing) -> str:
        await self.put(message_id := new_id(), message)
        return message_id

    async def put(self, message_id: str, message: Outgoing) -> None:
        if self._scrollback.get(message_id):  # A restart has cut off the word that it was shown.
            return await self._publish(message_id, message)
        if message.quiet and not (message.file or message.wants_reply):
            return self._hold(message_id, message)
        saved = str(await asyncio.to_thread(self._keep, message.file)) if message.file else ""
        for draft in list(self._drafts):
            self._end_draft(draft)
        shown = self._scrollback.put(message_id, message)
        answers = self._scrollback.earlier_line(message.reply_to)
        await self._show(self._paint.message(shown, answers=answers, saved=saved))
        if message.wants_reply and self._prompt:
            self._prompt.offer(f"/{shown.number} ")

    async def edit(self, place: Place, message_id: str, message: Outgoing) -> None:
        """Shows what is new again under the same number, since scrollback can't be changed."""
        if message.quiet or (message_id in self._quiet and not message.buttons):
            self._hold(message_id, message)
        else:
            await self._publish(message_id, message)

    async def delete(self, place: Place, message_id: str) -> None:
        self._scrollback.remove(message_id)
        self._quiet.pop(message_id, None)
        self._redraw()

    async def preview(self, place: Place, draft: int, body: Part | None) -> None:
        if not self._prompt:
            return
        if draft in self._drafts:
            self._drafts[draft][1].cancel()
        expiry = asyncio.get_running_loop().call_later(_DRAFT_SECONDS, self._end_draft, draft)
        self._drafts[draft] = (body or "", expiry)
        self._redraw()

    async def toast(self, press: Pressed, text: str) -> None:
        if text:
            await self.note(text)

    async def note(self, text: str) -> None:
        await self._show(self._paint.note(text))

    async def notice(self, name: str, **values: object) -> None:
        await self.note(say(name, **values))

    def forget_progress(self) -> None:
        """Drops the drafts and quiet messages of a gateway that has gone, which will not be finished."""
        self._quiet.clear()
        for draft in list(self._drafts):
            self._end_draft(draft)
        self._redraw()

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        raise Rejected("the terminal takes no attachments; put the file in the workspace instead")

    async def open_thread(self, place: Place, title: str, key: str, message_id: str = "") -> Place:
        raise Unsupported("the terminal has no threads")

    async def close_thread(self, place: Place) -> None:
        """Does nothing, since the terminal has no threads to close."""

    async def open_dm(self, user: str) -> Place:
        return PLACE

    async def is_member(self, place: Place, user: str) -> bool:
        return user == PLACE.chat

    async def roles(self, server: str, user: str) -> tuple[str, ...]:
        return ()

    def link(self, place: Place, message_id: str = "") -> str | None:
        return None

    @property
    def interactive(self) -> bool:
        return self._prompt is not None

    @property
    def busy(self) -> bool:
        return bool(self._drafts or self._quiet)

    def live(self, height: int) -> str:
        drafts = [text for text, _ in self._drafts.values()]
        return self._paint.live(drafts, list(self._quiet.values()), height)

    def suggestions(self) -> Iterator[tuple[str, str]]:
        for command in self._commands:
            yield f"/{command.name}", command.description[language()]
            yield from ((f"/{command.name} {choice}", "") for choice in command.choices)
        yield from ((handle, button.label) for handle, button in self._scrollback.buttons())

    async def _converse(self, host: Host, prompt: "Prompt") -> None:
        async def feed() -> None:
            while True:
                if (line := await prompt.entered.get()) is None:
                    await host.accept([self._scrollback.stop()])
                else:
                    await self._show(self._paint.typed(line))
                    await self._enter(host, line)
                prompt.entered.task_done()

        async def settle() -> None:
            while True:
                await self._holding.wait()
                await self._settle(host)

        await self._show(self._paint.welcome())
        async with asyncio.TaskGroup() as tasks:
            feeding, settling = tasks.create_task(feed()), tasks.create_task(settle())
            await prompt.run(host.connected)
            await prompt.entered.join()
            feeding.cancel()
            settling.cancel()

    async def _enter(self, host: Host, line: str) -> None:
        try:
            await host.accept([self._scrollback.read(line)])
        except Mistyped as mistake:
            await self.note(str(mistake))

    async def _settle(self, host: Host) -> None:
        """Waits until all is answered, and then shows for good each quiet message that is left."""
        await host.settled()
        self._holding.clear()
        while self._quiet:
            await self._publish(*next(iter(self._quiet.items())))

    async def _publish(self, message_id: str, message: Outgoing) -> None:
        self._quiet.pop(message_id, None)
        self._redraw()
        earlier = self._scrollback.get(message_id)
        shown = self._scrollback.put(message_id, message)
        if not earlier or earlier.message.body != message.body:
            await self._show(self._paint.message(shown))
        elif shown.buttons and shown.buttons != earlier.buttons:
            await self._show(self._paint.message(shown, body=False))

    @property
    def _paint(self) -> Painter:
        """Returns the painter, set to the width that the window has now."""
        if self._prompt:
            self._painter.columns = self._prompt.columns
        return self._painter

    async def _show(self, painted: str) -> None:
        def write() -> None:
            try:
                self._stdout.write(painted)
                self._stdout.flush()
            except OSError as error:
                raise Forbidden(f"can't write to the output: {error.strerror}") from error

        if self._prompt:
            await self._prompt.above(write)
        else:
            write()

    def _hold(self, message_id: str, message: Outgoing) -> None:
        self._quiet[message_id] = message
        self._holding.set()
        self._redraw()

    def _end_draft(self, draft: int) -> None:
        self._drafts.pop(draft)[1].cancel()
        self._redraw()

    def _redraw(self) -> None:
        if self._prompt:
            self._prompt.redraw()

    def _keep(self, file: Path) -> Path:
        """Copies the file under its own name, or a numbered one if that is taken."""
        names = (f"{file.stem}-{number}{file.suffix}" if number > 1 else file.name for number in count(1))
        try:
            self._files.mkdir(parents=True, exist_ok=True)
            target = next(path for name in names if not os.path.lexists(path := self._files / name))
            with file.open("rb") as source, target.open("xb") as copy:
                shutil.copyfileobj(source, copy)
        except OSError as error:
            raise Rejected(f"can't save {file.name} in {self._files}: {error.strerror}") from error
        return target


async def _next_line(stream: TextIO) -> str:
    """Reads a line on a daemon thread, which doesn't hold up the exit, since a read can't be cancelled."""
    line: Future[str] = Future()

    def read() -> None:
        if line.set_running_or_notify_cancel():
            try:
                line.set_result(stream.readline())
            except (OSError, ValueError) as error:
                line.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)
