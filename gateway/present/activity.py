"""What a turn is doing, and how its progress message puts that."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from adapters.markdown import escape, fenced, mend, tail
from core.model.text import valid
from core.model.types import Call
from core.store.plans import Todo
from core.support.clock import Moment
from core.support.secrets import Redactor
from gateway import texts

# Together these keep the message within the shortest that a platform takes.
_TODOS = 7
_CALLS = 3
_OUTPUT_LINES = 4
_LINE_CHARACTERS = 70
_REMARK_CHARACTERS = 500

_MARKS = {"completed": "✓", "in_progress": "▸", "pending": "○"}
_TELLING_ARGUMENTS = ("description", "file_path", "pattern", "url", "queries", "name")
TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*\x07?")


@dataclass
class Activity:
    """Secrets are masked before any text is cut, since a cut may fall inside one."""

    redact: Redactor
    began: Moment
    todos: Sequence[Todo] = ()
    remark: str = ""
    calls: dict[str, str] = field(default_factory=dict)
    """This describes the calls that are running, by their ids."""
    last_call: str = ""
    last_tool: str = ""
    outputs: list[Callable[[], str]] = field(default_factory=list)

    @property
    def step(self) -> str:
        doing = (self.line(todo.content) for todo in self.todos if todo.status == "in_progress")
        return next(iter(self.calls.values()), "") or next(doing, self.last_call)

    def begin(self, call: Call) -> None:
        self.calls[call.id] = self.last_call = self._describe(call)
        self.last_tool = self.line(call.name)

    def end(self, call: str) -> None:
        self.calls.pop(call, None)
        if not self.calls:
            self.outputs.clear()

    def markdown(self, heading: str, writing: str = "") -> str:
        """Returns the progress message in full.

        Text that the model is `writing` takes the place of its last remark, once it fills a line.
        """
        words = writing if len(writing) > _LINE_CHARACTERS or not self.remark else self.remark
        remark = mend(tail(self.redact(words.strip()), _REMARK_CHARACTERS))
        calls = [*self.calls.values()][:_CALLS] or filter(None, [self.last_call])
        steps = "\n".join(escape(f"⚙ {each}") for each in calls)
        return "\n\n".join(filter(None, (heading, self._plan(), remark, steps, self._output())))

    def outline(self, heading: str) -> str:
        """Returns the progress message in outline.

        It has no output, arguments, plan or remark, since any of those may quote the workspace.
        """
        tally = self._tally() if self.todos else ""
        tool = f"⚙ {self.last_tool}" if self.last_tool else ""
        return "\n\n".join(filter(None, (heading, escape(tally), escape(tool))))

    def _tally(self) -> str:
        return f"✓ {sum(todo.status == 'completed' for todo in self.todos)}/{len(self.todos)}"

    def _plan(self) -> str:
        """Formats the plan. A long one shows the stretch around its first open item."""
        todos = self.todos
        first_open = next((n for n, todo in enumerate(todos) if todo.status != "completed"), len(todos))
        start = max(0, min(first_open - 2, len(todos) - _TODOS))
        lines = [f"{_MARKS[todo.status]} {self.line(todo.content)}" for todo in todos[start : start + _TODOS]]
        if len(todos) > _TODOS:
            lines.append(f"… {self._tally()}")
        return "\n".join(map(escape, lines))

    def _output(self) -> str:
        printed = self.redact(TERMINAL_CODE.sub("", self.outputs[-1]())) if self.outputs else ""
        # A progress bar redraws its line after a carriage return.
        lines = (line.rstrip().rpartition("\r")[2] for line in printed.rstrip().split("\n")[-_OUTPUT_LINES:])
        shown = ("".join(filter(str.isprintable, line.expandtabs(4)[:_LINE_CHARACTERS])) for line in lines)
        return fenced(text) if (text := "\n".join(filter(None, shown))) else ""

    def _describe(self, call: Call) -> str:
        name = self.line(call.name)
        with suppress(ValueError, TypeError, StopIteration, RecursionError):
            arguments = json.loads(call.arguments)
            value = next(arguments[key] for key in _TELLING_ARGUMENTS if key in arguments)
            return self.line(f"{name}: {', '.join(value) if isinstance(value, list) else value}")
        return name

    def line(self, words: str) -> str:
        return texts.shorten(self.redact(valid(words)), _LINE_CHARACTERS)


def duration(language: str, seconds: float) -> str:
    """Puts a duration into words. It grows coarser with time, so that a long turn costs few edits."""
    minutes = int(seconds // 60)
    if minutes >= 60:
        return texts.plain(language, "progress.hours", hours=minutes // 60, minutes=minutes % 60 // 10 * 10)
    if minutes:
        return texts.plain(language, "progress.minutes", minutes=minutes)
    return texts.plain(language, "progress.seconds", seconds=int(seconds))
