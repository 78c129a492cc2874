"""Messages as text for a terminal. All text from outside enters through `_text`, never as rich markup."""

import re
from typing import TextIO

from rich.console import Console
from rich.style import Style as Look
from rich.text import Text

from adapters.contract import Outgoing
from adapters.markdown import tail
from adapters.markdown.parse import parse
from adapters.markdown.runs import Run, Style, lines_of, text_of
from adapters.terminal.scrollback import Shown
from adapters.terminal.texts import say

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARGIN = re.compile(r"[ │]*(?:[•◦▪+] |\d{1,9}[.)] )*")
_WIDEST = 110
_GUTTER = 6


def harmless(text: str) -> str:
    """Spells out the characters that would command the terminal, or reorder its text."""
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)


class Painter:
    """A painter colours and wraps text for a screen, and does neither for a pipe."""

    def __init__(self, stdout: TextIO, *, screen: bool) -> None:
        self._screen = screen
        self._console = Console(file=stdout)
        self.columns = 80

    def welcome(self) -> str:
        title = _text("Sidegate", "bold cyan")
        return self._finish([title, *self._wrapped(_text(say("welcome"), "dim"), self._width), Text()])

    def typed(self, line: str) -> str:
        return self._finish([*self._beside(Text("   ❯  ", "bold green"), [_text(line, "bold")]), Text()])

    def note(self, text: str) -> str:
        return self._finish([*self._beside(Text(" " * _GUTTER), [_text(text, "yellow")]), Text()])

    def message(self, shown: Shown, *, answers: str = "", saved: str = "", body: bool = True) -> str:
        """Paints a message. `answers` is the line that it replies to, and `saved` where its file is."""
        message = shown.message
        lines = [_text(message.label, "bold magenta")] if message.label else []
        if answers:
            lines.append(self._one_line(f"↳ {answers}"))
        if body:
            lines += self._body(message.body)
        if saved:
            lines.append(_text(say("saved", path=saved), "green"))
        lines += self._buttons(shown)
        if self._screen:
            bar = ("│ ", "magenta" if message.label else "cyan")
            gutter = Text.assemble((f"/{shown.number}".rjust(3) + " ", "dim"), bar)
            lines = self._beside(gutter, lines, Text.assemble(" " * (len(gutter) - 2), bar))
        elif message.label or message.buttons or message.wants_reply:
            lines.insert(0, Text(f"/{shown.number}"))
        return self._finish([*lines, Text()])

    def live(self, drafts: list[str], statuses: list[Outgoing], height: int) -> str:
        """Paints what is still changing. The drafts share the height, and each shows its end."""
        lines = []
        for draft in drafts:
            body = [
                Text.assemble(("    ┊ ", "cyan"), line) for line in self._body(tail(draft, height * _WIDEST))
            ]
            lines += body[-max(1, height // len(drafts)) :]
        waiting = [" · ".join(filter(None, [held.label, text_of(parse(held.body))])) for held in statuses]
        for status in waiting or ([] if lines else [say("thinking")]):
            lines.append(Text.assemble(("    • ", "cyan"), self._one_line(status)))
        return self._finish(lines)

    @property
    def _width(self) -> int:
        return max(10, min(self.columns, _WIDEST) - _GUTTER - 1)

    def _body(self, markdown: str) -> list[Text]:
        runs = parse(markdown, self._width if self._screen else _WIDEST)
        return [text for line in lines_of(runs) for text in self._line(line)] if runs else []

    def _line(self, runs: list[Run]) -> list[Text]:
        style = runs[0].style
        quote = Text.assemble(("▎ " if self._screen else "> ", "dim")) if style.quote else Text()
        if style.language is not None:
            text, margin = self._code(runs[0].text, style.language), Text()
        else:
            text = _prose(runs)
            marker = _MARGIN.match(text.plain[: self._width // 2])
            margin, text = text.divide([marker.end() if marker else 0])
        first, *rest = self._wrapped(text, self._width - len(quote) - len(margin))
        return [quote + margin + first, *(quote + " " * len(margin) + line for line in rest)]

    def _code(self, code: str, language: str) -> Text:
        if not (language and self._screen):
            return _text(code)
        from rich.syntax import Syntax

        text = Syntax("", language, theme="ansi_dark").highlight(harmless(code))
        text.rstrip()
        return text

    def _buttons(self, shown: Shown) -> list[Text]:
        """Paints a message's buttons, with as many on each line as fit."""
        lines: list[Text] = []
        for handle, button in shown.buttons.items():
            label = _text(" ".join(button.label.split()))
            text = Text.assemble((handle, "bold cyan"), " ", label)
            if lines and lines[-1].cell_len + 3 + text.cell_len <= self._width:
                lines[-1] += Text("   ") + text
            else:
                lines.append(text)
        return [Text(), *lines] if lines and self._screen else lines

    def _one_line(self, text: str) -> Text:
        line = _text(" ".join(text.split()), "dim")
        line.truncate(self._width, overflow="ellipsis")
        return line

    def _wrapped(self, text: Text, width: int) -> list[Text]:
        if not self._screen:
            return list(text.split(allow_blank=True))
        lines = text.wrap(
            self._console, max(2, width), justify="default", overflow="fold", tab_size=4, no_wrap=False
        )
        return list(lines)

    def _beside(self, gutter: Text, lines: list[Text], below: Text | None = None) -> list[Text]:
        """Puts the first line beside `gutter`, and the others beside `below`, or a blank as wide."""
        if not self._screen:
            return lines
        wrapped = [piece for line in lines for piece in self._wrapped(line, self._width)]
        below = below or Text(" " * len(gutter))
        return [Text.assemble(below if index else gutter, line) for index, line in enumerate(wrapped)]

    def _finish(self, lines: list[Text]) -> str:
        if not self._screen:
            return "".join(f"{line.plain}\n" for line in lines)
        with self._console.capture() as capture:
            self._console.print(Text("\n").join(lines), soft_wrap=True)
        return capture.get()


def _text(text: str, look: str | Look = "") -> Text:
    return Text.assemble((harmless(text), look))


def _prose(runs: list[Run]) -> Text:
    """Paints styled text. A link's target is written out, since a label could hide where it leads."""
    text = Text()
    for run, following in zip(runs, [*runs[1:], Run("")], strict=True):
        text.append_text(_text(run.text, _look(run.style)))
        if run.style.url and run.style.url != following.style.url:
            text.append_text(_text(f" ({run.style.url})", "dim"))
    return text


def _look(style: Style) -> Look:
    return Look(
        color="yellow" if style.code else "cyan" if style.heading else None,
        bold=style.bold or bool(style.heading),
        italic=style.italic,
        strike=style.strike,
        underline=bool(style.url),
    )
