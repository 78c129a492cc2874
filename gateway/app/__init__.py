"""Puts the parts of a gateway together, and runs them."""

from gateway.app.gateway import Gateway

__all__ = ["Gateway"]
