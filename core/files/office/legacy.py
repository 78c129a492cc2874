"""Saves the binary formats of Office 97 to 2003 as today's, of which far more can be shown."""

import tempfile
from pathlib import Path
from typing import Literal

Kind = Literal["doc", "xls", "ppt"]

LOST = {
    "doc": "tracked changes, which are shown as accepted, and comments' authors and places",
    "xls": "formulas (their results are shown), which rows are hidden, page headers, text boxes and charts",
    "ppt": "which slides are hidden, tables' layout, footers, comments and charts",
}
"""This is what the conversion of each format leaves behind."""
_LARGEST_WORKBOOK = 2_000_000
"""The converter takes some 250 times a workbook's size, and a worker has 1 GB."""


def modern(data: bytes, kind: Kind) -> bytes:
    """Converts a doc, xls or ppt file. Raises `ValueError` if it is too large."""
    from office_oxide import Document

    if kind == "xls" and len(data) > _LARGEST_WORKBOOK:
        raise ValueError("too large")
    document = Document.from_bytes(data, kind)
    with tempfile.TemporaryDirectory() as folder:
        document.save_as(copy := Path(folder, f"copy.{kind}x"))
        return copy.read_bytes()
