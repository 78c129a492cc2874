"""How one server wants its requests: guessed from its names, and corrected by its complaints."""

import re
from dataclasses import dataclass, replace
from typing import Literal, Self

from core.model import generations, servers
from core.model.faults import EAGER, Failure
from core.model.types import Api, Model

_BAD_SIGNATURE = re.compile(
    r"(?:invalid|corrupted).{0,12}signature|signature.{0,20}(?:not valid|invalid)"
    r"|encrypted.content (?:for|could)|invalid_encrypted|of type 'reasoning'|required 'reasoning' item"
    r"|item with id 'rs_|thinking. blocks.{0,60}modified",
    re.IGNORECASE,
)
_NO_RESPONSES = re.compile(
    r"(?:not |un)supported.{0,30}responses|responses api is|api\.responses\.write|operation is unsupported"
    r"|model (?:is )?not supported|api.version (?:is )?not supported|unknown parameter",
    re.IGNORECASE,
)
_SAMPLING = frozenset({"temperature", "top_p", "top_k"})
_ONLY_ADAPTS = (4, 7)
"""From this generation on, Claude refuses a budget for thinking, and the sampling options."""


@dataclass(frozen=True, slots=True)
class Quirks:
    api: Api = "chat"
    reasoning: Literal["all", "own", "none"] = "own"
    """Which assistant messages carry `reasoning_content`: every one, those it wrote itself, or none."""
    limit: str = "max_tokens"
    """Its name for the limit on a reply's length."""
    longest: int | None = None
    """The highest such limit that it takes, where it has said so."""
    reports_usage: bool = True
    reasons_with_tools: bool = True
    marks_cache: bool = False
    only_adapts: bool = False
    """It decides for itself how much to think, and takes no budget."""
    unknown: frozenset[str] = frozenset()
    """The fields of a request that it has refused, and that a reply can do without."""
    drops_signed: bool = False
    """It has refused the signed or encrypted reasoning in this history."""

    @classmethod
    def guess(cls, model: Model, api: Api | None = None) -> Self:
        api = api or servers.api_of(model)
        if api == "messages" and generations.claude(model.id) >= _ONLY_ADAPTS:
            return cls(api, marks_cache=True, only_adapts=True, unknown=_SAMPLING)
        if api != "chat":
            return cls(api, marks_cache=api == "messages")
        if servers.vendor(model.url) == "openai":
            return cls(reasoning="none", limit="max_completion_tokens")
        return cls(
            reasoning="all" if "deepseek" in f"{model.url} {model.id}".lower() else "own",
            marks_cache=model.id.lower().lstrip("~").startswith("anthropic/"),
        )

    def corrected(self, failure: Failure, model: Model) -> Self:
        """Returns quirks that avoid a server's complaint, or the same ones if no other way helps."""
        complaint = failure.detail[:4000]
        if _BAD_SIGNATURE.search(complaint):
            return replace(self, drops_signed=True)
        if "cache_control" in complaint and self.marks_cache:
            return replace(self, marks_cache=False)
        if self.api == "chat":
            return self._for_chat(complaint)
        if self.api == "messages":
            return self._for_messages(complaint)
        if re.search("encrypted.content is not supported|'include'", complaint, re.IGNORECASE):
            return replace(self, unknown=self.unknown | {"include"})
        # Some models, keys and Azure resources serve only Chat Completions.
        if not model.api and (failure.status in (404, 405) or _NO_RESPONSES.search(complaint)):
            return self.guess(model, "chat")
        return self

    def _for_chat(self, complaint: str) -> Self:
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

    def _for_messages(self, complaint: str) -> Self:
        """Corrects the quirks for a complaint in Anthropic's Messages protocol.

        Its OpenAI-compatible route ignores the options that this protocol refuses.
        """
        if most := re.search(r"max_tokens: \d+ > (\d{1,9})", complaint):
            return replace(self, longest=int(most[1]))
        if EAGER in complaint:
            return replace(self, unknown=self.unknown | {EAGER})
        if re.search(r"thinking\.type\.enabled.{0,5} is not supported", complaint):
            return replace(self, only_adapts=True)
        if re.search(r"adaptive thinking is not|thinking\.adaptive|tag .adaptive", complaint, re.IGNORECASE):
            return replace(self, unknown=self.unknown | {"thinking"})
        if re.search(r"(?:temperature|top_[pk])\W? is (?:deprecated|not supported)", complaint):
            return replace(self, unknown=self.unknown | _SAMPLING)
        if re.search("effort|output_config|output format", complaint):
            return replace(self, unknown=self.unknown | {"output_config"})
        if extra := re.search(r"(?<![\w.])(\w+): Extra inputs are not permitted", complaint):
            return replace(self, unknown=self.unknown | {extra[1]})
        return self
