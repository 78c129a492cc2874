"""Tells from a server's complaint what went wrong, and whether to try again."""

import json
import re
from dataclasses import dataclass
from typing import Any

from core.model.types import Fault

ATTEMPTS = 4

_NOT = r"(?:not|n't|un)[ -]?(?:support|enabled|allowed|available)"
_TOOLS = r"(?:\btools\b|\btool[ _](?:use|call)|function[ _]call)"
_IMAGES = r"(?:image|vision|multi-?modal)"
_SIGNS: dict[Fault, str] = {
    "balance": r"insufficient[ _](?:balance|quota|credit|funds)|credit balance|余额不足",
    "key": r"(?:invalid|incorrect)[ _](?:x-)?api[ _-]?key|api key (?:is )?(?:not valid|invalid|expired)",
    "overflow": r"context.length.exceeded|maximum (?:context|prompt) length|(?:prompt|input) is too long"
    r"|exceed.{0,40}(?:context[ _](?:size|window|length|limit)|token limit|number of tokens)",
    "no_tools": rf"{_NOT}\w*:? (?:\w+:? )?\W?{_TOOLS}|{_TOOLS}\w*\W? (?:\w+ ){{0,2}}{_NOT}"
    r"|support tool use|enable-auto-tool-choice|requires --jinja|argument supplied: tools",
    # After the tools, since a model that refuses those may have "vision" in its name.
    "no_images": rf"{_NOT}.{{0,30}}{_IMAGES}|{_IMAGES}.{{0,40}}(?:{_NOT}|only supported)"
    r"|unknown variant .image_url|not a multimodal|support image input|required for image input",
    "unknown_model": r"model[ _]not[ _](?:found|exist)|(?:unknown|invalid|no such|not a valid) model"
    r"|\bmodel\b.{0,120}(?:not found|not exist)|supported (?:api )?model names",
}


@dataclass
class Failure(Exception):
    """One attempt's failure. `detail` may still hold the key."""

    fault: Fault
    detail: str
    attempts: int = 1
    """How many attempts in all a failure of this kind deserves."""
    wait: float = 0
    """How long the server asked to be left alone."""


def garbled(detail: str) -> Failure:
    return Failure("garbled", detail, ATTEMPTS)


def from_response(status: int, body: str, wait: float = 0) -> Failure:
    try:
        words = _words(json.loads(body))
    except (ValueError, RecursionError):
        words = title[1] if (title := re.search("<title>([^<]*)", body)) else body
    fault = _classify(status, body)
    return Failure(fault, f"HTTP {status}: {words}".rstrip(": "), ATTEMPTS if fault == "busy" else 1, wait)


def from_event(error: Any) -> Failure:
    """An error that came inside a 200. Unless it says otherwise, it is the server's."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    said = str(error)
    status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 400 if "invalid_request" in said else 500
    fault = _classify(status, said)
    return Failure(fault, _words(error), ATTEMPTS if fault == "busy" else 1)


def _classify(status: int, body: str) -> Fault:
    certain: dict[int, Fault] = {401: "key", 402: "balance", 413: "overflow"}
    if status in certain:
        return certain[status]
    for fault, sign in _SIGNS.items():
        # A rate limit speaks of exceeded tokens too, and llama.cpp refuses requests with a 500.
        if (status != 429 or fault == "balance") and re.search(sign, body[:4000], re.IGNORECASE):
            return fault
    if status in (408, 409, 429) or status >= 500:
        return "busy"
    return "unreachable" if status < 400 or status in (404, 405) else "refused"


def _words(error: Any) -> str:
    """The message inside any of the usual wrappings."""
    while True:
        match error:
            case {"error": dict() as inner} | [dict() as inner]:
                error = inner
            case {"message": str(words)} | {"error": str(words)} | {"detail": str(words)}:
                return words
            case _:
                return str(error)
