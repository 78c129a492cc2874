"""Checks requests against the types of the providers' own SDKs, and refuses the fields that they lack."""

from collections.abc import Iterable
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def chat_problems(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    # Compatible servers add these fields to OpenAI's.
    added = ("reasoning_content", "reasoning", "reasoning_details", "extra_content", "cache_control")
    return _problems(body, CompletionCreateParamsStreaming, "request", added)


def responses_problems(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    return _problems(body, ResponseCreateParamsStreaming, "request", ())


def messages_problems(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    return _problems(body, MessageCreateParamsStreaming, "request", ())


@cache
def _fields(kind):
    return get_type_hints(kind, include_extras=True)


def _problems(value, kind, path, added):
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        yield from _problems(value, arguments[0], path, added)
    elif origin in (Union, UnionType):
        if all(next(_problems(value, each, path, added), None) for each in arguments):
            yield f"{path} fits none of its types: {str(value)[:300]}"
    elif is_typeddict(kind) and isinstance(value, dict):
        fields = _fields(kind)
        yield from (f"{path}.{key} is unknown" for key in value if key not in fields and key not in added)
        for key, field in fields.items():
            if key in value:
                yield from _problems(value[key], field, f"{path}.{key}", added)
            elif get_origin(field) is Required:
                yield f"{path}.{key} is required"
    elif _is_list(origin) and isinstance(value, list):
        for at, each in enumerate(value):
            yield from _problems(each, arguments[0], f"{path}[{at}]", added)
    elif not _fits(value, kind, origin, arguments):
        yield f"{path} is not {kind}"


def _is_list(origin):
    return origin in (list, Iterable) or getattr(origin, "__name__", "") in ("Sequence", "SequenceNotStr")


def _fits(value, kind, origin, arguments):
    if origin is Literal:
        return value in arguments
    if is_typeddict(kind) or _is_list(origin):
        return False
    return kind is Any or isinstance(value, int | float if kind is float else origin or kind)
