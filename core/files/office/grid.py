"""Gives the converter's tables their sheets' row numbers and column letters.

The converter trims empty rows and columns without saying how many. So each sheet gets a last row with a
marker at a known place, from which every other cell's place follows.
"""

import re
import secrets
from dataclasses import dataclass, field

_MOST_FORMULAS = 200
_BORDER = re.compile(r"(?<!\\)\|")


@dataclass
class Sheet:
    name: str
    hidden: bool = False
    marker: str = field(default_factory=lambda: f"m{secrets.token_hex(8)}")
    marker_row: int = 0
    """This is 0 for a sheet without values, which gets no marker."""
    marker_column: int = 1
    hidden_rows: list[tuple[int, int]] = field(default_factory=list)
    hidden_columns: list[tuple[int, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    formulas: list[str] = field(default_factory=list)


def letters(column: int) -> str:
    return letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column > 0 else ""


def render(markdown: str, sheets: list[Sheet]) -> str:
    """Lays out each sheet's table with its notes. Raises `ValueError` if a sheet's table is missing."""
    tables = [block.strip("\n").split("\n") for block in markdown.split("\n\n") if block.startswith("|")]
    lines = []
    for sheet in sheets:
        lines += [f"## {sheet.name}{' (hidden sheet)' if sheet.hidden else ''}", ""]
        if sheet.hidden_rows:
            lines.append(f"[hidden or filtered out, but shown here: rows {_spans(sheet.hidden_rows)}]")
        if sheet.hidden_columns:
            spans = re.sub(r"\d+", lambda found: letters(int(found[0])), _spans(sheet.hidden_columns))
            lines.append(f"[hidden, but shown here: columns {spans}]")
        if sheet.marker_row:
            (table,) = (each for each in tables if sheet.marker in each[-1])
            lines += _placed(table, sheet)
        lines += (f"[{note}]" for note in (*sheet.notes, *sheet.formulas[:_MOST_FORMULAS]))
        if (more := len(sheet.formulas) - _MOST_FORMULAS) > 0:
            lines.append(f"[Left out: {more:,} more formulas, whose results are shown]")
        lines.append("")
    return "\n".join(lines)


def _placed(table: list[str], sheet: Sheet) -> list[str]:
    header, _, *rows = table
    *rows, last = header, *rows
    cells = [each.strip() for each in _BORDER.split(last)[1:-1]]
    first = sheet.marker_column - cells.index(sheet.marker)
    return [
        f"| row | {' | '.join(letters(first + each) for each in range(len(cells)))} |",
        "| --- " * (len(cells) + 1) + "|",
        *(f"| {n} {row}" for n, row in enumerate(rows, sheet.marker_row - len(rows)) if row.strip("| ")),
    ]


def _spans(spans: list[tuple[int, int]]) -> str:
    joined: list[tuple[int, int]] = []
    for first, last in spans:
        joined.append((joined.pop()[0] if joined and joined[-1][1] + 1 == first else first, last))
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in joined)
