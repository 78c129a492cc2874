"""What every protocol's requests share. Messages come last, so that each request extends the one before."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from core.model import servers
from core.model.quirks import Quirks
from core.model.text import is_object
from core.model.types import Api, Call, Image, Message, Model, Request, ToolSpec
from core.support import http as web

BLANK = "[empty]"
"""This stands where a protocol refuses a text with nothing in it."""
FRESH_START = "fresh_start"
"""This opaque field marks a reply that was written without the signed reasoning before it."""

Translate = Callable[[Message, bool, Model, Quirks], list[dict[str, Any]]]
"""Gives a message in one protocol's form. The flag says whether its opaque fields may go to this model."""

_UNSEEN = "[An image is left out here: this model can't see images.]"
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}").fullmatch
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}").fullmatch
_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=dict).encode


def to_json(value: object) -> bytes:
    return _dumps(value).encode(errors="replace")


def author(model: Model, api: Api) -> str:
    """Returns a reply's `provider`. Signed reasoning belongs to one model, in one protocol, on one server."""
    return f"{api} {model.id} {web.address(model.url)}"


def head(
    request: Request,
    api: Api,
    fields: dict[str, Any],
    translate: Callable[[ToolSpec], dict[str, Any]],
    flag: str = "",
) -> bytes:
    """Encodes the start of a request's object, up to its history. The field `flag` is set on every tool."""
    if not request.tools:  # Servers refuse these on their own.
        fields.pop("tool_choice", None)
        fields.pop("parallel_tool_calls", None)
        return to_json(fields)[:-1]
    for spec in request.tools:
        if api not in spec.encoded:
            spec.encoded[api] = to_json(translate(spec))
    tools = [spec.encoded[api] for spec in request.tools]
    if flag:
        tools = [b'%b,"%b":true}' % (tool[:-1], flag.encode()) for tool in tools]
    return b'%b,"tools":[%b]' % (to_json(fields)[:-1], b",".join(tools))


def schema(spec: ToolSpec) -> dict[str, Any]:
    # Strict servers need both a type and properties.
    return {"type": "object", "properties": {}, **spec.parameters}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def ownership(request: Request, quirks: Quirks) -> list[bool]:
    """Says for each message whether its opaque fields go back."""
    model = request.model
    # Older replies name only their server, and all of them came by Chat Completions.
    names = (author(model, quirks.api), model.url if quirks.api == "chat" else None)
    owned = [message.provider in names and not quirks.drops_signed for message in request.messages]
    for at in reversed(range(len(owned))):
        if owned[at] and FRESH_START in request.messages[at].opaque:
            return [False] * at + owned[at:]
    return owned


def encode_history(request: Request, quirks: Quirks, translate: Translate) -> Iterator[tuple[Message, bytes]]:
    """Yields each message with its JSON objects, joined by commas. There may be none."""
    model = request.model
    as_prose = not request.tools and (quirks.marks_cache or quirks.api == "messages")
    dialect = f"{quirks.api} {model.url} {quirks.reasoning} {quirks.marks_cache} {model.vision} {as_prose}"
    forms = (dialect, f"{dialect} own")
    ids = _CallIds(model)
    made: dict[str, Call] = {}
    for message, own in zip(request.messages, ownership(request, quirks), strict=True):
        if as_prose and (message.calls or message.role == "tool"):
            made |= {call.id: call for call in message.calls}
            message, own = _prose(message, made), False
            if not message.text:
                continue
        elif message.calls:
            message = ids.of_calls(message, trusted=own and quirks.api == "chat")
        elif message.role == "tool":
            message = ids.of_result(message)
        if (part := message.encoded.get(forms[own])) is None:
            message.encoded.clear()  # Keeping one form bounds the memory.
            objects = translate(_acceptable(message, model), own, model, quirks)
            part = message.encoded[forms[own]] = to_json(objects)[1:-1]
        yield message, part


def in_order(message: Message, own: bool) -> Iterator[str | Call | dict[str, Any]]:
    """Yields a reply's text and calls, with the provider's own blocks where the model wrote them."""
    end: dict[str, Any] = {"text": len(message.text), "calls": len(message.calls)}
    text = calls = 0
    for place in (*(message.opaque.get("blocks", ()) if own else ()), end):
        if (said := message.text[text : place["text"]]).strip():
            yield said
        yield from message.calls[calls : place["calls"]]
        text, calls = place["text"], place["calls"]
        if place is not end:
            yield place["block"]


class _CallIds:
    """Replaces the ids that a provider would refuse: odd ones, and those that an earlier step has used."""

    def __init__(self, model: Model) -> None:
        self._fits = _MISTRAL_ID if servers.vendor(model.url) == "mistral" else _PORTABLE_ID
        self._used: set[str] = set()
        self._new: dict[str, str] = {}

    def of_calls(self, message: Message, *, trusted: bool) -> Message:
        self._new = {}
        for call in message.calls:
            id_ = call.id
            while not trusted and (id_ in self._used or not self._fits(id_)):
                seed = f"{len(self._used)} {id_}".encode(errors="replace")
                id_ = self._new[call.id] = hashlib.sha256(seed).hexdigest()[:9]
            self._used.add(id_)
        if not self._new:
            return message
        calls = tuple(replace(call, id=self._new.get(call.id, call.id)) for call in message.calls)
        return replace(message, calls=calls)

    def of_result(self, message: Message) -> Message:
        return replace(message, call_id=id_) if (id_ := self._new.get(message.call_id)) else message


def _acceptable(message: Message, model: Model) -> Message:
    if message.images and not model.vision:
        return replace(message, text=f"{message.text}\n{_UNSEEN}".lstrip(), images=())
    return replace(message, calls=tuple(map(_well_formed, message.calls))) if message.calls else message


def _well_formed(call: Call) -> Call:
    """Mends a past call's name and arguments.

    Servers that check past calls would refuse every later request for one that is broken.
    """
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64]
    return replace(call, name=name, arguments=call.arguments if is_object(call.arguments) else "{}")


def _prose(message: Message, made: dict[str, Call]) -> Message:
    """Retells a call or a result as plain text.

    Claude's servers may refuse them in a request that defines no tools. A call is told with its result,
    because a model would imitate it if it stood among its own words.
    """
    if message.role != "tool":
        return Message(role="assistant", text=message.text.strip())
    call = made[message.call_id]
    text = f"[Earlier, the tool {call.name} was called with {call.arguments}, and returned:]\n{message.text}"
    return Message(role="user", text=text, images=message.images)
