"""A strict model server whose answers a test scripts. The same script serves all three protocols."""

import asyncio
import inspect
import itertools
import json
import re
import time
from dataclasses import dataclass, field
from functools import cached_property

from aiohttp import web

from core.model.types import Model, Usage
from tests.fakes import sdk_types
from tests.fakes.messages_api import MessagesApi
from tests.fakes.prompt_cache import PromptCache
from tests.fakes.responses_api import ResponsesApi

DONE = b"data: [DONE]\n\n"
_ids = itertools.count(1)
_CHUNK = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
_STAMP = re.compile(r"\n\[Sent \w+day \d{4}-\d\d-\d\d \d\d:\d\d [+-]\d\d:\d\d\]\Z")
_OTHER_APIS = {"responses": ResponsesApi, "messages": MessagesApi}


def call(name, /, **arguments):
    """A tool call for `Say`. For broken arguments, replace `["function"]["arguments"]`."""
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"type": "function", "function": function}


def event(body):
    return b"data: %b\n\n" % json.dumps(body).encode()


def delta(finish=None, **fields):
    return event(_CHUNK | {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    usage: Usage | None = None
    """By default, a token for every four bytes."""
    finish: str | None = None
    thinking_tokens: int = 0
    """These are part of the usage's output, but Gemini counts them only in its total."""


@dataclass
class Fail:
    status: int
    message: str = "failed"
    headers: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)
    """The error's other fields, such as `code`, `type` or `details`."""


@dataclass
class Raw:
    """A body as given: bytes, or a list or async iterator of them."""

    chunks: object
    status: int = 200
    content_type: str = "text/event-stream"
    drop: bool = False
    """End by dropping the connection."""


@dataclass(eq=False)
class Asked:
    """One chat request."""

    raw: bytes = field(repr=False)
    at: float
    peer: tuple
    api: str = "chat"
    finished_at: float | None = None
    """When its last byte was handed over, or the client left."""
    cancelled: bool = False

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @cached_property
    def chat(self):
        """The request as Chat Completions would put it."""
        return self.body if self.api == "chat" else _OTHER_APIS[self.api].as_chat(self.body)

    @property
    def model(self):
        return self.body["model"]

    @property
    def system(self):
        return "\n".join(_text(each) for each in self.chat["messages"] if each["role"] == "system")

    @cached_property
    def messages(self):
        """All but the system prompt, and without time stamps."""
        return [_unstamped(each) for each in self.chat["messages"] if each["role"] != "system"]

    @property
    def tools(self):
        return [each["function"]["name"] for each in self.chat.get("tools", ())]

    @property
    def last(self):
        return _text(_unstamped(self.chat["messages"][-1]))

    @cached_property
    def text(self):
        """Of all of `messages`."""
        return "\n".join(map(_text, self.messages))


def _unstamped(message):
    if message["role"] != "user":
        return message
    if isinstance(content := message["content"], str):
        return message | {"content": _STAMP.sub("", content)}
    parts = [part | {"text": _STAMP.sub("", part["text"])} if "text" in part else part for part in content]
    return message | {"content": parts}


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content if "text" in p)


class FakeModel:
    """An async context manager.

    `script(request)`, sync or async, gives a str, `Say`, `Fail`, `Raw`, or an async iterator of text
    pieces, whose last item may be a `Say`. It behaves like DeepSeek if told to, or if the model's id says so.
    `api` is the protocol that `model()` and `env()` choose. Requests are checked against the official SDKs'
    types, but those of Chat Completions only if `api` names it, since the SDK is slow to import.
    """

    def __init__(self, script=None, *, deepseek=False, window=None, key="sk-fake-model-key", api=None):
        self.api = api
        self.script = script or (lambda request: f"echo: {request.last}")
        self.deepseek = deepseek
        self.window = window
        """In tokens of four bytes. A longer request gets an overflow error."""
        self.key = key
        self.models = ["deepseek-flash" if deepseek else "fake-model"]
        """What `/models` lists. Chat requests may name any."""
        self.transcript = "a transcript"
        """Or a `Fail` or `Raw`."""
        self.transcriptions = []
        """Each has `route`, `filename`, `data` and `model`."""
        self.requests: list[Asked] = []
        self.violations: list[str] = []
        """Requests that a real server would refuse, and scripts that raised. Must stay empty."""
        self.pages = {}
        """JSON to serve by path, such as Ollama's `/api/ps`."""
        self.fetched = []
        """The path of each GET."""
        self._apis = {name: api() for name, api in _OTHER_APIS.items()}
        self._cache = PromptCache()
        self._reasoned = set()
        self._handlers = set()
        self._changed = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=2**28, middlewares=[self._admit])
        app.router.add_post("/v1/chat/completions", self._chat)
        app.router.add_post("/v1/{api:responses|messages}", self._chat)
        app.router.add_get("/v1/models", self._list)
        app.router.add_get("/api/ps", self._list)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        app.router.add_post("/v1/tools/asr", self._transcribe)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        for handler in self._handlers:
            handler.cancel()
        await self._runner.cleanup()

    def env(self):
        return {
            "SIDEGATE_MODEL_URL": self.url,
            "SIDEGATE_MODEL": self.models[0],
            "SIDEGATE_MODEL_KEY": self.key,
        } | ({"SIDEGATE_MODEL_API": self.api} if self.api else {})

    def model(self, **fields):
        """A `Model` that is pointed here."""
        here = {"name": "fake", "url": self.url, "id": self.models[0], "key": self.key, "api": self.api}
        return Model(**here | fields)

    def changed(self):
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, check, timeout=60):
        """The first true result of `check`, which is tried again whenever a request starts or ends."""
        try:
            async with asyncio.timeout(timeout):
                while not (result := check()):
                    await self._changed.wait()
                return result
        except TimeoutError:
            asked = "\n".join(repr(each.last[:200]) for each in self.requests[-10:])
            raise AssertionError(f"never happened; {self.violations=}; last asked:\n{asked}") from None

    @web.middleware
    async def _admit(self, request, handler):
        given = request.headers.get("Authorization", "")
        if request.path == "/v1/messages" or (self.api == "messages" and request.path == "/v1/models"):
            if "x-api-key" in request.headers or request.method == "GET":  # `/models` takes no bearer
                given = f"Bearer {request.headers.get('x-api-key', '')}"
            if "anthropic-version" not in request.headers:
                return _error(Fail(400, "anthropic-version: header is required"))
        if self.key and given != f"Bearer {self.key}":
            return _error(Fail(401, f"Incorrect API key provided: {given.removeprefix('Bearer ')}"))
        self._handlers.add(task := asyncio.current_task())
        try:
            return await handler(request)
        finally:
            self._handlers.discard(task)
            self.changed()

    async def _list(self, request):
        self.fetched.append(request.path)
        if request.path in self.pages:
            return web.json_response(self.pages[request.path])
        if request.path != "/v1/models":
            return _error(Fail(404, "page not found"))
        return web.json_response({"object": "list", "data": [{"id": each} for each in self.models]})

    async def _transcribe(self, request):
        form = await request.post()
        file, model = form["file"], form.get("model")
        with file.file:
            heard = {
                "route": request.path,
                "filename": file.filename,
                "data": file.file.read(),
                "model": model,
            }
        self.transcriptions.append(heard)
        if request.path.endswith("transcriptions") and not (model and re.search(r"\.\w+$", file.filename)):
            return self._refuse("a transcription needs a model, and a file name with an extension")
        if isinstance(self.transcript, str):
            return web.json_response({"text": self.transcript})
        return await self._answer(request, None, self.transcript)

    async def _chat(self, request):
        asked = Asked(await request.read(), time.perf_counter(), request.transport.get_extra_info("peername"))
        asked.api = request.match_info.get("api", "chat")
        try:
            problem = next(self._problems(asked), None)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return self._refuse(f"malformed request: {error!r}")
        self.requests.append(asked)
        self.changed()
        try:
            if problem:
                return self._refuse(problem)
            if self.window and len(asked.raw) // 4 > self.window:
                return _error(Fail(400, f"This model's maximum context length is {self.window} tokens."))
            answer = self.script(asked)
            return await self._answer(request, asked, await answer if inspect.isawaitable(answer) else answer)
        except asyncio.CancelledError:
            asked.cancelled = True
            raise
        except ConnectionError:
            asked.cancelled = True
            return web.Response()
        except Exception as error:
            return self._refuse(f"the script raised {error!r}")
        finally:
            asked.finished_at = asked.finished_at or time.perf_counter()

    def _refuse(self, problem):
        self.violations.append(problem)
        return _error(Fail(400, problem))

    async def _answer(self, request, asked, answer):
        if isinstance(answer, Fail):
            return _error(answer)
        if isinstance(answer, str | Say):
            body = _Writer(self, asked).end(Say(answer) if isinstance(answer, str) else answer)
            return web.Response(body=body, content_type="text/event-stream")
        raw = answer if isinstance(answer, Raw) else Raw(self._pieces(asked, answer))
        response = web.StreamResponse(status=raw.status, headers={"Content-Type": raw.content_type})
        await response.prepare(request)
        if hasattr(raw.chunks, "__aiter__"):
            async for chunk in raw.chunks:
                await response.write(chunk)
        else:
            for chunk in [raw.chunks] if isinstance(raw.chunks, bytes) else raw.chunks:
                await response.write(chunk)
        if raw.drop:
            request.transport.close()
        return response

    async def _pieces(self, asked, pieces):
        ending, writer = Say(), _Writer(self, asked)
        async for piece in pieces:
            if isinstance(piece, Say):
                ending = piece
            else:
                yield writer.text(piece)
        yield writer.end(ending)

    def _problems(self, asked):
        body = asked.chat
        if asked.api != "chat":
            yield from self._apis[asked.api].problems(asked.body)
        elif self.api == "chat":
            yield from sdk_types.chat_problems(body)
        if asked.raw.count(b'"cache_control":') > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."
        if not (body["model"] and body["messages"] and body["stream"]):
            yield "a request needs a model, messages and stream"
        if "tools" in body:
            yield from _tool_problems(body["tools"])
        deepseek, waiting = asked.api == "chat" and _is_deepseek(self, body), set()
        with_parts = ("user", "tool", "system") if asked.api != "chat" or _is_claude(body) else ("user",)
        for at, message in enumerate(body["messages"]):
            role, content = message["role"], message.get("content")
            if not isinstance(content, str) and not (
                role in with_parts and content and isinstance(content, list)
            ):
                yield f"messages[{at}].content must be a string"
            if role == "tool":
                if message["tool_call_id"] not in waiting:
                    yield f"messages[{at}] is a result that answers no call"
                waiting.discard(message["tool_call_id"])
            elif waiting:
                yield f"calls without results before messages[{at}]: {sorted(waiting)}"
            elif role == "assistant":
                yield from self._assistant_problems(message, deepseek)
                waiting = {each["id"] for each in message.get("tool_calls", ())}
            elif role != "user" and (role, at) != ("system", 0):
                yield f"messages[{at}] can't have the role {role}"
        if waiting:
            yield f"calls without results at the end: {sorted(waiting)}"

    def _assistant_problems(self, message, deepseek):
        reasoning = message.get("reasoning_content")
        if deepseek and not reasoning:
            yield "The reasoning_content in the thinking mode must be passed back to the API."
        if not deepseek and reasoning is not None and reasoning not in self._reasoned:
            yield "property 'reasoning_content' is unsupported"
        if (calls := message.get("tool_calls")) is not None:
            if not calls or len({each["id"] for each in calls} - {""}) < len(calls):
                yield "tool_calls must hold calls with distinct ids"
            if not all(isinstance(json.loads(each["function"]["arguments"]), dict) for each in calls):
                yield "a call's arguments must be a JSON object"


class _Writer:
    """Writes one reply in the protocol that it was asked for in."""

    def __init__(self, server, asked):
        self._server, self._asked, self._written = server, asked, 0
        self._other = None if asked.api == "chat" else server._apis[asked.api].writer(asked.body)

    def text(self, piece):
        self._written += len(piece)
        return self._other.text(piece) if self._other else delta(content=piece)

    def end(self, say):
        asked = self._asked
        usage = say.usage or Usage(len(asked.raw) // 4, 0, (self._written + len(say.text)) // 4 + 1)
        if not say.usage and (asked.api == "messages" or (asked.api == "chat" and _is_claude(asked.body))):
            usage = self._server._cache.use(asked.body, usage.output)
        calls = [{"id": f"call_{next(_ids)}"} | each for each in say.calls]
        body = self._other.end(say, calls, usage) if self._other else self._chat(say, calls, usage)
        asked.finished_at = time.perf_counter()
        return body

    def _chat(self, say, calls, usage):
        events = [delta(role="assistant", content="")]
        if say.reasoning:
            self._server._reasoned.add(say.reasoning)
            events += [delta(reasoning_content=half) for half in _halves(say.reasoning)]
        events += [delta(content=half) for half in _halves(say.text)]
        for index, each in enumerate(calls):
            head = {"index": index} | each
            events.append(delta(tool_calls=[head | {"function": each["function"] | {"arguments": ""}}]))
            for half in _halves(each["function"]["arguments"]):
                events.append(delta(tool_calls=[{"index": index, "function": {"arguments": half}}]))
        events.append(delta(say.finish or ("tool_calls" if calls else "stop")))
        if self._asked.body.get("stream_options", {}).get("include_usage"):
            counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output}
            counts["total_tokens"] = usage.input + usage.output
            if "gemini" in self._asked.model:
                counts["completion_tokens"] -= say.thinking_tokens
            if _is_deepseek(self._server, self._asked.body):
                counts["prompt_cache_hit_tokens"] = usage.cached
            else:
                details = {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_written}
                counts["prompt_tokens_details"] = details
            events.append(event(_CHUNK | {"choices": [], "usage": counts}))
        return b"".join(events) + DONE


def _is_deepseek(server, body):
    return server.deepseek or "deepseek" in body["model"]


def _is_claude(body):
    return body["model"].startswith("anthropic/")


def _tool_problems(tools):
    names = [each["function"]["name"] for each in tools]
    if not names or len(set(names)) < len(names):
        yield "tools must be left out, or have distinct names"
    for name, each in zip(names, tools, strict=True):
        schema = each["function"]["parameters"]
        if each["type"] != "function" or not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            yield f"bad tool name or type: {name}"
        if schema.get("type") != "object" or not _sound(schema):
            yield f"bad schema for {name}"


def _sound(schema):
    if schema.get("type") == "array":
        return "items" in schema and _sound(schema["items"])
    properties = schema.get("properties", {})
    return set(schema.get("required", ())) <= set(properties) and all(map(_sound, properties.values()))


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _error(fail):
    return web.json_response(
        {"error": fail.fields | {"message": fail.message}}, status=fail.status, headers=fail.headers
    )
