"""Reads a reply from a response's bytes: server-sent events, or one JSON document."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

from core.model.calls import Calls, storable
from core.model.content import Content
from core.model.faults import Failure, from_event, garbled
from core.model.text import valid
from core.model.types import OnText, Reply, ToolSpec, Usage

MAX_REPLY = 2_000_000
"""Characters of text, reasoning and calls together. A longer reply is cut."""
MAX_EVENT = 8_000_000
"""Bytes in one line, event or document."""

_CUTS: dict[str, Literal["length", "filter"]] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "filter",
    "refusal": "filter",
}
_NOISE = (b":", b"event:", b"id:", b"retry:")
_parse = json.JSONDecoder(strict=False).decode


class Stream(ABC):
    """One attempt's reply, whose events each protocol reads in a subclass. Both methods raise `Failure`."""

    def __init__(self, show: OnText | None, tools: Sequence[ToolSpec] = ()) -> None:
        self.size = 0
        """Grows only when the model says something, so not with keep-alives."""
        self.pings = 0
        """This counts the events by which a server says that the model is still at work."""
        self.finish = ""
        """The server's reason for ending, once given. Usage may still follow."""
        self.done = False
        self._line = bytearray()
        self._event = bytearray()
        self._document = bytearray()
        self._content = Content(show, tools)
        self._calls = Calls(tools)
        self._reasoning: list[str] = []
        self._opaque: dict[str, Any] = {}
        self._usage: Usage | None = None

    def feed(self, chunk: bytes) -> None:
        # Split as bytes: text would also split at U+2028, and a chunk may end inside a character.
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            lines = b"".join((self._line, whole, newline)).splitlines()
            self._line.clear()
            for line in lines:
                if not self.done:
                    self._take_line(line)
        self._line += rest
        if len(self._line) + len(self._event) + len(self._document) > MAX_EVENT:
            raise Failure("garbled", f"an event of more than {MAX_EVENT:,} bytes")

    def reply(self, provider: str, request_size: int, model: str = "") -> Reply:
        """Returns the whole reply, or raises if it is broken or empty.

        Call once, when no more bytes will come.
        """
        self._flush()
        cut = _CUTS.get(self.finish)
        if not self.finish and (self._calls.broken_off or not self.done):
            raise garbled("the reply broke off" if self.size else "the reply is empty")
        leaked = self._content.end(cut=bool(cut))
        if not self._calls.finish(only_whole=True):  # Otherwise the markup only repeats the calls.
            if leaked is None and not cut:
                raise garbled("the model wrote a tool call as text, and it broke off or can't be read")
            for name, arguments in leaked or ():
                self._calls.append(name, arguments)
        text, calls = self._content.text, self._calls.finish(only_whole=bool(cut))
        if not (text.strip() or calls or cut):
            raise garbled("the reply is empty")
        reasoning = valid("".join(self._reasoning)) or self._content.thought
        written = "".join((text, reasoning, *(call.name + call.arguments for call in calls)))
        return Reply(
            text=text,
            calls=calls,
            reasoning=reasoning,
            opaque=self._provider_fields(),
            provider=provider,
            model=model,
            usage=self._usage or Usage(_tokens(request_size), 0, _tokens(len(written.encode()))),
            cut=cut,
        )

    @abstractmethod
    def _read(self, event: dict[str, Any]) -> None:
        """Takes in one event, or a whole reply from a server that does not stream."""

    def _provider_fields(self) -> dict[str, Any]:
        return storable(self._opaque) if self._opaque else {}

    def _say(self, text: str) -> None:
        self._content.add(text)
        self.size += len(text)

    def _think(self, thought: object) -> None:
        self._reasoning.append(str(thought))
        self.size += len(self._reasoning[-1])

    def _keep(self, block: dict[str, Any]) -> None:
        """Notes a block that must go back in its place among the text and the calls."""
        place = {"text": self._content.length, "calls": len(self._calls), "block": block}
        self._opaque.setdefault("blocks", []).append(place)
        self.size += len(str(block))

    def _count(self, read: object, cached: object, cache_written: object, output: object) -> None:
        total, written = count(read), count(output)
        if total or written:
            hits = min(count(cached), total)
            self._usage = Usage(total, hits, written, min(count(cache_written), total - hits))

    def _flush(self) -> None:
        if not self.done:
            try:
                self.feed(b"\n\n")
            except Failure as failure:
                if not self.finish or failure.fault != "garbled":  # A cut after the finish loses only usage.
                    raise
        if self._document and not self.size and not self.finish:
            if (document := _json(self._document.removeprefix(b"\xef\xbb\xbf"))) is None:
                start = self._document[:2000].decode(errors="replace")
                raise garbled(f"the answer is not a model's reply: {start}")
            self._take(document)
            self.finish = self.finish or "stop"

    def _take_line(self, line: bytes) -> None:
        line = line.removeprefix(b"\xef\xbb\xbf")
        if line.startswith(b"data:"):
            data = line[5:].strip()
            if data == b"[DONE]" and not self._event:
                self.done = True
            elif not self._event and (event := _json(data)) is not None:  # Blank lines are often left out.
                self._take(event)
            elif self._event or data.startswith(b"{"):
                self._event += data + b"\n"
        elif not line:
            if self._event:
                if (event := _json(self._event)) is None:
                    raise garbled("an event is cut short or is not JSON")
                self._event.clear()
                self._take(event)
        elif not line.startswith(_NOISE):
            self._document += line + b"\n"

    def _take(self, event: dict[str, Any]) -> None:
        if error := event.get("error") or ("error" in (event.get("object"), event.get("type")) and event):
            raise from_event(error)
        try:
            self._read(event)
        except (AttributeError, TypeError, KeyError, RecursionError):
            raise garbled("an event has the wrong shape") from None
        if self.size > MAX_REPLY:
            self.finish, self.done = "length", True


def _json(data: bytes | bytearray) -> dict[str, Any] | None:
    try:
        value = _parse(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def count(value: object) -> int:
    """Returns a number of tokens as a server gave it, or 0 if it is none."""
    return int(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0


def _tokens(size: int) -> int:
    return -(-size // 4)
