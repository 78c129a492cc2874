"""Reads the tokens that an outside agent reports for a prompt. A malformed report never spoils the answer."""

from core.agents.acp.wire import Json
from core.model.stream import count
from core.model.types import Usage


def reported(result: Json) -> Usage | None:
    match result:
        case {"usage": dict(counts)}:
            usage = _standard(counts)
        case {"_meta": {"quota": {"token_count": dict(counts)}}}:  # This is Gemini's own form.
            usage = Usage(input=count(counts.get("input_tokens")), output=count(counts.get("output_tokens")))
        case _:
            return None
    return usage if usage.input or usage.output else None


def _standard(counts: Json) -> Usage:
    """Reads the token counts in the protocol's standard form.

    Agents differ on whether input includes the cache, and output the thinking, so their total decides.
    """
    fresh, cached, written, output, thought, total = (
        count(counts.get(f"{name}Tokens"))
        for name in ("input", "cachedRead", "cachedWrite", "output", "thought", "total")
    )
    read = fresh + cached + written
    total = max(total, fresh + output) if total else read + output + thought
    read = min(read, total - output)
    cached = min(cached, read)
    return Usage(read, cached, total - read, min(written, read - cached))
