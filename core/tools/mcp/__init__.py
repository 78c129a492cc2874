"""MCP servers, kept connected, as tools."""

from core.tools.mcp.catalogue import McpCatalogue
from core.tools.mcp.server import McpError, McpServer
from core.tools.mcp.supervisor import McpServers, McpTool, probe
from core.tools.mcp.variables import filled_in

__all__ = ["McpCatalogue", "McpError", "McpServer", "McpServers", "McpTool", "filled_in", "probe"]
