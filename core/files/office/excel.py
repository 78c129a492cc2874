"""Unhides all of an xlsx file, and gathers what its sheets hold besides values."""

import io
import re
from collections.abc import Iterator

from lxml import etree

from core.files.office.grid import Sheet, letters
from core.files.office.package import Element, Package, child, comment, reference, words

_MOST_CELLS = 350_000
"""The converter takes 2 kB a cell. Past this, a workbook may fit a worker only with its rows still hidden."""
_YES = ("1", "true")
_MARGINS = [f"{pages}{kind}" for pages in ("odd", "even", "first") for kind in ("Header", "Footer")]
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|.)')
_CODES = {"&&": "&", "&P": "(page)", "&N": "(pages)", "&D": "(date)", "&A": "(sheet)", "&F": "(file)"}


def reveal(package: Package) -> list[Sheet]:
    """Unhides a workbook's sheets and rows, and returns notes on each sheet.

    Raises `ValueError` if it is too large.
    """
    parts, sheets, room = package.targets(package.main), [], _MOST_CELLS
    for entry in package.tree(package.main).iterfind("{*}sheets/{*}sheet"):
        sheet = Sheet(entry.get("name"), hidden=entry.attrib.pop("state", "visible") != "visible")
        name = parts[reference(entry)]
        if (room := room - package.parts[name].count(b"</c>")) < 0:
            raise ValueError("too large")
        root = _rewrite(package, name, sheet)
        sheet.hidden_columns = [
            (int(each.get("min")), int(each.get("max")))
            for each in root.iterfind("{*}cols/{*}col")
            if each.get("hidden") in _YES
        ]
        sheet.notes += (*_on_cells(package, name, root), *_around_cells(package, name, root))
        sheets.append(sheet)
    return sheets


def _rewrite(package: Package, name: str, sheet: Sheet) -> Element:
    """Keeps only the rows, one at a time since a sheet can be huge. Returns the rest of the sheet."""
    rows, number = [], 0
    reader = etree.iterparse(io.BytesIO(package.parts[name]), tag="{*}row", resolve_entities=False)
    for _, row in reader:
        number = int(row.get("r", number + 1))
        row.set("r", str(number))
        if row.attrib.pop("hidden", "") in _YES:
            sheet.hidden_rows.append((number, number))
        for formula in list(row.iter("{*}f")):
            _note_formula(formula, sheet)
        if (value := next(row.iter("{*}v", "{*}is"), None)) is not None:
            sheet.marker_row = max(sheet.marker_row, number + 1)
            sheet.marker_column = _column(value.getparent().get("r", "A"))
            rows.append(etree.tostring(row, encoding="utf-8"))
        row.clear()
    if sheet.marker_row:
        place = f"{letters(sheet.marker_column)}{sheet.marker_row}"
        cell = f'<c r="{place}" t="inlineStr"><is><t>{sheet.marker}</t></is></c>'
        start = f'<worksheet xmlns="{etree.QName(reader.root).namespace}"><sheetData>'
        end = f'<row r="{sheet.marker_row}">{cell}</row></sheetData></worksheet>'
        package.parts[name] = b"".join((start.encode(), *rows, end.encode()))
    return reader.root


def _note_formula(formula: Element, sheet: Sheet) -> None:
    cell = formula.getparent()
    if not cell.findtext("{*}v") and cell.get("t") != "str":  # Scripts save formulas with no result.
        cell[:] = []
        cell.set("t", "inlineStr")
        child(child(cell, "is"), "t", f"={formula.text or '…'} (not calculated)")
    elif formula.text:
        filled = f", filled over {formula.get('ref')}" if ":" in formula.get("ref", "") else ""
        sheet.formulas.append(f"{cell.get('r', 'a cell')} formula: ={formula.text}{filled}")


def _column(place: str) -> int:
    name = place.rstrip("0123456789").upper()[:3]
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(name)))


def _on_cells(package: Package, name: str, root: Element) -> Iterator[str]:
    if merged := [each.get("ref") for each in root.iter("{*}mergeCell")]:
        yield f"merged: {', '.join(merged)}"
    addresses = package.targets(name, "hyperlink")
    for link in root.iter("{*}hyperlink"):
        address = "#".join(filter(None, (addresses.get(reference(link)), link.get("location"))))
        yield f"{link.get('ref')} link: {address}"
    for part in package.related(name, "comments"):  # Threads of comments have a copy here too.
        authors = {str(index): each.text or "" for index, each in enumerate(part.iter("{*}author"))}
        for each in part.iter("{*}comment"):
            author = authors.get(each.get("authorId"), "")
            yield f"{each.get('ref')} {comment('' if author.startswith('tc=') else author, words(each))}"


def _around_cells(package: Package, name: str, root: Element) -> Iterator[str]:
    for margin in _MARGINS:
        coded = root.findtext(f"{{*}}headerFooter/{{*}}{margin}") or ""
        if text := _MARGIN_CODE.sub(lambda code: _CODES.get(code[0], " "), coded).split():
            yield f"page {margin[-6:].lower()}: {' '.join(text)}"
    for drawing in package.targets(name, "drawing").values():
        for shape in package.tree(drawing).iter("{*}sp"):
            if said := words(shape):
                yield f"text box: {said}"
        for chart in (*package.related(drawing, "chart"), *package.related(drawing, "chartEx")):
            title = f' "{said}"' if (said := words(chart)) else ""
            cells = ", ".join(dict.fromkeys(each.text or "" for each in chart.iter("{*}f")))
            yield f"Left out: the chart{title} of {cells or 'its own data'}"
