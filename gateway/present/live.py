"""Shows a turn while it runs: a sign of life, the text as it streams, and one line of tool activity."""

import json
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from adapters.contract import Part, Place
from adapters.markdown import escape, mend, tail
from core.model.types import Call, OnText
from core.store.places import NOTHING
from core.support.clock import Alarm, Clock
from gateway import texts
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Preview

Style = Literal["draft", "edits", "status", "hidden"]
_Subject = Literal["text", "status"]


# An answer that is quicker than these needs no preview, and would only be held up by one.
_TYPING_AFTER = 0.3
_TEXT_AFTER = 0.05
_STATUS_AFTER = 0.5
_REFRESH_SECONDS = 4.5
_SHOWN_CHARACTERS = {"draft": 3000, "edits": 1500}
_TELLING_ARGUMENTS = ("description", "file_path", "pattern", "url", "queries", "name")


class LiveTurn:
    """`status` shows only the line in `waiting`, where a draft's stop button would stop something else."""

    def __init__(
        self,
        outbox: Outbox,
        clock: Clock,
        render: Callable[[str], Part],
        name: str,
        style: Style,
        template: Preview,
        waiting: str,
    ) -> None:
        self.place: Place = template.place
        self.status_slot = f"status:{name}"
        self.look = style, template.label
        self._outbox, self._clock, self._render = outbox, clock, render
        self._name = name
        self._style = style
        self._template = template
        self._draft = replace(template, slot=f"draft:{name}", render=self._render_text)
        self._status = replace(
            template, slot=self.status_slot, about=NOTHING, quiet=True, render=self._render_status
        )
        self._text = template
        self._pieces: list[str] = []
        self._streaming = False
        self._line = waiting
        self._shown_line = ""
        self._calls = 0
        self._alarms: dict[_Subject, Alarm] = {}
        self._over = False

    def slot(self, step: int) -> str:
        """A step's preview and its finished text share this slot."""
        return f"text:{self._name}:{step}"

    def requesting(self, step: int) -> OnText | None:
        self.rest()
        if self._style == "status":
            self._plan_status()
        if self._style not in _SHOWN_CHARACTERS:
            return None
        self._draft = replace(self._draft, draft=secrets.randbelow(2**31 - 1) + 1)
        self._text = replace(self._template, slot=self.slot(step), render=self._render_text)
        if self._style == "draft":
            self._text = self._draft
        else:
            self._draft = replace(self._draft, render=lambda: None)
        self._plan("text", _TYPING_AFTER, self._keep_alive)
        return self._on_text

    def calling(self, calls: Sequence[Call]) -> None:
        self._calls += len(calls)
        shown = [call for call in calls if call.name != "ask_user_question"]
        if not shown:
            self._cancel("status")  # The card says what is going on.
        elif self._style in _SHOWN_CHARACTERS:
            count = f" ({self._calls})" if self._calls > 1 else ""
            self._line = escape(f"⚙ {', '.join(map(_describe, shown[:3]))}{count}")
            self._plan_status()

    def called(self, call: str) -> None:
        """The line stays until the next call."""

    def printing(self, output: Callable[[], str]) -> None:
        """The line shows no output."""

    def rest(self) -> None:
        """The step's text is whole, or will never be."""
        self._cancel("text")
        self._pieces, self._streaming = [], False
        self._outbox.drop_preview(self.place, self._draft.slot)
        self._outbox.drop_preview(self.place, self._text.slot)

    def end(self) -> None:
        """Nothing is shown after this, though text may stream in until the turn's task is cancelled."""
        self._over = True
        self._cancel("status")
        self.rest()

    def _on_text(self, piece: str | None) -> None:
        if piece is None:
            self._pieces.clear()
            return
        if not self._pieces:
            self._plan("text", _TEXT_AFTER, self._start_streaming)
        self._pieces.append(piece)
        if self._streaming:
            self._outbox.preview(self._text)

    def _start_streaming(self) -> None:
        self._streaming = True
        self._cancel("status")
        self._outbox.preview(self._text)
        self._plan("text", _REFRESH_SECONDS, self._keep_alive)

    def _keep_alive(self) -> None:
        self._outbox.preview(self._draft)
        self._plan("text", _REFRESH_SECONDS, self._keep_alive)

    def _plan_status(self) -> None:
        """The line is never put off, or a run of quick steps would show nothing."""
        if "status" not in self._alarms and self._line != self._shown_line:
            self._plan("status", _STATUS_AFTER, self._show_status)

    def _show_status(self) -> None:
        self._cancel("status")
        self._shown_line = self._line
        self._outbox.preview(self._status)

    def _plan(self, subject: _Subject, seconds: float, action: Callable[[], None]) -> None:
        self._cancel(subject)
        if not self._over:
            self._alarms[subject] = self._clock.call_at(self._clock.now() + seconds, action)

    def _cancel(self, subject: _Subject) -> None:
        if alarm := self._alarms.pop(subject, None):
            alarm.cancel()

    def _render_text(self) -> Part | None:
        if not (text := "".join(self._pieces)).strip():
            return None
        self._pieces[:] = [text]
        return self._render(mend(tail(text, _SHOWN_CHARACTERS[self._style])))

    def _render_status(self) -> Part:
        return self._render(self._line)


def _describe(call: Call) -> str:
    name = texts.shorten(call.name, 40)
    with suppress(ValueError, TypeError, StopIteration, RecursionError):
        arguments = json.loads(call.arguments)
        value = next(arguments[key] for key in _TELLING_ARGUMENTS if key in arguments)
        return f"{name}: {texts.shorten(', '.join(value) if isinstance(value, list) else str(value), 60)}"
    return name
