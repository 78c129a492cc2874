"""Chats have no tables, so one becomes a monospaced grid if that fits, and else a record for each row."""

import re
from itertools import accumulate, zip_longest

from adapters.markdown.runs import PLAIN, URL, Run, Style, text_of

Cell = list[Run]
Row = list[Cell]

_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_GAP = "  "
_GROWTH = 6


def layout(rows: list[Row], rules: list[str], width: int, base: Style) -> list[Run]:
    """Lays a table out as a grid, as records or as plain rows.

    The first row is the header. `rules` are the cells under it, such as `--:`.
    """
    rows = [[[_with_breaks(run) for run in cell] for cell in row] for row in rows]
    # A grid pads its cells and records repeat the header, so either could multiply the table's length.
    allowed = _GROWTH * sum(_size(cell) for row in rows for cell in row)
    if (grid := _grid(rows, rules, width)) and len(grid) <= allowed:
        return [Run(grid, base._replace(language=""))]
    header, *body = rows
    repeated = [0, *accumulate(map(_size, header))]
    if body and sum(repeated[min(len(row), len(header))] for row in body) <= allowed:
        return _joined([_record(header, row, base) for row in _covering(header, body)], Run("\n\n", base))
    return _joined([_joined(row, Run(" | ", base)) for row in rows], Run("\n", base))


def _size(cell: Cell) -> int:
    """Estimates the room that a cell takes in a message, with its separator and its formatting."""
    return 3 + sum(len(text) + len(style.url) + (0 if style == PLAIN else 4) for text, style in cell)


def _with_breaks(run: Run) -> Run:
    if run.style.code or "<" not in run.text:
        return run
    return Run(_LINE_BREAK.sub(" " if run.style.url else "\n", run.text), run.style)


def _grid(rows: list[Row], rules: list[str], width: int) -> str | None:
    runs = (run for row in rows for cell in row for run in cell)
    if max(map(len, rows)) > width or any(run.style.url or URL.search(run.text) for run in runs):
        return None  # Links don't open in a code block.
    columns = []
    for index, cells in enumerate(zip_longest(*(map(text_of, row) for row in rows), fillvalue="")):
        sizes = [_width(cell) for cell in cells]
        widest = max(1, *sizes)
        width -= widest + (len(_GAP) if index else 0)
        if width < 0 or min(sizes) < 0:  # A cell with a line break has a negative width.
            return None
        rule = rules[index] if index < len(rules) else ""
        column = [_padded(cell, widest - size, rule) for cell, size in zip(cells, sizes, strict=True)]
        columns.append([column[0], "-" * widest, *column[1:]])
    return "\n".join(_GAP.join(line).rstrip() for line in zip(*columns, strict=True))


def _width(cell: str) -> int:
    if cell.isascii() and cell.isprintable():
        return len(cell)
    from wcwidth import wcswidth

    return wcswidth(cell)


def _padded(cell: str, room: int, rule: str) -> str:
    left = 0 if not rule.endswith(":") else room // 2 if rule.startswith(":") else room
    return " " * left + cell + " " * (room - left)


def _covering(header: Row, body: list[Row]) -> list[Row]:
    """Fills up the first row, so that a column without any value is still named."""
    return [body[0] + [[]] * (len(header) - len(body[0])), *body[1:]]


def _record(header: Row, row: Row, base: Style) -> list[Run]:
    lines = []
    for index, cell in enumerate(row):
        name = header[index] if index < len(header) else []
        line = [*name, Run(": ", base), *cell] if text_of(name) else cell
        lines.append([Run("• ", base), *line] if index else [_bold(run) for run in line])
    return _joined(lines, Run("\n", base))


def _bold(run: Run) -> Run:
    return run if run.style.code else Run(run.text, run.style._replace(bold=True))


def _joined(pieces: list[list[Run]], separator: Run) -> list[Run]:
    return [run for piece in pieces for run in (separator, *piece)][1:]
