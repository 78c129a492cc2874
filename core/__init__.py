"""The engine: conversations, agents, tools and storage. It knows no chat platform."""
