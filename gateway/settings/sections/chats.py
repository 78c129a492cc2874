"""The settings for questions, side chats and research."""

from pydantic import Field

from gateway.settings import values as v
from gateway.settings.sections.base import Section

_DAY = 24 * 3600


class ChatSettings(Section):
    question_wait: v.Amount = Field(
        60, description="Seconds that an agent waits for an answer before it carries on"
    )
    question_ping_after: v.Amount = Field(
        20, description="Seconds before an unanswered question is sent by direct message"
    )
    question_expiry: v.Span = Field(7 * _DAY, description="Seconds that a question stays open")
    side_idle: v.Span = Field(_DAY, description="Seconds before an idle side chat is closed")
    side_hide_tools_under: v.Whole = Field(
        8_000,
        description="A side chat forked from fewer tokens than this sees only the tools that it may use. "
        "A longer one shares its parent's cache",
    )
    temp_timeout: v.Span = Field(180, description="Seconds that one research question may take")
    temp_persona: str | None = Field(None, description="Replaces the research agent's whole system prompt")
    temp_tools: v.Commas[v.Lower[str]] = Field(
        ["web_search", "web_fetch", "read", "glob", "grep"], description="The research agent's tools"
    )
    temp_topic_turns: v.Count = Field(12, description="The most turns of a topic that `/multi-turn` replays")
    temp_topic_chars: v.Count = Field(
        24_000, description="The most characters of a topic that `/multi-turn` replays"
    )
    temp_question_chars: v.Count = Field(8_000, description="Characters in a research question")
    temp_answer_chars: v.Count = Field(60_000, description="Characters at which a research answer is cut")
    answer_file_chars: v.Count = Field(20_000, description="Characters past which an answer comes as a file")
