"""Offers a server's resources as one more tool, so that the agent can follow a result's links."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcp import Client, types

NAME = "read_resource"
_PAGES = 10


def reader(client: "Client", listed: Sequence["types.Tool"]) -> list["types.Tool"]:
    """Returns the tool, unless the server has no resources, or has a tool of that name."""
    from mcp import types

    if client.server_capabilities.resources is None or any(each.name == NAME for each in listed):
        return []
    schema = {"type": "object", "properties": {"uri": {"type": "string"}}}
    return [
        types.Tool(name=NAME, description="Read a resource. Without uri, list them.", input_schema=schema)
    ]


async def read(client: "Client", uri: object) -> "types.CallToolResult":
    """Returns a resource, or else the list of them all, as a tool would."""
    from mcp import types

    if uri:
        contents = (await client.read_resource(str(uri))).contents
        return types.CallToolResult(content=[types.EmbeddedResource(resource=each) for each in contents])
    return types.CallToolResult(content=[types.TextContent(text=await _listing(client))])


async def _listing(client: "Client") -> str:
    from mcp import MCPError

    lines, cursor = [], None
    for _ in range(_PAGES):
        page = await client.list_resources(cursor=cursor)
        lines += [f"{each.uri} {each.description or each.name}" for each in page.resources]
        if not (cursor := page.next_cursor):
            break
    else:
        lines.append("[The server has more, which are not listed.]")
    try:
        templates = (await client.list_resource_templates()).resource_templates
    except MCPError:  # Many servers don't know this request.
        templates = []
    lines += [f"{each.uri_template} {each.description or each.name}" for each in templates]
    return "\n".join(dict.fromkeys(lines)) or "The server lists no resources."
