"""The bottom of an interactive terminal: what is streaming, the line being typed, and a hint.

Finished messages are written above it, into the terminal's own scrollback.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Protocol, TextIO

from prompt_toolkit.application import Application, run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.data_structures import Size
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, is_done
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    CompletionsMenu,
    ConditionalContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import TextArea

from adapters.terminal.painter import harmless
from adapters.terminal.texts import say

_STYLE = Style.from_dict(
    {
        "faint": "ansibrightblack",
        "text-area.prompt": "ansigreen bold",
        "completion-menu": "bg:default ansicyan",
        "completion-menu.completion.current": "bg:default ansicyan bold reverse",
        "completion-menu.meta.completion": "bg:default ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default fg:default",
    }
)


class Chat(Protocol):
    """The prompt needs this much of the adapter."""

    @property
    def busy(self) -> bool: ...

    def live(self, height: int) -> str: ...

    def suggestions(self) -> Iterable[tuple[str, str]]:
        """Yields whole lines that might be typed, each with a description."""


class _Suggestions(Completer):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if not typed.startswith("/"):
            return
        wanted = typed.lower().replace("_", "-")
        for line, description in self._chat.suggestions():
            if line.startswith(wanted) and (" " in line) == (" " in typed):
                yield Completion(line, -len(typed), display_meta=harmless(description))


class Prompt:
    def __init__(self, chat: Chat, stdin: TextIO, stdout: TextIO) -> None:
        self._chat = chat
        self.entered: asyncio.Queue[str | None] = asyncio.Queue()
        """The queue holds each message typed, and None for each request to stop the answer."""
        self._live: tuple[Size, ANSI] | None = None
        """The painted draft is kept, so that typing doesn't format it again."""
        self._field = TextArea(prompt="   ❯  ", completer=_Suggestions(chat), dont_extend_height=True)
        self._field.window.get_line_prefix = lambda line, wrap: " " * 6 if line or wrap else ""
        self._app: Application[None] = Application(
            self._layout(),
            style=_STYLE,
            key_bindings=self._keys(),
            erase_when_done=True,
            min_redraw_interval=0.03,
            input=create_input(stdin),
            output=create_output(stdout),
        )

    @property
    def columns(self) -> int:
        return self._app.output.get_size().columns

    async def run(self, started: Callable[[], None]) -> None:
        """Runs until Ctrl-D, or until the terminal is closed."""
        with suppress(EOFError):
            await self._app.run_async(pre_run=started, set_exception_handler=False, handle_sigint=False)

    async def above(self, write: Callable[[], None]) -> None:
        """Calls `write` with the prompt out of the way."""
        # Each call waits for the one before, for ever if that was cancelled halfway.
        await asyncio.shield(run_in_terminal(write))

    def redraw(self) -> None:
        self._live = None
        self._app.invalidate()

    def offer(self, text: str) -> None:
        """Fills in the start of the next line, unless the person has begun typing."""
        if not self._field.text:
            self._field.document = Document(text)

    def _layout(self) -> Layout:
        def live() -> ANSI:
            if self._live is None or self._live[0] != self._app.output.get_size():
                size = self._app.output.get_size()
                self._live = size, ANSI(self._chat.live(max(1, size.rows - 10)))
            return self._live[1]

        def hint() -> str:
            return " " * 6 + say("keys_busy" if self._chat.busy else "keys")

        busy = Condition(lambda: self._chat.busy)
        rule = Window(height=1, char="─", style="class:faint")
        rows = [
            ConditionalContainer(Window(FormattedTextControl(live), dont_extend_height=True), busy),
            rule,
            self._field.window,
            rule,
            CompletionsMenu(max_height=8),
            ConditionalContainer(
                Window(FormattedTextControl(hint), height=1, style="class:faint"), ~has_completions & ~is_done
            ),
        ]
        return Layout(HSplit(rows, align=VerticalAlign.TOP), self._field)

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        buffer = self._field.buffer

        @keys.add("enter")
        def send(event: KeyPressEvent) -> None:
            if buffer.text.strip():
                self.entered.put_nowait(buffer.text)
                buffer.reset(append_to_history=True)

        @keys.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            buffer.insert_text("\n")

        @keys.add("c-c")
        def interrupt(event: KeyPressEvent) -> None:
            if buffer.text and not self._chat.busy:
                buffer.reset()
            else:
                self.entered.put_nowait(None)

        @keys.add("c-d", filter=Condition(lambda: not buffer.text))
        def leave(event: KeyPressEvent) -> None:
            event.app.exit()

        return keys
