"""A page as it was downloaded."""

from dataclasses import dataclass

from core.support.errors import ToolError

MAX_BYTES = 16 * 2**20
"""As sent, and again once decompressed."""


@dataclass(frozen=True, slots=True)
class Page:
    url: str
    """After any redirects."""
    content_type: str
    content_encoding: str
    body: bytes
    """Still compressed, if it was sent so."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ToolError(f"The page is over {MAX_BYTES // 2**20} MiB. Try a smaller one.")
