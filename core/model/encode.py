"""A request as bytes. Messages come last, so each request of a conversation extends the one before."""

import json
from collections.abc import Sequence
from typing import Any

from core.model.quirks import Quirks
from core.model.text import is_object
from core.model.types import Call, Image, Message, Model, Request, ToolSpec

_UNSEEN = "[An image is left out here: this model can't see images.]"
_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=dict).encode


def encode(request: Request, quirks: Quirks) -> bytes:
    model = request.model
    head = _json(quirks.fields(model, tools=bool(request.tools)))[:-1]
    if request.tools:
        head += b',"tools":[%b]' % b",".join(map(_tool, request.tools))
    parts = [_json({"role": "system", "content": request.system})] if request.system else []
    dialect = f"{model.url} {quirks.reasoning} {model.vision}"
    pictured: list[Message] = []
    for message in request.messages:
        if pictured and message.role != "tool":
            parts.append(_pictures(pictured))
            pictured = []
        if (part := message.encoded.get(dialect)) is None:
            message.encoded.clear()  # keeping one form bounds the memory
            part = message.encoded[dialect] = _json(_message(message, model, quirks))
        parts.append(part)
        if message.images and message.role == "tool" and model.vision:
            pictured.append(message)
    if pictured:
        parts.append(_pictures(pictured))
    return b'%b,"messages":[%b]}' % (head, b",".join(parts))


def _json(value: object) -> bytes:
    return _dumps(value).encode(errors="replace")


def _tool(spec: ToolSpec) -> bytearray:
    if not spec.encoded:
        parameters = {"type": "object", "properties": {}, **spec.parameters}  # strict servers need both
        function = {"name": spec.name, "description": spec.description, "parameters": parameters}
        spec.encoded.extend(_json({"type": "function", "function": function}))
    return spec.encoded


def _message(message: Message, model: Model, quirks: Quirks) -> dict[str, Any]:
    if message.role == "assistant":
        return _assistant(message, message.provider == model.url, quirks)
    text = message.text
    if message.images and not model.vision:
        text = f"{text}\n{_UNSEEN}".lstrip()
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": text}
    if message.images and model.vision:
        return {"role": "user", "content": _content(text, message.images)}
    return {"role": "user", "content": text}


def _assistant(message: Message, own: bool, quirks: Quirks) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": "assistant", "content": message.text}
    if quirks.reasoning == "all" or (quirks.reasoning == "own" and own and message.reasoning):
        wire["reasoning_content"] = message.reasoning or " "  # DeepSeek takes an empty one for a missing one
    if message.calls:
        wire["tool_calls"] = [_call(call, own) for call in message.calls]
    return {**wire, **message.opaque} if own else wire


def _call(call: Call, own: bool) -> dict[str, Any]:
    # Servers that parse past arguments would refuse every later request for one that is broken.
    arguments = call.arguments if is_object(call.arguments) else "{}"
    wire = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
    return {**wire, **call.opaque} if own else wire


def _pictures(results: list[Message]) -> bytes:
    """Only user messages may hold images, and nothing may come between one step's results."""
    parts = [part for each in results for part in _content(f"From tool call {each.call_id}:", each.images)]
    return _json({"role": "user", "content": parts})


def _content(text: str, images: Sequence[Image]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}] if text else []
    urls = (f"data:{image.media_type};base64,{image.base64}" for image in images)
    return parts + [{"type": "image_url", "image_url": {"url": url}} for url in urls]
