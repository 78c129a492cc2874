"""OpenAI's Responses protocol. The server stores nothing, so its reasoning goes back to it encrypted."""

from collections.abc import Mapping
from typing import Any

from core.model import servers
from core.model.encode import data_url, encode_history, head, in_order, schema, to_json
from core.model.faults import from_event
from core.model.quirks import Quirks
from core.model.stream import Stream
from core.model.types import Call, Message, Model, Request, ToolSpec

_WITHOUT_EQUAL = servers.CHAT_ONLY_OPTIONS | {"stream_options", "n", "logprobs", "modalities", "audio"}
_SHORTEST_LIMIT = 16
_REASONING_FIELDS = ("type", "id", "summary", "content", "encrypted_content")


def encode(request: Request, quirks: Quirks) -> bytes:
    model = request.model
    fields = {"store": False, "include": ["reasoning.encrypted_content"]} | _options(model)
    fields = {key: value for key, value in fields.items() if key not in quirks.unknown}
    fields |= {"model": servers.deployment(model.url) or model.id, "stream": True}
    parts = [to_json({"role": "system", "content": request.system})] if request.system else []
    parts += [part for _, part in encode_history(request, quirks, _items) if part]
    return b'%b,"input":[%b]}' % (head(request, "responses", fields, _tool), b",".join(parts))


def _options(model: Model) -> dict[str, Any]:
    """Returns the options under this protocol's names, since people write them for Chat Completions."""
    fields: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {"reasoning": {}, "text": {}}
    for key, value in model.options.items():
        match key, value:
            case "max_tokens" | "max_completion_tokens", int():
                fields["max_output_tokens"] = max(value, _SHORTEST_LIMIT)
            case "reasoning_effort", _:
                nested["reasoning"]["effort"] = value
            case "verbosity", _:
                nested["text"]["verbosity"] = value
            case "response_format", {"json_schema": {**described}}:
                nested["text"]["format"] = {"type": "json_schema", **described}
            case "response_format", _:
                nested["text"]["format"] = value
            case "reasoning" | "text", Mapping():
                nested[key].update(value)
            case "tool_choice", {"function": {"name": name}}:
                fields[key] = {"type": "function", "name": name}
            case _ if key not in _WITHOUT_EQUAL and value is not None:
                fields[key] = value
    return fields | {key: inner for key, inner in nested.items() if inner}


def _tool(spec: ToolSpec) -> dict[str, Any]:
    described = {"name": spec.name, "description": spec.description, "parameters": schema(spec)}
    return {"type": "function", **described, "strict": False}  # Otherwise every argument becomes required.


def _items(message: Message, own: bool, *_: object) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": _content(message)}]
    if message.role == "user":
        return [{"role": "user", "content": _content(message)}]
    items: list[dict[str, Any]] = []
    opening: dict[str, Any] = {}
    reasoned = False  # The server pairs reasoning with what follows by id, and refuses either one alone.
    for piece in in_order(message, own):
        if isinstance(piece, str):
            items.append(_said(piece.strip("\n") if own else piece, opening, reasoned))
            opening = {}
        elif isinstance(piece, Call):
            call = {"call_id": piece.id, "name": piece.name, "arguments": piece.arguments}
            items.append({"type": "function_call", **call, **(piece.opaque if reasoned else {})})
        elif piece["type"] == "reasoning":
            items.append(piece)
            reasoned = True
        else:
            opening = piece
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    return items


def _said(text: str, opening: dict[str, Any], reasoned: bool) -> dict[str, Any]:
    item = {"type": "message", "role": "assistant", "content": text}
    if phase := opening.get("phase"):
        item["phase"] = phase
    if not (reasoned and opening.get("id")):
        return item
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {**item, "id": opening["id"], "status": "completed", "content": content}


def _content(message: Message) -> str | list[dict[str, Any]]:
    if not message.images:
        return message.text
    parts = [{"type": "input_text", "text": message.text}] if message.text else []
    urls = map(data_url, message.images)
    return parts + [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]


class ResponsesStream(Stream):
    """Text is shown as it comes. Calls and reasoning are taken when whole, since only then are they final."""

    _opening: dict[str, Any] | None = None
    """This is what is kept of the message whose text is arriving."""
    _items_done = 0

    def _read(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._take_text(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._think(event["delta"])
            case "response.function_call_arguments.delta":
                self.size += len(event["delta"])
            case "response.output_item.added":
                self.size += 1  # Hidden reasoning shows no other progress.
            case "keepalive":
                self.pings += 1
            case "response.output_item.done":
                self._take_item(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._take_response(event["response"])
            case None if "output" in event:
                self._take_response(event)

    def _take_text(self, text: str) -> None:
        if self._opening is None:
            self._opening = {"type": "message"}
            self._keep(self._opening)
            if self._content.length:
                self._say("\n\n")
        self._say(text)

    def _take_item(self, item: dict[str, Any]) -> None:
        self._items_done += 1
        match item["type"]:
            case "message":
                if self._opening is None:
                    parts = item.get("content") or ()
                    self._take_text("".join(each.get("text") or each.get("refusal") or "" for each in parts))
                if self._opening:
                    self._opening |= {key: item[key] for key in ("id", "phase") if item.get(key)}
                self._opening = None
            case "function_call":
                kept = {"id": item["id"]} if item.get("id") else {}
                arguments = item.get("arguments") or ""
                arguments = arguments if isinstance(arguments, str) else to_json(arguments).decode()
                self._calls.append(str(item["name"] or ""), arguments, str(item.get("call_id") or ""), **kept)
                self.size += 1
            case "reasoning" if item.get("encrypted_content") or item.get("content"):
                self._keep({"summary": []} | {key: item[key] for key in _REASONING_FIELDS if item.get(key)})

    def _take_response(self, response: dict[str, Any]) -> None:
        status = response.get("status")
        if response.get("error") or status in ("failed", "cancelled"):
            raise from_event(response.get("error") or f"the server gave up: {status}")
        for item in (response.get("output") or [])[self._items_done :]:
            self._take_item(item)
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            cached, written = details.get("cached_tokens"), details.get("cache_write_tokens")
            self._count(usage.get("input_tokens"), cached, written, usage.get("output_tokens"))
        self.finish, self.done = "stop", True
        if status == "incomplete":
            filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
            self.finish = "content_filter" if filtered else "length"
