"""An outside agent's content blocks, as text or as files for the chat."""

import base64
import mimetypes
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import unquote

from core.agents.acp.wire import ContentBlock
from core.store.conversations import Turn


@dataclass(frozen=True, slots=True)
class AgentFile:
    name: str
    data: bytes = field(repr=False)


Send = Callable[[str | AgentFile], Awaitable[None]]
Courier = Callable[[int, Turn, str | AgentFile], Awaitable[None]]
"""This posts to a conversation's chat, during the given turn or after it."""


def part_of(block: ContentBlock) -> str | AgentFile:
    inner = block.resource or block
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        about = f" ({block.description})" if block.description else ""
        return f"\n{block.title or block.name}: {block.uri}{about}\n"
    if inner.text:
        return f"\n\n{inner.uri or ''}\n{inner.text}\n\n"
    name = PurePosixPath(unquote((inner.uri or "").partition("?")[0])).name[-60:].strip(".") or block.type
    if not PurePosixPath(name).suffix:
        name += mimetypes.guess_extension((inner.mime_type or "").partition(";")[0], strict=False) or ""
    try:  # Some agents send a whole `data:` address.
        data = base64.b64decode((inner.data or inner.blob).rpartition(",")[2])
    except ValueError:
        return f"\n[{name}: not valid base64]\n"
    return AgentFile(name, data) if data else f"\n[{inner.uri or name}]\n"


def in_words(part: str | AgentFile) -> str:
    return part if isinstance(part, str) else f"\n[{part.name}]\n"
