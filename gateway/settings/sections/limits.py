"""The limits on what people and tools may send."""

from pydantic import Field

from gateway.settings import values as v
from gateway.settings.sections.base import Section


class LimitSettings(Section):
    max_message_chars: v.Count = Field(200_000, description="Characters in one message or paste")
    max_file_bytes: v.Count = Field(50_000_000, description="Bytes in one file that a person sends")
    max_messages_per_minute: v.Count = Field(
        30, description="Messages, commands and presses a minute from each user's account"
    )
    max_queued: v.Count = Field(
        50, description="Messages waiting in one conversation, from everyone together"
    )
    max_side_chats: v.Count = Field(20, description="Side chats that each account may have open")
    max_open_questions: v.Count = Field(
        50, description="Questions and approvals open from each account's turns"
    )
    max_tool_output_chars: v.Count = Field(
        50_000, description="Characters in one tool result; the middle of a longer one is left out"
    )
