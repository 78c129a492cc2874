"""How one server wants its requests: guessed from its names, and corrected by its complaints."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from core.model.types import Model

_LIMITS = ("max_tokens", "max_completion_tokens")


@dataclass(frozen=True, slots=True)
class Quirks:
    reasoning: Literal["all", "own", "none"] = "own"
    """Which assistant messages carry `reasoning_content`: every one, those it wrote itself, or none."""
    limit: str = "max_tokens"
    """Its name for the limit on a reply's length."""
    reports_usage: bool = True
    reasons_with_tools: bool = True

    @classmethod
    def guess(cls, model: Model) -> Self:
        if "//api.openai.com" in model.url.lower():
            return cls(reasoning="none", limit="max_completion_tokens")
        return cls(reasoning="all" if "deepseek" in f"{model.url} {model.id}".lower() else "own")

    def corrected(self, complaint: str) -> Self:
        """Unchanged, unless the complaint is about something that can be sent another way."""
        if "reasoning_content" in complaint:
            wanted = re.search("passed back|missing|required", complaint, re.IGNORECASE)
            return replace(self, reasoning="all" if wanted else "none")
        if "reasoning_effort" in complaint and "tools" in complaint.lower():
            return replace(self, reasons_with_tools=False)
        if "max_completion_tokens" in complaint and "max_tokens" in complaint:
            return replace(self, limit="max_completion_tokens")
        if "stream_options" in complaint:
            return replace(self, reports_usage=False)
        return self

    def fields(self, model: Model, *, tools: bool) -> dict[str, Any]:
        """All of a request but its tools and messages."""
        fields = {self.limit if key in _LIMITS else key: value for key, value in model.options.items()}
        fields |= {"model": model.id, "stream": True}
        if self.reports_usage:
            fields.setdefault("stream_options", {"include_usage": True})
        if not tools:  # servers refuse these on their own
            fields.pop("tool_choice", None)
            fields.pop("parallel_tool_calls", None)
        elif not self.reasons_with_tools:
            fields["reasoning_effort"] = "none"
        return fields
