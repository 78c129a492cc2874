"""Shows a turn while it runs: a sign of life, the text as it streams, and one progress message."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from adapters.contract import Part
from adapters.markdown import mend, tail
from core.engine.ports import Notice
from core.model.types import Call, OnText
from core.support.clock import LONG_AGO, Alarm, Clock
from gateway import texts
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Preview
from gateway.present.activity import Activity, duration
from gateway.present.style import LiveStyle

_Subject = Literal["text", "change", "tick"]

# An answer that is quicker than these needs no preview, and would only be held up by one.
_TYPING_AFTER = 0.3
_TEXT_AFTER = 0.05
_PROGRESS_AFTER = 0.5
_REFRESH_SECONDS = 4.5
_TICK_SECONDS = 5
_SHOWN_CHARACTERS = {"draft": 3000, "edits": 1500}
_SHOWN_OTHERWISE = ("ask_user_question", "todo_write")
"""The card and the plan say what these calls do."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Look:
    """This can change while a turn runs, when `/new` or `/sessions` puts it behind or in front."""

    style: LiveStyle
    text: Preview
    progress: Preview
    waiting: str
    language: str
    choices: str = ""
    """This stands in for the progress message's buttons, where the platform has none."""


class LiveTurn:
    """Once the progress message is there, text streams into that, so that a remark costs no message."""

    def __init__(
        self, outbox: Outbox, clock: Clock, render: Callable[[str], Part], look: Look, activity: Activity
    ) -> None:
        self.activity = activity
        self.has_progress = False
        self.speaker: Callable[[], LiveTurn | None] = lambda: self
        """This finds the turn whose progress message tells of this one's delays. A subagent has none."""
        self._approvals: set[int] = set()
        self._delays: dict[LiveTurn, Notice] = {}
        self._outbox, self._clock, self._render = outbox, clock, render
        self._pieces: list[str] = []
        self._streaming = False
        self._drawn, self._drawn_at = "", LONG_AGO
        self._alarms: dict[_Subject, Alarm] = {}
        self._held: dict[_Subject, Callable[[], None]] | None = {}
        """Until the turn is on disk, whatever falls due waits here."""
        self._over = False
        self._text = self._draft = look.text
        self.restyle(look)

    @property
    def seconds(self) -> float:
        return self._clock.now() - self.activity.began

    def release(self) -> None:
        """Lets the turn be shown, now that it is on disk."""
        held, self._held = self._held or {}, None
        for action in held.values():
            action()

    def restyle(self, look: Look) -> None:
        self.rest()
        self.look = look
        self._progress = replace(look.progress, render=self._render_progress)
        self._drawn = ""

    def slot(self, step: int) -> str:
        """Returns the slot that a step's preview and its finished text share."""
        return f"{self.look.text.slot}:{step}"

    def requesting(self, step: int) -> OnText | None:
        self.rest()
        for call in list(self.activity.calls):
            self.activity.end(call)
        text = self.look.style.text
        if text == "none" or self.has_progress:
            self.changed()
        if text == "none":
            return None
        draft = secrets.randbelow(2**31 - 1) + 1
        self._draft = replace(self.look.text, slot=f"{self.look.text.slot}:draft", draft=draft)
        if text == "draft":
            self._text = self._draft = replace(self._draft, render=self._render_text)
        else:
            self._text = replace(self.look.text, slot=self.slot(step), render=self._render_text)
        self._plan("text", _TYPING_AFTER, self._keep_alive)
        return None if text == "typing" else self._on_text

    def delayed(self, notice: Notice | None) -> None:
        if not (speaker := self.speaker()):
            return
        if notice:
            self.rest()
            speaker._delays[self] = notice
            speaker.changed()
        elif speaker._delays.pop(self, None) and speaker.has_progress:
            speaker.changed()

    def awaiting(self, approval: int, *, waits: bool) -> None:
        """Notes whether the turn waits for an approval.

        The card shows by itself, so this only corrects a progress message that is there or on its way.
        """
        if speaker := self.speaker():
            (speaker._approvals.add if waits else speaker._approvals.discard)(approval)
            if speaker.has_progress:
                speaker.changed()

    def calling(self, calls: Sequence[Call]) -> None:
        for call in calls:
            if call.name not in _SHOWN_OTHERWISE:
                self.activity.begin(call)
        if self.activity.calls:
            self.changed()
        elif not (self.has_progress or self.activity.todos):
            self._cancel("change")

    def called(self, call: str) -> None:
        self.activity.end(call)

    def printing(self, output: Callable[[], str]) -> None:
        self.activity.outputs.append(output)

    def changed(self) -> None:
        """Plans a redraw of the progress message.

        One that is planned is never put off, or a run of quick steps would show nothing.
        """
        if self.look.style.progress != "none" and "change" not in self._alarms:
            rest = self._drawn_at + self.look.style.redraw_seconds - self._clock.now()
            if not self.has_progress:
                rest = max(rest, self.look.style.first_seconds - self.seconds)
            self._plan("change", max(_PROGRESS_AFTER, rest), self._show_progress)

    def rest(self) -> None:
        """Stops previewing the step's text, which is whole or will never be."""
        self._cancel("text")
        self._pieces, self._streaming = [], False
        self._outbox.drop_preview(self._draft.place, self._draft.slot)
        self._outbox.drop_preview(self._text.place, self._text.slot)

    def end(self) -> None:
        """Stops showing anything, though text may stream in until the turn's task is cancelled."""
        self._over = True
        self.delayed(None)
        self._cancel("change")
        self._cancel("tick")
        self.rest()

    @property
    def _text_in_progress(self) -> bool:
        return self.has_progress and self.look.style.text == "edits"

    def _on_text(self, piece: str | None) -> None:
        if piece is None:
            self._pieces.clear()
            return
        first = not self._pieces
        self._pieces.append(piece)
        if first:
            self.delayed(None)
        if self._text_in_progress:
            self.changed()
        elif self._streaming:
            self._outbox.preview(self._text)
        elif first:
            self._plan("text", _TEXT_AFTER, self._start_streaming)

    def _start_streaming(self) -> None:
        self._plan("text", _REFRESH_SECONDS, self._keep_alive)
        if self._text_in_progress:
            return
        self._streaming = True
        if not self.has_progress:
            self._cancel("change")
        self._outbox.preview(self._text)

    def _keep_alive(self) -> None:
        self._outbox.preview(self._draft)
        self._plan("text", _REFRESH_SECONDS, self._keep_alive)

    def _show_progress(self) -> None:
        self._cancel("change")
        self.has_progress = True
        self._outbox.preview(self._progress)
        if self.look.style.progress == "full":
            self._plan("tick", _TICK_SECONDS - _PROGRESS_AFTER, self.changed)

    def _plan(self, subject: _Subject, seconds: float, action: Callable[[], None]) -> None:
        self._cancel(subject)
        if not self._over:
            ring = partial(self._ring, subject, action)
            self._alarms[subject] = self._clock.call_at(self._clock.now() + seconds, ring)

    def _ring(self, subject: _Subject, action: Callable[[], None]) -> None:
        if self._held is None:
            action()
        else:
            self._held[subject] = action

    def _cancel(self, subject: _Subject) -> None:
        if self._held:
            self._held.pop(subject, None)
        if alarm := self._alarms.pop(subject, None):
            alarm.cancel()

    def _written(self) -> str:
        self._pieces[:] = filter(None, ["".join(self._pieces)])
        return "".join(self._pieces)

    def _render_text(self) -> Part | None:
        if not (text := self.activity.redact(self._written())).strip():
            return None
        return self._render(mend(tail(text, _SHOWN_CHARACTERS[self.look.style.text])))

    def _render_progress(self) -> Part | None:
        """Renders the progress message, or returns None if an edit would change nothing."""
        markdown: str = self.look.waiting
        full = self.look.style.progress == "full"
        if self._approvals:
            markdown = texts.text(self.look.language, "waiting.approval", number=min(self._approvals))
        elif full and self.seconds >= _TICK_SECONDS:
            markdown += f" {duration(self.look.language, self.seconds)}"
        if delay := next(iter(self._delays.values()), None):
            details = {key: self.activity.line(str(value)) for key, value in delay.details.items()}
            markdown += f"\n\n{texts.text(self.look.language, f'notice.{delay.kind}', **details)}"
        if self.look.style.discreet:
            markdown = self.activity.outline(markdown)
        elif full:
            markdown = self.activity.markdown(markdown, self._written() if self._text_in_progress else "")
        if markdown == self._drawn:
            return None
        self._drawn, self._drawn_at = markdown, self._clock.now()
        return self._render("\n\n".join(filter(None, (markdown, self.look.choices))))
