"""Markdown, the form in which the gateway hands text to every adapter.

`source` writes it. `parse` reads it into the styled runs of `runs`, which `split` cuts into messages.
"""

from adapters.markdown.source import escape, fenced, mend, tail

__all__ = ["escape", "fenced", "mend", "tail"]
