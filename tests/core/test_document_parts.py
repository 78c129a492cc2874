"""Nothing that a person would see in a document is dropped unsaid."""

import io
import re
import zipfile

import pytest
from pypdf import PdfWriter
from pypdf.annotations import FreeText, Link, Text
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, NumberObject, TextStringObject

from core.files import documents
from tests.core.tooling import make_pdf, sample

OOXML = "http://schemas.openxmlformats.org"
RELATION = f"{OOXML}/officeDocument/2006/relationships"
WORD = f'xmlns:w="{OOXML}/wordprocessingml/2006/main"'
EXCEL = f'xmlns="{OOXML}/spreadsheetml/2006/main" xmlns:r="{RELATION}"'
DRAWING = f'xmlns:a="{OOXML}/drawingml/2006/main"'
SLIDES = f'xmlns:p="{OOXML}/presentationml/2006/main" {DRAWING}'
NOTE = "<office:annotation><dc:creator>Ann</dc:creator><text:p>Why?</text:p></office:annotation>"


def read(data):
    return "".join(documents.parts(data))


def changed(name, *edits):
    """The text of a sample after edits. Each gives a part whole, or a pattern in it and its replacement."""
    with zipfile.ZipFile(io.BytesIO(sample(name))) as archive:
        parts = {each: archive.read(each) for each in archive.namelist()}
    for part, *pattern, new in edits:
        if pattern:
            new, count = re.subn(pattern[0], new, parts[part].decode(), count=1, flags=re.DOTALL)
            assert count, pattern
        parts[part] = new.encode()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for part, content in parts.items():
            archive.writestr(part, content)
    return read(buffer.getvalue())


def relations(**targets):
    return "".join(
        f'<Relationship Id="{kind}" Type="{RELATION}/{kind}" Target="{target}"'
        + (' TargetMode="External"/>' if "://" in target else "/>")
        for kind, target in targets.items()
    )


def listing(**targets):
    return f'<Relationships xmlns="{OOXML}/package/2006/relationships">{relations(**targets)}</Relationships>'


def cell(place, text):
    return f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>'


def test_a_workbook_shows_every_row_in_its_place_and_all_around_it():
    sheet = f"""<worksheet {EXCEL}><cols><col min="4" max="4" hidden="1"/></cols><sheetData>
        <row r="5">{cell("C5", "Plant")}{cell("D5", "Pots")}</row>
        <row r="6" hidden="1">{cell("C6", "fern|moss&#10;&#10;ivy")}<c r="D6"><v>3</v></c></row>
        <row r="900"><c r="D900"><f>SUM(D6)</f><v>3</v></c><c r="E900"><f>D900*2</f><v/></c></row>
        </sheetData><mergeCells><mergeCell ref="C900:C905"/></mergeCells>
        <hyperlinks><hyperlink ref="C5" r:id="hyperlink"/></hyperlinks>
        <headerFooter><oddHeader>&amp;C&amp;"Arial"&amp;12R&amp;&amp;D</oddHeader></headerFooter></worksheet>"""
    comments = f"""<comments {EXCEL}><authors><author>Ann</author></authors><commentList>
        <comment ref="D6" authorId="0"><text><t>Why?</t></text></comment></commentList></comments>"""
    related = listing(hyperlink="https://ferns.test/", comments="../c.xml", drawing="/xl/d.xml")
    text = changed(
        "sheet.xlsx",
        ("xl/worksheets/sheet1.xml", sheet),
        ("xl/worksheets/_rels/sheet1.xml.rels", related),
        ("xl/c.xml", comments),
        ("xl/d.xml", f"<wsDr {DRAWING}><sp><a:p><a:t>Draft</a:t></a:p></sp></wsDr>"),
        ("xl/_rels/d.xml.rels", listing(chart="chart.xml")),
        ("xl/chart.xml", f"<chart {DRAWING}><a:t>Growth</a:t><f>First!D6</f></chart>"),
        ("xl/workbook.xml", '(name="Second"[^>]*)state="visible"', r'\1state="hidden"'),
    )
    assert re.search(r"\n\| 6 \| fern\\\|moss.*ivy \| 3 \|", text)
    assert set(text.splitlines()) >= {
        "| row | C | D | E |",
        "| 5 | Plant | Pots |  |",
        "| 900 |  | 3 | =D900*2 (not calculated) |",
        "[hidden or filtered out, but shown here: rows 6]",
        "[hidden, but shown here: columns D]",
        "[merged: C900:C905]",
        "[C5 link: https://ferns.test/]",
        "[D6 comment by Ann: Why?]",
        "[D900 formula: =SUM(D6)]",
        "[page header: R&D]",
        "[text box: Draft]",
        '[Left out: the chart "Growth" of First!D6]',
        "## Second (hidden sheet)",
        "| 1 | Total | 42 |",
    }


def test_a_huge_filtered_sheet_gives_its_visible_rows_and_says_so(monkeypatch):
    monkeypatch.setattr("core.files.office.excel._MOST_CELLS", 2)
    text = changed("sheet.xlsx", ("xl/worksheets/sheet1.xml", '(<row [^>]*)hidden="false"', r'\1hidden="1"'))
    assert text.startswith("[This may leave out hidden or filtered rows") and "| Total | 42 |" in text
    assert "苹果" not in text


def test_an_opendocument_sheet_does_too():
    empty = '<table:table-row table:number-rows-repeated="{}"><table:table-cell/></table:table-row>'
    row = """<table:table-row table:visibility="{}"><table:table-cell table:number-columns-repeated="2"/>
        <table:table-cell office:value-type="string">{}</table:table-cell></table:table-row>"""
    link = '<text:p><text:a xlink:href="https://ferns.test/">fern</text:a></text:p>'
    rows = empty.format(4) + row.format("filter", NOTE + link) + empty.format(2000)
    rows += row.format("visible", "<text:p>moss</text:p>") + empty.format(1_000_000)
    text = changed("sheet.ods", ("content.xml", "<table:table-row .*?</table:table-row>", rows))
    assert set(text.splitlines()) >= {
        "| row | A | B | C |",
        "| 5 |  |  | [fern](https://ferns.test/) |",
        "| 2006 |  |  | moss |",
        "[hidden or filtered out, but shown here: rows 5]",
        "[C5 comment by Ann: Why?]",
        "[B1 formula: =6*7]",
    }


def test_a_word_file_shows_its_margins_comments_and_changes():
    def part(root, text, attributes=""):
        return f"<w:{root} {WORD} {attributes}><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:{root}>"

    body = """<w:body><w:p><w:r><w:t>Pay</w:t><w:footnoteReference w:id="5"/></w:r>
        <w:del w:author="Bo"><w:r><w:delText>ten</w:delText></w:r></w:del>
        <w:ins w:author="Bo"><w:r><w:t>six</w:t></w:r></w:ins><w:r><w:commentReference w:id="0"/></w:r>
        <w:r><w:pict><w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent></w:pict></w:r></w:p>"""
    related = relations(header="h.xml", footer="f.xml", comments="c.xml", footnotes="n.xml")
    comment, footnote = (
        part("comment", "Why?", 'w:id="0" w:author="Ann"'),
        part("footnote", "Net", 'w:id="5"'),
    )
    text = changed(
        "letter.docx",
        ("word/document.xml", "<w:body>", body),
        ("word/_rels/document.xml.rels", "(?=</Relationships>)", related),
        ("word/h.xml", part("hdr", "Confidential")),
        ("word/f.xml", part("ftr", "Shed Ltd")),
        ("word/c.xml", f"<w:comments {WORD}>{comment}</w:comments>"),
        ("word/n.xml", f"<w:footnotes {WORD}>{footnote}</w:footnotes>"),
        ("word/media/image1.png", ""),
    )
    assert "(deleted by Bo: ten)(inserted by Bo: six) (comment by Ann: Why?)" in text
    assert "Boxed" in text and ": Net" in text
    assert text.endswith(
        "[page header: Confidential]\n[page footer: Shed Ltd]\n[Left out: pictures or other media (1)]\n"
    )


def test_an_opendocument_text_does_too():
    by = "<office:change-info><dc:creator>Bo</dc:creator></office:change-info>"
    body = f"""<text:tracked-changes>
        <text:changed-region text:id="a"><text:deletion>{by}<text:p>ten</text:p></text:deletion>
        </text:changed-region>
        <text:changed-region text:id="b"><text:insertion>{by}</text:insertion></text:changed-region>
        </text:tracked-changes><text:p><text:change text:change-id="a"/><text:change-start text:change-id="b"
        />six<text:change-end text:change-id="b"/>{NOTE} euros</text:p></office:text>"""
    page = "<style:master-page><style:header><text:p>Confidential</text:p></style:header></style:master-page>"
    text = changed(
        "letter.odt",
        ("content.xml", "</office:text>", body),
        ("styles.xml", "(?=</office:master-styles>)", page),
    )
    assert "(deleted by Bo: ten)(inserted by Bo: six) (comment by Ann: Why?) euros" in text
    assert "[page header: Confidential]" in text


@pytest.mark.parametrize("name", ["slides.pptx", "slides.odp"])
def test_slides_are_numbered(name):
    assert read(sample(name)) == "(slide 1)\n\ncrème 4 € 苹果\n\n(slide 2)\n\nTotal 42\n"


def test_a_slide_shows_its_footer_comments_and_notes():
    shape = """<p:sp><p:nvSpPr><p:nvPr><p:ph type="{}"/></p:nvPr></p:nvSpPr>
        <p:txBody><a:p><a:r><a:t>{}</a:t></a:r></a:p></p:txBody></p:sp>"""
    notes = (
        f"<p:notes {SLIDES}><p:cSld><p:spTree>{shape.format('body', 'Smile')}</p:spTree></p:cSld></p:notes>"
    )
    related = relations(comments="../c.xml", notesSlide="../n.xml")
    text = changed(
        "slides.pptx",
        ("ppt/slides/slide2.xml", "(?=</p:spTree>)", shape.format("ftr", "Shed Ltd")),
        ("ppt/slides/slide2.xml", "<p:sld ", '<p:sld show="0" '),
        ("ppt/slides/_rels/slide2.xml.rels", "(?=</Relationships>)", related),
        ("ppt/c.xml", f"<p:cmLst {SLIDES}><p:cm><p:text>Why?</p:text></p:cm></p:cmLst>"),
        ("ppt/n.xml", notes),
    )
    assert text.endswith(
        "(slide 2, hidden)\n\nTotal 42\n\nShed Ltd\n\n(comment: Why?)\n\n> Speaker notes: Smile\n"
    )


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("letter.doc", "tracked"),
        ("letter.rtf", "comments"),
        ("sheet.xls", "formulas"),
        ("slides.ppt", "hidden"),
    ],
)
def test_an_old_format_says_first_what_it_may_leave_out(name, part):
    assert re.match(rf"\[This may leave out .*{part}.*A copy saved as", read(sample(name)))


def test_rtf_strikes_out_what_a_tracked_change_has_deleted():
    text = read(rb"{\rtf1 Pay {\deleted\revauthdel1 100}{\revised 200} for C:\\deleted\par}")
    assert "Pay ~~100~~200 for C:" in text and text.endswith("deleted\n")


def test_a_file_whose_extras_are_damaged_still_gives_its_text_and_says_so():
    related = ("word/_rels/document.xml.rels", "(?=</Relationships>)", relations(header="h.xml"))
    text = changed("letter.docx", related, ("word/h.xml", "<broken"))
    assert text.startswith("[This may leave out headers") and "苹果" in text


def pdf_object(value):
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{key}"): pdf_object(each) for key, each in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(pdf_object, value))
    if isinstance(value, int):
        return NumberObject(value)
    return NameObject(value) if value.startswith("/") else TextStringObject(value)


@pytest.mark.parametrize("words", ["Form", ""])
def test_a_pdf_shows_its_values_notes_and_links_even_on_a_scan(words):
    writer, box = PdfWriter(clone_from=io.BytesIO(make_pdf(words))), (0, 0, 9, 9)
    group = {"T": "size", "FT": "/Btn", "V": "/Large"}
    for widget in (
        {"T": "name", "FT": "/Tx", "V": "王堃", "Parent": {"T": "buyer"}},
        {"T": "f2", "TU": "Town", "FT": "/Tx"},
        {"T": "gift", "FT": "/Btn", "V": "/Off"},
        {"Parent": group, "AS": "/Off"},
        {"Parent": group, "AS": "/Large"},
        {"T": "land", "FT": "/Ch", "V": "fr", "Opt": [["fr", "France"]]},
        {"T": "pin", "FT": "/Tx", "V": "1234", "Ff": 8192},
        {"T": "odd", "F": "x"},
    ):
        writer.add_annotation(0, pdf_object(widget | {"Subtype": "/Widget"}))
    for note in (Text(rect=box, text="Why?", title_bar="Ann"), FreeText(rect=box, text="Paid")):
        writer.add_annotation(0, note)
    writer.add_annotation(0, Link(rect=box, url="https://ferns.test/"))
    writer.add_attachment("a.txt", b"a")
    writer.write(buffer := io.BytesIO())
    lines = read(buffer.getvalue()).splitlines()
    assert lines[0] == "[Left out: files attached to the PDF]"
    assert lines[3 if words else 2 :] == [
        "[field buyer.name: 王堃]",
        "[field f2 (Town): (empty)]",
        "[field gift: not ticked]",
        "[field size: ticked (Large)]",
        "[field land: France]",
        "[field pin: (a password)]",
        "[Left out: a damaged note or field]",
        "[note by Ann: Why?]",
        "[text box: Paid]",
        "[link: https://ferns.test/]",
    ]
