"""Turns what the engine does into messages."""
