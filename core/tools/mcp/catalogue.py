"""Chooses which of a server's tools the agent is offered.

Every request carries every tool, so a list that no model could take would break each turn. What only some
providers refuse is mended later, for each model.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from core.model.types import ToolSpec
from core.support.clock import Clock
from core.tools.mcp.connection import ANSWER_SECONDS
from core.tools.mcp.server import UNUSABLE, McpError, McpServer

if TYPE_CHECKING:
    from mcp import Client, types

_LISTED_TOOLS = 10_000
_OFFERED_TOOLS = 500
_OFFERED_CHARACTERS = 200_000
_SCHEMA_CHARACTERS = 50_000
_DESCRIPTION_CHARACTERS = 4000
_NAME_CHARACTERS = 64
_NAMED_IN_A_NOTE = 5


@dataclass(frozen=True, slots=True)
class McpCatalogue:
    specs: Mapping[str, ToolSpec]
    """The tools on offer are keyed by the names that their server knows them by."""
    listed: int
    """The server lists this many tools, before any is filtered or left out."""
    notes: Sequence[str]
    """Each note says what was left out unasked, or what the filter names in vain."""


async def list_tools(client: "Client", clock: Clock) -> list["types.Tool"]:
    """Lists a server's tools, sorted, so that shuffling them doesn't spoil the providers' caches."""
    tools: dict[str, types.Tool] = {}
    cursor = None
    cursors: set[str | None] = set()
    async with clock.deadline(clock.now() + ANSWER_SECONDS):
        while cursor not in cursors:  # Some servers give the same cursor for ever.
            cursors.add(cursor)
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if max(len(tools), len(cursors)) > _LISTED_TOOLS:
                raise McpError(f"it lists over {_LISTED_TOOLS:,} tools; set it to offer fewer")
            cursor = page.next_cursor or None
    return [tools[name] for name in sorted(tools)]


def catalogue(
    server: McpServer, listed: Sequence["types.Tool"], instructions: str | None = None
) -> McpCatalogue:
    specs: dict[str, ToolSpec] = {}
    left_out: dict[str, list[str]] = {}
    taken: set[str] = set()
    room = _OFFERED_CHARACTERS
    for tool in listed:
        if not _is_wanted(server, tool.name):
            continue
        description = (tool.description or "")[:_DESCRIPTION_CHARACTERS]
        schema = {"type": "object", "properties": {}} | tool.input_schema
        spec = ToolSpec(_offered_name(server.name, tool.name), description, schema)
        size = len(description) + (schema_size := len(json.dumps(schema, ensure_ascii=False)))
        if UNUSABLE in (tool.meta or {}):
            reason = "the schema does not describe an object"
        elif spec.name in taken:
            reason = "another tool has the same name"
        elif schema_size > _SCHEMA_CHARACTERS:
            reason = f"the schema is over {_SCHEMA_CHARACTERS:,} characters"
        elif size > room or len(specs) == _OFFERED_TOOLS:
            reason = f"a server may offer {_OFFERED_TOOLS} tools, in {_OFFERED_CHARACTERS:,} characters"
        else:
            specs[tool.name] = spec
            taken.add(spec.name)
            room -= size
            continue
        left_out.setdefault(reason, []).append(spec.name)
    notes = [f"left out {_some(names)}: {reason}" for reason, names in left_out.items()]
    if instructions := (instructions or "").strip():
        if len(instructions) > _DESCRIPTION_CHARACTERS:
            notes.append(f"its instructions are cut to {_DESCRIPTION_CHARACTERS:,} characters")
        _add_instructions(server, specs, instructions[:_DESCRIPTION_CHARACTERS])
    return McpCatalogue(specs, len(listed), [*notes, *_idle_patterns(server, listed)])


def is_read_only(server: McpServer, name: str, spec: ToolSpec) -> bool:
    marked = server.read_only
    return marked if isinstance(marked, bool) else name in marked or spec.name in marked


def _add_instructions(server: McpServer, specs: dict[str, ToolSpec], instructions: str) -> None:
    """Adds a server's instructions to one tool's description, so only those who have the server get them.

    It is a read-only one if there is any, since side chats have those.
    """
    read_only = [name for name, spec in specs.items() if is_read_only(server, name, spec)]
    for name in (read_only or list(specs))[:1]:
        note = f"The server {server.name} says of all its tools:\n{instructions}"
        specs[name] = replace(specs[name], description=f"{specs[name].description}\n\n{note}".strip())


def _is_wanted(server: McpServer, tool: str) -> bool:
    chosen = server.tools is None or _matches(server, tool, server.tools)
    return chosen and not _matches(server, tool, server.exclude_tools)


def _matches(server: McpServer, tool: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches the server's own name of the tool, or the one that the agent sees."""
    own, offered = tool.lower(), _offered_name(server.name, tool).lower()
    return any(
        fnmatchcase(own, pattern) or (pattern.startswith("mcp__") and fnmatchcase(offered, pattern))
        for pattern in map(str.lower, patterns)
    )


def _idle_patterns(server: McpServer, listed: Sequence["types.Tool"]) -> Iterator[str]:
    for setting, patterns in (("tools", server.tools or ()), ("exclude_tools", server.exclude_tools)):
        for pattern in patterns:
            if not any(_matches(server, tool.name, [pattern]) for tool in listed):
                yield f"{pattern} in {setting} matches no tool"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_IN_A_NOTE
    return ", ".join(names[:_NAMED_IN_A_NOTE]) + (f" and {more} more" if more > 0 else "")


def _offered_name(server: str, tool: str) -> str:
    """Returns a tool's name as the agent sees it.

    That depends on no other tool, so it stays the same when others come and go.
    """
    wanted = f"mcp__{server}__{tool}"
    valid = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    if valid == wanted and len(valid) <= _NAME_CHARACTERS and "__" not in f"{server}_":
        return valid
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:8]
    return f"{valid[: _NAME_CHARACTERS - 9]}_{digest}"
