"""Anthropic's Messages protocol, with signed thinking and cache markers."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from core.model import caching, generations, servers
from core.model.encode import BLANK, encode_history, head, in_order, ownership, schema, to_json
from core.model.faults import EAGER
from core.model.quirks import Quirks
from core.model.stream import Stream, count
from core.model.types import Call, Message, Model, OnText, Request, ToolSpec

_DEFAULT_LIMIT = 32_000
"""The protocol demands a limit on a reply's length. A model that allows less says how much."""
_ROOM_TO_ANSWER = 8_000
_THINKS_UNASKED = (5, 0)
_WITHOUT_EQUAL = servers.CHAT_ONLY_OPTIONS | {
    *("stream_options", "n", "logprobs", "top_logprobs", "modalities", "audio", "store", "verbosity"),
    *("response_format", "reasoning_effort", "metadata", "service_tier", "parallel_tool_calls"),
    "cache_control",
}
_NO_WORDS = to_json({"type": "text", "text": BLANK})


def encode(request: Request, quirks: Quirks) -> bytes:
    model = request.model
    eager = servers.is_claude(model) and EAGER not in quirks.unknown
    start = head(request, "messages", _fields(request, quirks), _tool, EAGER if eager else "")
    if request.system.strip():
        system = to_json({"type": "text", "text": request.system})
        start += b',"system":[%b]' % (caching.mark(system, model) if quirks.marks_cache else system)
    marked = caching.marked(request) if quirks.marks_cache else ()
    blocks = [
        (
            b"assistant" if message.role == "assistant" else b"user",
            caching.mark(part, model) if at in marked else part,
        )
        for at, (message, part) in enumerate(encode_history(request, quirks, _blocks))
        if part
    ]
    # Roles alternate, and the user has both the first word and the last.
    if not blocks or blocks[0][0] != b"user":
        blocks.insert(0, (b"user", _NO_WORDS))
    if blocks[-1][0] != b"user":
        blocks.append((b"user", _NO_WORDS))
    turns = (
        b'{"role":"%b","content":[%b]}' % (role, b",".join(part for _, part in run))
        for role, run in groupby(blocks, key=lambda block: block[0])
    )
    return b'%b,"messages":[%b]}' % (start, b",".join(turns))


def _fields(request: Request, quirks: Quirks) -> dict[str, Any]:
    fields = _options(request.model)
    forced = fields.get("tool_choice", {}).get("type") in ("any", "tool")
    if generations.claude(request.model.id) >= _THINKS_UNASKED and not forced:
        fields.setdefault("thinking", {"type": "adaptive"})
    fields = {key: value for key, value in fields.items() if key not in quirks.unknown}
    match fields.get("thinking"):
        case {"type": "enabled" | "adaptive", **rest} if quirks.only_adapts:
            # A summary shows that the model is at work, where it would otherwise send only pings.
            fields["thinking"] = {"type": "adaptive", "display": rest.get("display", "summarized")}
            fields.setdefault(
                "max_tokens", max(_DEFAULT_LIMIT, count(rest.get("budget_tokens")) + _ROOM_TO_ANSWER)
            )
        case {"type": "enabled", "budget_tokens": int(budget)}:
            fields.setdefault("max_tokens", max(_DEFAULT_LIMIT, budget + _ROOM_TO_ANSWER))
            if not _may_think(request, quirks):
                del fields["thinking"]
    fields.setdefault("max_tokens", _DEFAULT_LIMIT)
    if quirks.longest:
        fields["max_tokens"] = min(fields["max_tokens"], quirks.longest)
    return fields | {"model": request.model.id, "stream": True}


def _may_think(request: Request, quirks: Quirks) -> bool:
    """Whether the request may turn thinking on.

    A run of tool calls that began without this model's signed thinking has to end without it.
    """
    opened_with_thinking = True
    for message, own in zip(reversed(request.messages), reversed(ownership(request, quirks)), strict=True):
        if message.role == "assistant":
            if not (message.calls and request.tools):
                break
            if not own:
                return False
            opened_with_thinking = bool(message.opaque.get("blocks"))
    return opened_with_thinking


def _options(model: Model) -> dict[str, Any]:
    """Returns the options under this protocol's names, since people write them for Chat Completions."""
    fields: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {"output_config": {}, "tool_choice": {}}
    for key, value in model.options.items():
        match key, value:
            case "max_tokens" | "max_completion_tokens", int():
                fields["max_tokens"] = value
            case "stop", str() | list():
                stops = [value] if isinstance(value, str) else value
                fields["stop_sequences"] = [each for each in stops if str(each).strip()]
            case "temperature", int() | float():
                fields[key] = min(value, 1)
            case ("user", user) | ("metadata", {"user_id": user}):
                fields["metadata"] = {"user_id": user}
            case "service_tier", "auto" | "standard_only":
                fields[key] = value
            case "reasoning_effort", str() if value != "none":
                nested["output_config"]["effort"] = "low" if value == "minimal" else value
            case "response_format", {"json_schema": {"schema": shape}}:
                nested["output_config"]["format"] = {"type": "json_schema", "schema": shape}
            case "tool_choice", str():
                nested[key]["type"] = "any" if value == "required" else value
            case "tool_choice", {"function": {"name": name}}:
                nested[key] |= {"type": "tool", "name": name}
            case "tool_choice" | "output_config", Mapping():
                nested[key].update(value)
            case "parallel_tool_calls", False if model.options.get("tool_choice") != "none":
                nested["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True} | nested[
                    "tool_choice"
                ]
            case _ if key not in _WITHOUT_EQUAL and value is not None:
                fields[key] = value
    return fields | {key: inner for key, inner in nested.items() if inner}


def _tool(spec: ToolSpec) -> dict[str, Any]:
    return {"name": spec.name, "description": spec.description, "input_schema": schema(spec)}


def _blocks(message: Message, own: bool, model: Model, _: Quirks) -> list[dict[str, Any]]:
    if message.role == "assistant":
        blocks = [_written(piece) for piece in in_order(message, own)]
        if servers.is_claude(model):  # Other models sign nothing, and still want their thinking back.
            blocks = [block for block in blocks if block.get("signature") != ""]
        while blocks and blocks[-1]["type"] not in ("text", "tool_use"):  # No message may end in thinking.
            blocks.pop()
        return blocks
    blocks = [{"type": "text", "text": message.text}] if message.text.strip() else []
    for image in message.images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        blocks.append({"type": "image", "source": source})
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": blocks or ""}]
    return blocks or [{"type": "text", "text": BLANK}]


def _written(piece: str | Call | dict[str, Any]) -> dict[str, Any]:
    if isinstance(piece, Call):
        return {"type": "tool_use", "id": piece.id, "name": piece.name, "input": json.loads(piece.arguments)}
    return {"type": "text", "text": piece} if isinstance(piece, str) else piece


class MessagesStream(Stream):
    def __init__(self, show: OnText | None, tools: Sequence[ToolSpec] = ()) -> None:
        super().__init__(show, tools)
        self._thinking: dict[int, dict[str, list[str]]] = {}
        """Each thinking block's text and signature, in pieces."""
        self._counts: dict[str, int] = {}

    def _read(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._take_delta(event["index"], event["delta"])
            case "content_block_start":
                self._take_block(event["index"], event["content_block"])
            case "message_start":
                self._take_usage(event["message"])
            case "message_delta":
                self._take_usage(event)
                self.finish = str(event["delta"].get("stop_reason") or self.finish)
            case "ping":
                self.pings += 1
            case "message_stop":
                self.done = True
            case "message":
                for index, block in enumerate(event["content"]):
                    self._take_block(index, block)
                self._take_usage(event)
                self.finish = str(event.get("stop_reason") or "")

    def _take_block(self, index: int, block: dict[str, Any]) -> None:
        match block["type"]:
            case "text":
                self._say(block.get("text") or "")
            case "tool_use":
                function = {"name": block["name"], "arguments": block.get("input")}
                self.size += self._calls.add({"index": index, "id": block.get("id"), "function": function})
            case "thinking":
                pieces = {key: [str(block.get(key) or "")] for key in ("thinking", "signature")}
                self._thinking[index] = pieces
                self._think(pieces["thinking"][0])
                self._keep({"type": "thinking", **pieces})
            case "redacted_thinking":
                self._keep(block)

    def _take_delta(self, index: int, delta: dict[str, Any]) -> None:
        match delta["type"]:
            case "text_delta":
                self._say(delta["text"])
            case "input_json_delta":
                self.size += self._calls.add(
                    {"index": index, "function": {"arguments": delta["partial_json"]}}
                )
            case "thinking_delta":
                self._thinking[index]["thinking"].append(str(delta["thinking"]))
                self._think(delta["thinking"])
            case "signature_delta":
                self._thinking[index]["signature"].append(signature := str(delta["signature"]))
                self.size += len(signature)

    def _take_usage(self, holder: dict[str, Any]) -> None:
        """Takes in token counts.

        They come at the start and again at the end, and `input_tokens` leaves out the cache's share.
        """
        self._counts |= {key: count(n) for key, n in (holder.get("usage") or {}).items() if n is not None}
        cached = self._counts.get("cache_read_input_tokens", 0)
        written = self._counts.get("cache_creation_input_tokens", 0)
        read = self._counts.get("input_tokens", 0) + cached + written
        self._count(read, cached, written, self._counts.get("output_tokens"))

    def _provider_fields(self) -> dict[str, Any]:
        for place in self._opaque.get("blocks", ()):
            if (block := place["block"])["type"] == "thinking":
                block |= {key: "".join(block[key]) for key in ("thinking", "signature")}
        return super()._provider_fields()
