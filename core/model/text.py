"""Checks on text that comes from a model, or from anywhere else outside."""

import re

from pydantic_core import from_json

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def valid(text: str) -> str:
    """Returns text that any database and platform will take: no NUL, and no half of a surrogate pair."""
    if not _UNSTORABLE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")


def is_object(arguments: str) -> bool:
    try:
        return isinstance(from_json(arguments.encode(), allow_inf_nan=False), dict)
    except ValueError:
        return False
