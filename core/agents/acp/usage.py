"""Reads the tokens that an outside agent reports for a prompt. A malformed report never spoils the answer."""

from core.agents.acp.wire import Json
from core.model.stream import count
from core.model.types import Usage

_OWN_PROMPT_TOKENS = 10_000
_LARGEST_RESULT = 25_000
_LARGEST_CONTEXT = 200_000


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


class Estimate:
    """Estimates a session's tokens from what passes by, for an agent that reports none or dies first.

    Each tool call and each answer costs a request, which repeats all that came before from the cache.
    """

    def __init__(self) -> None:
        self._cached, self._fresh = 0, _OWN_PROMPT_TOKENS
        self._written, self._used = 0, Usage()

    def told(self, blocks: list[Json]) -> None:
        self._fresh += _tokens([each.get("text", "") for each in blocks])

    def heard(self, update: Json) -> None:
        match update.get("sessionUpdate"):
            case "agent_message_chunk" | "agent_thought_chunk" if isinstance(update.get("content"), dict):
                self._written += _tokens(update["content"].get("text", ""))
            case "tool_call":
                self._written += _tokens(update.get("rawInput", ""))
                self._request()
            case "tool_call_update" if update.get("status") in ("completed", "failed"):
                self._fresh += min(_tokens(update.get("content") or update.get("rawOutput")), _LARGEST_RESULT)
            case "usage_update" if size := count(update.get("used")):
                self._cached, self._fresh = min(self._cached, size), max(0, size - self._cached)

    def take(self) -> Usage:
        """Returns what a prompt that has ended is likely to have used."""
        if self._written or self._used.input:  # A prompt that was refused at once has cost nothing.
            self._request()
        used, self._used = self._used, Usage()
        return used

    def _request(self) -> None:
        read, used = self._cached + self._fresh, self._used
        self._used = Usage(used.input + read, used.cached + self._cached, used.output + self._written)
        self._cached, self._fresh, self._written = min(read, _LARGEST_CONTEXT), self._written, 0


def _tokens(value: object) -> int:
    return -(-len(str(value).encode(errors="replace")) // 4)
