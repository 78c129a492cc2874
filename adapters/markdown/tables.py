"""Tables for screens that have none: a monospaced grid if it fits, else a record for each row."""

import re
from itertools import zip_longest

from adapters.markdown.runs import URL, Run, Style, text_of

Cell = list[Run]
Row = list[Cell]

_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_GAP = "  "


def layout(rows: list[Row], rules: list[str], width: int, base: Style) -> list[Run]:
    """The first row is the header. `rules` are the cells under it, such as `--:`."""
    rows = [[[_with_breaks(run) for run in cell] for cell in row] for row in rows]
    if grid := _grid(rows, rules, width):
        return [Run(grid, base._replace(language=""))]
    header, *body = rows
    # Records repeat the header, which must not multiply the length without bound.
    if body and sum(len(text_of(cell)) for cell in header) <= 400:
        return _joined([_record(header, row, base) for row in _covering(header, body)], Run("\n\n", base))
    return _joined([_joined(row, Run(" | ", base)) for row in rows], Run("\n", base))


def _with_breaks(run: Run) -> Run:
    return run if run.style.code else Run(_LINE_BREAK.sub("\n", run.text), run.style)


def _grid(rows: list[Row], rules: list[str], width: int) -> str | None:
    from wcwidth import wcswidth

    runs = (run for row in rows for cell in row for run in cell)
    if max(map(len, rows)) > width or any(run.style.url or URL.search(run.text) for run in runs):
        return None  # links don't open in a code block
    columns = []
    for index, cells in enumerate(zip_longest(*(map(text_of, row) for row in rows), fillvalue="")):
        sizes = [wcswidth(cell) for cell in cells]
        widest = max(1, *sizes)
        width -= widest + (len(_GAP) if index else 0)
        if width < 0 or min(sizes) < 0:  # a line break has no width
            return None
        rule = rules[index] if index < len(rules) else ""
        column = [_padded(cell, widest - size, rule) for cell, size in zip(cells, sizes, strict=True)]
        columns.append([column[0], "-" * widest, *column[1:]])
    return "\n".join(_GAP.join(line).rstrip() for line in zip(*columns, strict=True))


def _padded(cell: str, room: int, rule: str) -> str:
    left = 0 if not rule.endswith(":") else room // 2 if rule.startswith(":") else room
    return " " * left + cell + " " * (room - left)


def _covering(header: Row, body: list[Row]) -> list[Row]:
    """The first row is filled up, so that a column without any value is still named."""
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
