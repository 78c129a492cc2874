"""Draws a report as an SVG: a panel of bars for each measure."""

from html import escape

_COLUMNS = 2
_WIDTH, _LABEL, _BAR, _LINE = 420, 80, 230, 22
_STYLE = "text{font:13px system-ui,sans-serif;fill:#24292f}.strong{font-weight:600}"


def chart(report, rows):
    rows = [row for row in rows if report.figures(row)]
    panel_height = _LINE * (len(report.names) + 2)
    width, height = _WIDTH * _COLUMNS, panel_height * -(-len(rows) // _COLUMNS) + 2 * _LINE
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">',
        f"<title>{escape(', '.join(report.names))}: shorter bars are better</title>",
        f'<style>{_STYLE}</style><rect width="100%" height="100%" rx="8" fill="#fff"/>',
        f'<text x="20" y="{height - 16}">Shorter is better. The floor is a bare relay.</text>',
    ]
    for index, row in enumerate(rows):
        down, across = divmod(index, _COLUMNS)
        lines.append(f'<g transform="translate({across * _WIDTH + 20} {down * panel_height + 30})">')
        lines += [*_panel(row, report.figures(row)), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _panel(row, figures):
    yield f'<text class="strong">{escape(row.title)}</text>'
    for index, (name, value) in enumerate(figures.items(), 1):
        y, length = index * _LINE, max(1, round(value / max(figures.values()) * _BAR))
        style, colour = ("strong", "#0969da") if name == "Sidegate" else ("", "#afb8c1")
        yield f'<text y="{y}" class="{style}">{name}</text>'
        yield f'<rect x="{_LABEL}" y="{y - 12}" width="{length}" height="15" fill="{colour}"/>'
        yield f'<text x="{_LABEL + length + 6}" y="{y}" class="{style}">{row.show(value)}</text>'
