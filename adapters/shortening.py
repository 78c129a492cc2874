"""Fits plain text into the short fields of a platform, such as the label of a button."""

from adapters.markdown.runs import utf16_length


def shortened(text: str, limit: int, *, ending: int = 0) -> str:
    """Returns one line of 1 to `limit` UTF-16 units. A line that is cut keeps its last `ending` units."""
    text = " ".join(text.split())
    if utf16_length(text) <= limit:
        return text or "…"
    units = text.encode("utf-16-le")
    kept = units[: 2 * (limit - 1 - ending)], units[len(units) - 2 * ending :]
    return "…".join(piece.decode("utf-16-le", "ignore") for piece in kept)
