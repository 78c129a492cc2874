"""Outside agents, such as Claude Code, which carry turns out over the Agent Client Protocol."""
