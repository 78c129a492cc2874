"""Choosing an outside agent, and picking up the conversations that it has kept itself."""
