"""MCP servers, kept connected, as tools."""

from core.tools.mcp.catalogue import McpCatalogue
from core.tools.mcp.server import McpError, McpServer
from core.tools.mcp.supervisor import McpServers, McpTool, probe

__all__ = ["McpCatalogue", "McpError", "McpServer", "McpServers", "McpTool", "probe"]
