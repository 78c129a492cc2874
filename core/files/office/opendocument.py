"""Does for odt, odp and ods files what the modules beside it do for Microsoft's formats."""

from lxml import etree

from core.files.office.grid import Sheet, letters
from core.files.office.package import Element, Package, attribute, child, comment

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


def reveal_text(package: Package) -> list[str]:
    """Writes comments and tracked changes into the text, and returns the lines that follow it."""
    content = package.tree("content.xml")
    for note in list(content.iter(f"{_OFFICE}annotation")):
        _replace(note, f" ({_comment(note)})")
    changes = {attribute(each, "id"): each for each in content.iter(f"{_TEXT}changed-region")}
    for mark in list(content.iter(f"{_TEXT}change", f"{_TEXT}change-start", f"{_TEXT}change-end")):
        if (change := changes.get(attribute(mark, "change-id"))) is None:
            continue
        author, kind = change.findtext(".//{*}creator"), etree.QName(change[0]).localname
        label = {"insertion": "inserted", "deletion": "deleted"}.get(kind, "reformatted")
        opening = f"({label} by {author}: " if author else f"({label}: "
        whole = {"change-start": opening, "change-end": ")", "change": f"{opening}{_words(change)})"}
        _replace(mark, whole[etree.QName(mark).localname])
    styles = package.tree("styles.xml") if "styles.xml" in package.parts else content
    margins = (
        f"page {kind}: {text}"
        for each in styles.iterfind(".//{*}master-page/*")
        if (kind := etree.QName(each).localname[:6]) in ("header", "footer") and (text := _words(each))
    )
    return list(dict.fromkeys(margins))


def reveal_slides(package: Package) -> list[str]:
    """Labels the slides, their comments and their notes, and returns the lines that follow the text."""
    content = package.tree("content.xml")
    hidden = _styles(content, "visibility", "hidden")
    for number, page in enumerate(content.iterfind(".//{*}presentation/{*}page"), 1):
        state = ", hidden" if attribute(page, "style-name") in hidden else ""
        page.insert(0, _box(page, f"(slide {number}{state})"))
        for note in page.findall("{*}annotation"):
            _box(page, f"({_comment(note)})")
        for notes in page.iterfind("{*}notes"):
            if _words(notes):
                first = next(notes.iter(f"{_TEXT}p"))
                first.text = f"Speaker notes: {first.text or ''}"
    return [f"slide footer: {each.text}" for each in content.iter("{*}footer-decl") if each.text]


def reveal_sheets(package: Package) -> list[Sheet]:
    content, sheets = package.tree("content.xml"), []
    hidden = _styles(content, "display", "false")
    for table in content.iterfind(".//{*}spreadsheet/{*}table"):
        sheet = Sheet(attribute(table, "name"), hidden=table.attrib.pop(f"{_TABLE}style-name", "") in hidden)
        _unhide(list(table.iter(f"{_TABLE}table-column")), "columns", sheet.hidden_columns)
        rows, last = list(table.iter(f"{_TABLE}table-row")), None
        for row, (first, final) in zip(rows, _unhide(rows, "rows", sheet.hidden_rows), strict=True):
            _note_cells(row, first, sheet)
            if any(len(cell) or cell.get(f"{_OFFICE}value-type") for cell in row):
                last, sheet.marker_row = row, final + 1
        if last is not None:
            last.addnext(marked := child(table, "table-row"))
            etree.SubElement(child(marked, "table-cell"), f"{_TEXT}p").text = sheet.marker
        sheet.notes += (
            f"text box: {text}" for each in table.iterfind("{*}shapes/*") if (text := _words(each))
        )
        sheets.append(sheet)
    return sheets


def _unhide(lines: list[Element], kind: str, hidden: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Unhides rows or columns, and returns the first and last number that each stands for."""
    spans, last = [], 0
    for line in lines:
        first, last = last + 1, last + int(line.get(f"{_TABLE}number-{kind}-repeated", 1))
        spans.append((first, last))
        if line.attrib.pop(f"{_TABLE}visibility", "visible") != "visible":
            hidden.append((first, last))
    return spans


def _note_cells(row: Element, number: int, sheet: Sheet) -> None:
    column = 1
    for cell in row:
        place = f"{letters(column)}{number}"
        column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if formula := cell.get(f"{_TABLE}formula"):
            sheet.formulas.append(f"{place} formula: {formula.removeprefix('of:')}")
        spans = [cell.attrib.pop(f"{_TABLE}number-{kind}-spanned", "1") for kind in ("columns", "rows")]
        if spans != ["1", "1"]:
            sheet.notes.append(f"merged: {place}, {spans[0]} wide and {spans[1]} high")
        if cell.tag == f"{_TABLE}covered-table-cell":
            cell.tag = f"{_TABLE}table-cell"
        for each in list(cell):
            if each.tag != f"{_TEXT}p" and (text := _words(each)):
                is_comment = each.tag == f"{_OFFICE}annotation"
                sheet.notes.append(f"{place} {_comment(each) if is_comment else f'text box: {text}'}")
                cell.remove(each)


def _styles(content: Element, name: str, value: str) -> set[str]:
    """Returns the names of the styles that give a property this value."""
    return {
        attribute(style, "name")
        for style in content.iterfind("{*}automatic-styles/{*}style")
        if any(attribute(each, name) == value for each in style)
    }


def _words(element: Element) -> str:
    for space in element.iter(f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        space.text = " "
    paragraphs = ("".join(each.itertext()) for each in element.iter(f"{_TEXT}p", f"{_TEXT}h"))
    return " ".join(" ".join(paragraphs).split())


def _comment(note: Element) -> str:
    return comment(note.findtext("{*}creator"), _words(note))


def _replace(element: Element, text: str) -> None:
    within = next(element.iterancestors(f"{_TEXT}p", f"{_TEXT}h"), None) is not None
    element.clear(keep_tail=True)
    element.tag, element.text = f"{_TEXT}{'span' if within else 'p'}", text


def _box(page: Element, text: str) -> Element:
    frame = child(page, "frame")
    etree.SubElement(child(frame, "text-box"), f"{_TEXT}p").text = text
    return frame
