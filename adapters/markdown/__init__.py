"""Markdown, the form in which the gateway hands text to every adapter.

`source` writes it. `parse` reads it into the styled runs of `runs`, which `split` cuts into messages.
`formulas` finds LaTeX in it, and `mathematics` shows that with the help of `latex`.
"""

from adapters.markdown.source import escape, fenced, mend, tail

__all__ = ["escape", "fenced", "mend", "tail"]
