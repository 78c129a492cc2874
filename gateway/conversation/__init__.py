"""What features are written with: a person's conversation, what they may do in it, and the hooks."""
