"""OpenAI's Responses protocol, for `FakeModel`. It stores no responses."""

import itertools

from tests.fakes import sdk_types
from tests.fakes.messages_api import sse

_ids = itertools.count(1)
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponsesApi:
    def __init__(self):
        self._encrypted = {}

    def writer(self, body):
        return _Writer(body, self._encrypted)

    @staticmethod
    def as_chat(body):
        messages = []
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
            elif kind == "message" and item["role"] != "assistant":
                messages.append({"role": item["role"], "content": item["content"]})
            else:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                if kind == "function_call":
                    function = {"name": item["name"], "arguments": item["arguments"]}
                    messages[-1].setdefault("tool_calls", []).append(
                        {"id": item["call_id"], "function": function}
                    )
                elif kind == "message":
                    content = item["content"]
                    messages[-1]["content"] += content if isinstance(content, str) else content[0]["text"]
        chat = body | {"messages": messages}
        if "tools" in body:
            chat["tools"] = [{"type": each["type"], "function": each} for each in body["tools"]]
        return chat

    def problems(self, body):
        yield from sdk_types.responses_problems(body)
        if len(body.get("tools", ())) > 128:
            yield "Invalid 'tools': array too long. Expected an array with maximum length 128."
        items, reasoned = body["input"], False
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                reasoned = True
                if self._encrypted.get(item.get("encrypted_content")) != (body["model"], item["id"]):
                    yield f"The encrypted content for item {item['id']} could not be verified."
                if "id" not in following:
                    yield "An item of type 'reasoning' was provided without its required following item."
            elif "id" not in item:
                reasoned = False
            elif not reasoned:
                yield f"Item '{item['id']}' was provided without its required 'reasoning' item."
        ids = [item["call_id"] for item in items if item.get("type") == "function_call"]
        if len(set(ids)) < len(ids) or any(len(each) > 64 for each in ids):
            yield f"call ids must be unique, and at most 64 characters long: {ids}"


class _Writer:
    def __init__(self, body, encrypted):
        self._body, self._encrypted = body, encrypted
        self._numbers = itertools.count()
        self._pending, self._output = [], []
        self._item, self._said = None, []
        self._emit("created", response=self._response("in_progress"))

    def text(self, piece):
        self._add_text(piece)
        return self._flush()

    def end(self, say, calls, usage):
        if say.reasoning:
            self._close_text()
            self._reason(say.reasoning)
        if say.text:
            self._add_text(say.text[: len(say.text) // 2], say.text[len(say.text) // 2 :])
        self._close_text()
        for call in calls:
            self._start(
                "fc", type="function_call", call_id=call["id"], **call["function"] | {"arguments": ""}
            )
            self._delta("function_call_arguments", call["function"]["arguments"])
            self._finish(arguments=call["function"]["arguments"], status="completed")
        counts = {
            "input_tokens": usage.input,
            "input_tokens_details": {
                "cached_tokens": usage.cached,
                "cache_write_tokens": usage.cache_written,
            },
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input + usage.output,
        }
        reason = _INCOMPLETE.get(say.finish)
        status = "incomplete" if reason else "completed"
        ending = {"usage": counts, "incomplete_details": reason and {"reason": reason}}
        self._emit(status, response=self._response(status) | ending)
        return self._flush()

    def _reason(self, thought):
        self._start("rs", type="reasoning", summary=[], encrypted_content="incomplete")
        self._delta("reasoning_summary_text", thought, summary_index=0)
        secret = f"encrypted-{self._item['id']}"
        self._encrypted[secret] = self._body["model"], self._item["id"]
        asked_for = "reasoning.encrypted_content" in self._body.get("include", ())
        summary = [{"type": "summary_text", "text": thought}]
        self._finish(summary=summary, encrypted_content=secret if asked_for else None)

    def _add_text(self, *pieces):
        if not self._item:
            self._start("msg", type="message", role="assistant", status="in_progress", content=[])
        for piece in pieces:
            self._said.append(piece)
            self._delta("output_text", piece, content_index=0, logprobs=[])

    def _close_text(self):
        if self._item:
            content = [{"type": "output_text", "text": "".join(self._said), "annotations": []}]
            self._finish(status="completed", content=content, phase="final_answer")
            self._said = []

    def _start(self, prefix, **item):
        self._item = {"id": f"{prefix}_{next(_ids)}", **item}
        self._emit("output_item.added", output_index=len(self._output), item=self._item)

    def _delta(self, kind, piece, **fields):
        place = {"item_id": self._item["id"], "output_index": len(self._output)}
        self._emit(f"{kind}.delta", delta=piece, **place, **fields)

    def _finish(self, **fields):
        item, self._item = self._item | fields, None
        self._emit("output_item.done", output_index=len(self._output), item=item)
        self._output.append(item)

    def _response(self, status):
        fixed = {"id": "resp_1", "object": "response", "created_at": 0, "error": None, "tools": []}
        choices = {"model": self._body["model"], "tool_choice": "auto", "parallel_tool_calls": True}
        return fixed | choices | {"status": status, "output": self._output}

    def _emit(self, kind, **fields):
        self._pending.append(sse(f"response.{kind}", sequence_number=next(self._numbers), **fields))

    def _flush(self):
        events, self._pending = self._pending, []
        return b"".join(events)
