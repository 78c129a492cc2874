"""The Chat Completions protocol, which nearly every server speaks."""

from collections.abc import Sequence
from typing import Any

from core.model import caching, servers
from core.model.encode import BLANK, data_url, encode_history, head, schema, to_json
from core.model.faults import ATTEMPTS, Failure, from_event
from core.model.quirks import Quirks
from core.model.stream import Stream, count
from core.model.types import Call, Image, Message, Model, Request, ToolSpec

_LIMITS = ("max_tokens", "max_completion_tokens")
_FAILED = ("error", "insufficient_system_resource")
_BAD_CALLS = ("function_call_filter", "malformed_function_call")
_ECHOED = ("reasoning_details", "extra_content")
_SHORT_NAME = "named_reasoning"
"""This opaque field says that the reasoning came as `reasoning`, the only name that Ollama reads back."""
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""Gemini refuses a call that it has not signed, unless the call says so."""


def encode(request: Request, quirks: Quirks) -> bytes:
    model = request.model
    marked = caching.marked(request) if quirks.marks_cache else ()
    parts = []
    if request.system:
        part = to_json({"role": "system", "content": _content(request.system, (), quirks)})
        parts.append(caching.mark(part, model, b"}]}") if quirks.marks_cache else part)
    pictured: list[Message] = []
    for at, (message, part) in enumerate(encode_history(request, quirks, _message)):
        if pictured and message.role != "tool":
            parts.append(_pictures(pictured))
            pictured = []
        if part:
            parts.append(caching.mark(part, model, b"}]}") if at in marked else part)
        if message.images and message.role == "tool" and model.vision:
            pictured.append(message)
    if pictured:
        parts.append(_pictures(pictured))
    return b'%b,"messages":[%b]}' % (head(request, "chat", _fields(request, quirks), _tool), b",".join(parts))


def _fields(request: Request, quirks: Quirks) -> dict[str, Any]:
    model = request.model
    fields = {quirks.limit if key in _LIMITS else key: value for key, value in model.options.items()}
    fields |= {"model": model.id, "stream": True}
    if quirks.reports_usage:
        fields.setdefault("stream_options", {"include_usage": True})
    if quirks.marks_cache:
        fields.pop("cache_control", None)
    if request.tools and not quirks.reasons_with_tools:
        fields["reasoning_effort"] = "none"
    return fields


def _tool(spec: ToolSpec) -> dict[str, Any]:
    function = {"name": spec.name, "description": spec.description, "parameters": schema(spec)}
    return {"type": "function", "function": function}


def _message(message: Message, own: bool, model: Model, quirks: Quirks) -> list[dict[str, Any]]:
    if message.role == "tool":
        content = _content(message.text, (), quirks)
        return [{"role": "tool", "tool_call_id": message.call_id, "content": content}]
    if message.role == "user":
        return [{"role": "user", "content": _content(message.text, message.images, quirks)}]
    if quirks.marks_cache and not (message.text.strip() or message.calls):
        return []  # Claude refuses an empty message
    wire: dict[str, Any] = {"role": "assistant", "content": message.text}
    if quirks.reasoning == "all":
        wire["reasoning_content"] = message.reasoning or " "  # DeepSeek takes an empty one for a missing one
    elif quirks.reasoning == "own" and own and message.reasoning:
        short = _SHORT_NAME in message.opaque and servers.is_local(model.url)
        wire["reasoning" if short else "reasoning_content"] = message.reasoning
    if message.calls:
        foreign = _UNSIGNED if servers.vendor(model.url) == "google" else {}
        wire["tool_calls"] = [_call(call) | dict(call.opaque if own else foreign) for call in message.calls]
    return [wire | {key: message.opaque[key] for key in _ECHOED if own and key in message.opaque}]


def _call(call: Call) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _pictures(results: list[Message]) -> bytes:
    """Encodes the images of a step's results as one user message.

    Only user messages may hold images, and nothing may come between one step's results.
    """
    parts = [part for each in results for part in _parts(f"From tool call {each.call_id}:", each.images)]
    return to_json({"role": "user", "content": parts})


def _content(text: str, images: Sequence[Image], quirks: Quirks) -> str | list[dict[str, Any]]:
    """Returns a message's content, as text or as parts.

    Only a part can carry a marker, and a message must keep its shape when the marker moves on.
    """
    return _parts(text, images) if images or quirks.marks_cache else text


def _parts(text: str, images: Sequence[Image]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}] if text.strip() else []
    parts += [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
    return parts or [{"type": "text", "text": BLANK}]


class ChatStream(Stream):
    def _read(self, event: dict[str, Any]) -> None:
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            cached = usage.get("prompt_cache_hit_tokens") or details.get("cached_tokens")
            written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
            read, output = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
            if read:  # Gemini counts its thinking only in the total.
                output = max(output, count(usage.get("total_tokens")) - read)
            self._count(read, cached, written, output)
        for choice in (event.get("choices") or ())[:1]:
            self._take_choice(choice)

    def _provider_fields(self) -> dict[str, Any]:
        if details := self._opaque.get("reasoning_details"):
            self._opaque["reasoning_details"] = _merged(details)
        return super()._provider_fields()

    def _take_choice(self, choice: dict[str, Any]) -> None:
        reason = str(choice.get("finish_reason") or "")
        finish = reason.partition(":")[0].lower()  # Gemini adds its own reason after a colon.
        if error := choice.get("error"):
            raise from_event(error)
        if finish in _FAILED:
            raise Failure("busy", f"the server gave up: {finish}", ATTEMPTS, passing=True)
        if finish in _BAD_CALLS:
            raise Failure("bad_call", reason, ATTEMPTS)
        self.finish = finish or self.finish
        if delta := choice.get("delta"):
            self._take_delta(delta)
        elif (message := choice.get("message")) and not self.size:
            fragments = enumerate(message.get("tool_calls") or ())
            self._take_delta(message | {"tool_calls": [each | {"index": at} for at, each in fragments]})

    def _take_delta(self, delta: dict[str, Any]) -> None:
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._think(thought)
            if not delta.get("reasoning_content"):
                self._opaque[_SHORT_NAME] = True
        if text := delta.get("content") or delta.get("refusal"):
            if not isinstance(text, str):
                text = "".join(part.get("text") or "" for part in text)
            self._say(text)
        for fragment in delta.get("tool_calls") or ():
            self.size += self._calls.add(fragment)
        for detail in delta.get("reasoning_details") or ():
            self._opaque.setdefault("reasoning_details", []).append({**detail})
            self.size += len(str(detail.get("text") or detail))
        if extra := delta.get("extra_content"):
            self._opaque["extra_content"] = extra


def _merged(details: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Joins the pieces of each block of reasoning.

    OpenRouter streams each block of reasoning in pieces, and checks its signature against the whole.
    """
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
