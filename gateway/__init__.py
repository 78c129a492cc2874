"""Joins the engine to the adapters: all that a chat user experiences, written once."""

__version__ = "0.3.0"
