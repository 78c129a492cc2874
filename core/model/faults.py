"""Tells from a server's complaint what went wrong, and whether to try again."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from core.model.types import Fault, ToolSpec

ATTEMPTS = 4
EAGER = "eager_input_streaming"
"""Without this field of a tool, Claude sends nothing of a call until its arguments are whole."""

_NOT = r"(?:not|n't|un)[ -]?(?:support|enabled|allowed|available)"
_TOOLS = r"(?:\btools\b|\btool[ _](?:use|call)|function[ _]call)"
_IMAGES = r"(?:image|vision|multi-?modal)"
_SIGNS: dict[Fault, str] = {
    "balance": r"insufficient[ _](?:balance|quota|credit|funds)|credit balance|余额不足",
    "key": r"(?:invalid|incorrect)[ _](?:x-)?api[ _-]?key|api key (?:is )?(?:not valid|invalid|expired)"
    r"|missing (?:or invalid )?(?:authorization header|api key)|pass a valid api key|unregistered callers",
    "overflow": r"context.length.exceeded|maximum (?:context|prompt) length|(?:prompt|input) (?:is )?too long"
    r"|context (?:size|window|length) (?:has been |is )?exceed|(?:longer|greater) than the context length"
    r"|context length is only|prompt exceeds max length|more than max tokens allowed"
    r"|reduce the length of the messages|token count.{0,30}exceeds|maximum model length"
    r"|too large for model with|range of input length"
    r"|exceed.{0,40}(?:context[ _](?:size|window|length|limit)|token limit|number of tokens)",
    "no_tools": rf"{_NOT}\w*:? (?:\w+:? )?\W?{_TOOLS}|{_TOOLS}\w*\W? (?:\w+ ){{0,2}}{_NOT}"
    r"|support tool use|enable-auto-tool-choice|requires --jinja|argument supplied: tools",
    # After the tools, since a model that refuses those may have "vision" in its name.
    "no_images": rf"{_NOT}.{{0,30}}{_IMAGES}|{_IMAGES}.{{0,40}}(?:{_NOT}|only supported)"
    r"|unknown variant .image_url|not a multimodal|support image input|required for image input",
    "unknown_model": r"model[ _]not[ _](?:found|exist)|(?:unknown|invalid|no such|not a valid) model"
    r"|\bmodel\b.{0,120}(?:not found|not exist)|supported (?:api )?model names"
    r"|not_found_error.{0,30}\bmodel: |\bmodel: .{0,200}not_found_error",
}
_TOOL_PLACES = (r"function_?declarations\[(\d{1,4})\]", r"\btools[.\[/](\d{1,4})\b")
_TOOL_NAME = r"(?:function|tool) (?:name )?[`'\"]?([\w.-]*\w)"
_WRAPPINGS = 8
_POLICY = re.compile(r"""["']code["']: ?["'](?:\w+_policy(?:_violation)?|data_residency_mismatch)["']""")
_BAD_INPUT = re.compile(r"""invalid_(?:request|prompt)|["']code["']: ["']\w*(?<![a-z])image(?![a-z])""")
_WAIT = re.compile(
    r"(?:(?:try again|retry) (?:in|after)|retryDelay\W{1,8}) ?((?:\d{1,9}(?:\.\d+)? ?(?:ms|[hms]))+)",
    re.IGNORECASE,
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass
class Failure(Exception):
    """One attempt's failure. `detail` may still hold the key."""

    fault: Fault
    detail: str
    attempts: int = 1
    """How many attempts in all a failure of this kind deserves."""
    wait: float = 0
    """How long the server asked to be left alone."""
    status: int = 0
    passing: bool = False
    """This is what a rate limit or an outage looks like."""


def garbled(detail: str) -> Failure:
    return Failure("garbled", detail, ATTEMPTS)


def from_response(status: int, body: str, wait: float = 0) -> Failure:
    try:
        words = _words(json.loads(body))
    except (ValueError, RecursionError):
        words = title[1] if (title := re.search("<title>([^<]*)", body)) else body
    return _failure(status, body, f"HTTP {status}: {words}".rstrip(": "), wait)


def from_event(error: Any) -> Failure:
    """Classifies an error that came inside a 200. Unless it says otherwise, it is the server's."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    said = str(error)
    if re.fullmatch("[45][0-9][0-9]", code):
        status = int(code)
    else:
        status = 429 if "rate_limit" in said else 400 if _BAD_INPUT.search(said[:4000]) else 500
    return _failure(status, said, _words(error))


def _failure(status: int, body: str, detail: str, wait: float = 0) -> Failure:
    if (fault := _classify(status, body)) != "busy":
        return Failure(fault, detail, status=status)
    # Gemini names a wait of seconds even when the day's quota is used up.
    passing = status not in (501, 505) and "PerDay" not in body
    return Failure(fault, detail, ATTEMPTS, max(wait, _named_wait(body)), status, passing)


def _named_wait(body: str) -> float:
    """Returns the seconds that an error asks to wait.

    OpenAI writes "try again in 1m3.5s" in its message, and Gemini has a field `retryDelay`.
    """
    spans = (re.findall(r"([\d.]+) ?(ms|[hms])", each.lower()) for each in _WAIT.findall(body[:8000]))
    return max((sum(float(number) * _SECONDS[unit] for number, unit in span) for span in spans), default=0)


def rejected_tool(failure: Failure, tools: Sequence[ToolSpec]) -> str | None:
    """Names the tool whose definition a complaint is about, by its name or by its place in the request."""
    if failure.status not in (400, 422, 500) or not tools or EAGER in failure.detail:
        return None
    complaint = failure.detail[:4000]
    if re.search("schema|parameters", complaint, re.IGNORECASE) and "tool call" not in complaint.lower():
        names = {tool.name for tool in tools}
        for name in re.findall(_TOOL_NAME, complaint, re.IGNORECASE):
            if name in names:
                return str(name)
    for place in _TOOL_PLACES:
        if (found := re.search(place, complaint, re.IGNORECASE)) and int(found[1]) < len(tools):
            return tools[int(found[1])].name
    too_many = r"'tools'.{0,20}(?:too long|maximum number)|too many tools|maximum tools limit"
    return tools[-1].name if re.search(too_many, complaint, re.IGNORECASE) else None


def _classify(status: int, body: str) -> Fault:
    certain: dict[int, Fault] = {401: "key", 402: "balance", 413: "overflow"}
    if status in certain:
        return certain[status]
    if _POLICY.search(body):
        return "refused"
    if status == 429 and "request too large" in body.lower():  # It exceeds a whole minute's allowance.
        return "overflow"
    for fault, sign in _SIGNS.items():
        # A rate limit speaks of exceeded tokens too, and llama.cpp refuses requests with a 500.
        if (status != 429 or fault == "balance") and re.search(sign, body[:4000], re.IGNORECASE):
            return fault
    if status in (408, 409, 429) or status >= 500:
        return "busy"
    return "unreachable" if status < 400 or status in (404, 405) else "refused"


def _words(error: Any) -> str:
    """Returns the message inside any of the usual wrappings.

    A relay may hold its upstream's whole answer as text.
    """
    for _ in range(_WRAPPINGS):
        match error:
            case {"error": dict() as inner} | [dict() as inner]:
                error = inner
            case {"metadata": {"raw": raw}} if raw:
                error = raw
            case {"metadata": {"reasons": [*reasons]}, "message": str(words)}:
                return f"{words} ({', '.join(map(str, reasons))})"
            case {"message": str(words)} | {"error": str(words)} | {"detail": str(words)}:
                error = words
            case str() if error.lstrip().startswith(("{", "[")):
                with suppress(ValueError, RecursionError):
                    error = json.loads(error)
            case _:
                break
    return str(error)
