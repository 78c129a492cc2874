"""Reads a model's generation from its name, since limits and prices change from one to the next."""

import re

Generation = tuple[int, int]

_MINOR = r"(?:[.-](\d)(?!\d))?"


def claude(model: str) -> Generation:
    """Returns (4, 7) for `claude-opus-4-7`, and (0, 0) for a name that is not of this form."""
    return _find(rf"claude-[a-z]+-(\d)(?!\d){_MINOR}", model)


def gpt(model: str) -> Generation:
    """Returns (5, 6) for `gpt-5.6`, and (0, 0) for a name that is not of this form."""
    return _find(rf"\bgpt-(\d)(?!\d){_MINOR}", model)


def _find(pattern: str, model: str) -> Generation:
    found = re.search(pattern, model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)
