"""The terminal as a chat platform: one private chat, typed at a prompt or piped in."""
