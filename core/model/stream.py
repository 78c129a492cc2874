"""Reads a reply from a response's bytes: server-sent events, or one JSON document."""

import json
from collections.abc import Callable
from typing import Any, Literal

from core.model.calls import Calls, storable
from core.model.faults import ATTEMPTS, Failure, from_event, garbled
from core.model.text import Content, valid
from core.model.types import Reply, Usage

MAX_REPLY = 2_000_000
"""Characters of text, reasoning and calls together. A longer reply is cut."""
MAX_EVENT = 8_000_000
"""Bytes in one line, event or document."""

_CUTS: dict[str, Literal["length", "filter"]] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "filter",
}
_FAILED = ("error", "insufficient_system_resource")
_NOISE = (b":", b"event:", b"id:", b"retry:")
_parse = json.JSONDecoder(strict=False).decode


class Stream:
    """One attempt's reply. Both methods raise `Failure`."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self.size = 0
        """Grows only when the model says something, so not with keep-alives."""
        self.finish = ""
        """The server's reason for ending, once given. Usage may still follow."""
        self.done = False
        self._line = bytearray()
        self._event = bytearray()
        self._document = bytearray()
        self._content = Content(show)
        self._calls = Calls()
        self._reasoning: list[str] = []
        self._details: list[dict[str, Any]] = []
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

    def reply(self, provider: str, request_size: int) -> Reply:
        """Call once, when no more bytes will come."""
        self._flush()
        cut = _CUTS.get(self.finish)
        if not self.finish and (self._calls.broken_off or not self.done):
            raise garbled("the reply broke off" if self.size else "the reply is empty")
        leaked = self._content.end(cut=bool(cut))
        if leaked is None and not cut:
            raise garbled("a tool call broke off")
        if not self._calls.finish(only_whole=True):  # else the markup only repeats them
            for name, arguments in leaked or ():
                self._calls.append(name, arguments)
        text, calls = self._content.text, self._calls.finish(only_whole=bool(cut))
        if not (text.strip() or calls or cut):
            raise garbled("the reply is empty")
        if self._details:
            self._opaque["reasoning_details"] = _merged(self._details)
        reasoning = valid("".join(self._reasoning)) or self._content.thought
        written = "".join((text, reasoning, *(call.name + call.arguments for call in calls)))
        return Reply(
            text=text,
            calls=calls,
            reasoning=reasoning,
            opaque=self._opaque,
            provider=provider,
            usage=self._usage or Usage(_tokens(request_size), 0, _tokens(len(written.encode()))),
            cut=cut,
        )

    def _flush(self) -> None:
        if not self.done:
            try:
                self.feed(b"\n\n")
            except Failure as failure:
                if not self.finish or failure.fault != "garbled":  # a cut after the finish loses only usage
                    raise
        if self._document and not self.size and not self.finish:
            if (document := _json(self._document.removeprefix(b"\xef\xbb\xbf"))) is None:
                start = self._document[:2000].decode(errors="replace")
                raise garbled(f"the answer is not a chat completion: {start}")
            self._take(document)
            self.finish = self.finish or "stop"

    def _take_line(self, line: bytes) -> None:
        line = line.removeprefix(b"\xef\xbb\xbf")
        if line.startswith(b"data:"):
            data = line[5:].strip()
            if data == b"[DONE]" and not self._event:
                self.done = True
            elif not self._event and (event := _json(data)) is not None:  # blank lines are often left out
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
        if error := event.get("error") or (event.get("object") == "error" and event):
            raise from_event(error)
        try:
            if usage := event.get("usage"):
                self._usage = _usage(usage) or self._usage
            for choice in (event.get("choices") or ())[:1]:
                self._take_choice(choice)
        except (AttributeError, TypeError, KeyError, RecursionError):
            raise garbled("an event has the wrong shape") from None
        if self.size > MAX_REPLY:
            self.finish, self.done = "length", True

    def _take_choice(self, choice: dict[str, Any]) -> None:
        finish = str(choice.get("finish_reason") or "").lower()
        if error := choice.get("error"):
            raise from_event(error)
        if finish in _FAILED:
            raise Failure("busy", f"the server gave up: {finish}", ATTEMPTS)
        self.finish = finish or self.finish
        if delta := choice.get("delta"):
            self._take_delta(delta)
        elif (message := choice.get("message")) and not self.size:
            fragments = enumerate(message.get("tool_calls") or ())
            self._take_delta(message | {"tool_calls": [each | {"index": at} for at, each in fragments]})

    def _take_delta(self, delta: dict[str, Any]) -> None:
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._reasoning.append(str(thought))
            self.size += len(self._reasoning[-1])
        if text := delta.get("content") or delta.get("refusal"):
            if not isinstance(text, str):
                text = "".join(part.get("text") or "" for part in text)
            self._content.add(text)
            self.size += len(text)
        for fragment in delta.get("tool_calls") or ():
            self.size += self._calls.add(fragment)
        for detail in delta.get("reasoning_details") or ():
            self._details.append(storable({**detail}))
            self.size += len(str(detail.get("text") or detail))
        if extra := delta.get("extra_content"):
            self._opaque["extra_content"] = storable(extra)


def _json(data: bytes | bytearray) -> dict[str, Any] | None:
    try:
        value = _parse(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _usage(usage: dict[str, Any]) -> Usage | None:
    details = usage.get("prompt_tokens_details") or {}
    cached = _count(usage.get("prompt_cache_hit_tokens") or details.get("cached_tokens"))
    read, written = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
    return Usage(read, min(cached, read), written) if read or written else None


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0


def _tokens(size: int) -> int:
    return -(-size // 4)


def _merged(details: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """OpenRouter streams each block of reasoning in pieces, and checks its signature against the whole."""
    blocks: list[dict[str, Any]] = []
    pieces: list[list[str]] = []
    for detail in details:
        last = blocks[-1] if blocks else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if same and detail.get("type") == "reasoning.text":
            last.update({key: value for key, value in detail.items() if value})
        else:
            blocks.append(detail)
            pieces.append([])
        pieces[-1].append(str(detail.get("text") or ""))
    return [
        block | {"text": "".join(text)} if any(text) else block
        for block, text in zip(blocks, pieces, strict=True)
    ]
