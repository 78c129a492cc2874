"""Anthropic's Messages protocol, for `FakeModel`."""

import json
import re

from tests.fakes import sdk_types

_STOPS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ONLY_ADAPTS = re.compile(r"claude-(?:opus-4-[78]|[a-z]+-5)")
_NEVER_ADAPTS = re.compile(r"claude-(?:3|[a-z]+-4-[015])")
_THINKING = ("thinking", "redacted_thinking")


class MessagesApi:
    def __init__(self):
        self._signed = {}

    def writer(self, body):
        return _Writer(body, self._signed)

    @staticmethod
    def as_chat(body):
        messages = [{"role": "system", "content": each["text"]} for each in body.get("system", ())]
        for message in body["messages"]:
            if message["role"] == "assistant":
                messages.append(_assistant(message["content"]))
                continue
            for block in message["content"]:
                if block["type"] == "tool_result":
                    content = "".join(each.get("text", "") for each in block["content"])
                    messages.append(
                        {"role": "tool", "tool_call_id": block["tool_use_id"], "content": content}
                    )
                elif block["type"] == "text":
                    messages.append({"role": "user", "content": block["text"]})
        chat = body | {"messages": messages}
        if "tools" in body:
            functions = ({"name": each["name"], "parameters": each["input_schema"]} for each in body["tools"])
            chat["tools"] = [{"type": "function", "function": each} for each in functions]
        return chat

    def problems(self, body):
        yield from _generation_problems(body)
        yield from sdk_types.messages_problems(body)
        messages = body["messages"]
        if [each["role"] for each in messages] != ["user", "assistant"] * (len(messages) // 2) + ["user"]:
            yield "roles must alternate, and the user must begin and end"
        if not all(each["content"] for each in messages):
            yield "all messages must have non-empty content"
        blocks = [block for each in messages for block in each["content"]]
        ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if len(set(ids)) < len(ids) or not all(re.fullmatch("[a-zA-Z0-9_-]+", each) for each in ids):
            yield f"tool_use ids must be unique, and match the pattern: {ids}"
        if ids and "tools" not in body:
            yield "Requests which include tool_use or tool_result blocks must define tools."
        for block in blocks:
            if block["type"] == "text" and not block["text"].strip():
                yield "text content blocks must contain non-whitespace text"
            if block["type"] == "thinking" and self._signed.get(block["signature"]) != (body["model"], block):
                yield "Invalid `signature` in `thinking` block"
        for at, tool in enumerate(body.get("tools", ())):
            if tool["input_schema"].keys() & {"oneOf", "allOf", "anyOf"}:
                yield f"tools.{at}.custom.input_schema: no oneOf, allOf, or anyOf at the top level"
        if body.get("thinking", {}).get("type") == "enabled":
            yield from _thinking_problems(body)


def _generation_problems(body):
    thinking = body.get("thinking", {}).get("type")
    if _ONLY_ADAPTS.match(body["model"]):
        for name in body.keys() & {"temperature", "top_p", "top_k"}:
            yield f"`{name}` is deprecated for this model."
        if thinking == "enabled":
            yield '"thinking.type.enabled" is not supported for this model.'
    elif thinking == "adaptive" and _NEVER_ADAPTS.match(body["model"]):
        yield "adaptive thinking is not supported on this model"


def _thinking_problems(body):
    if body["max_tokens"] <= body["thinking"]["budget_tokens"]:
        yield "`max_tokens` must be greater than `thinking.budget_tokens`"
    first = None
    for message in reversed(body["messages"]):
        if message["role"] == "assistant":
            first = message["content"][0]
        elif message["content"][0]["type"] != "tool_result":
            break
    if first and first["type"] not in _THINKING:
        yield "When `thinking` is enabled, a final `assistant` message must start with a thinking block"


def _assistant(blocks):
    message = {"role": "assistant", "content": "".join(each.get("text", "") for each in blocks)}
    for block in blocks:
        if block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": json.dumps(block["input"])}
            message.setdefault("tool_calls", []).append({"id": block["id"], "function": function})
    return message


def sse(kind, **fields):
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), json.dumps({"type": kind, **fields}).encode())


class _Writer:
    def __init__(self, body, signed):
        self._model, self._signed = (model := body["model"]), signed
        self._omits = _ONLY_ADAPTS.match(model) and body.get("thinking", {}).get("display") != "summarized"
        self._index, self._open = -1, None
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": []}
        usage = {"input_tokens": 1, "output_tokens": 1}
        self._pending = [sse("message_start", message=message | {"usage": usage}), sse("ping")]

    def text(self, piece):
        self._add_text(piece)
        return self._flush()

    def end(self, say, calls, usage):
        if say.reasoning:
            signature = f"signature-{len(self._signed)}"
            shown = "" if self._omits else say.reasoning
            block = {"type": "thinking", "thinking": shown, "signature": signature}
            self._signed[signature] = self._model, block
            self._start(type="thinking", thinking="", signature="")
            self._deltas("thinking_delta", "thinking", shown[:1], shown[1:])
            self._deltas("signature_delta", "signature", signature)
        if say.text:
            self._add_text(say.text[: len(say.text) // 2], say.text[len(say.text) // 2 :])
        for call in calls:
            arguments = call["function"]["arguments"]
            self._start(type="tool_use", id=call["id"], name=call["function"]["name"], input={})
            self._deltas("input_json_delta", "partial_json", "", arguments[:3], arguments[3:])
        self._stop()
        counts = {
            "input_tokens": usage.input - usage.cached - usage.cache_written,
            "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": usage.cache_written,
            "output_tokens": usage.output,
        }
        reason = _STOPS[say.finish or ("tool_calls" if calls else "stop")]
        self._pending += [
            sse("message_delta", delta={"stop_reason": reason}, usage=counts),
            sse("message_stop"),
        ]
        return self._flush()

    def _add_text(self, *pieces):
        if self._open != "text":
            self._start(type="text", text="")
        self._deltas("text_delta", "text", *pieces)

    def _start(self, **block):
        self._stop()
        self._index, self._open = self._index + 1, block["type"]
        self._pending.append(sse("content_block_start", index=self._index, content_block=block))

    def _deltas(self, kind, key, *pieces):
        for piece in pieces:
            self._pending.append(
                sse("content_block_delta", index=self._index, delta={"type": kind, key: piece})
            )

    def _stop(self):
        if self._open:
            self._pending.append(sse("content_block_stop", index=self._index))

    def _flush(self):
        events, self._pending = self._pending, []
        return b"".join(events)
