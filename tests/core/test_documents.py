import io
import zipfile

import pytest

from core.files.received import text_of
from core.tools.tool import ToolError
from tests.core.tooling import make_pdf, sample
from tests.fakes import model

OFFICE = [
    *("letter.docx", "letter.doc", "letter.odt", "letter.rtf", "letter.epub"),
    *("sheet.xlsx", "sheet.xls", "sheet.ods", "slides.pptx", "slides.ppt", "slides.odp"),
]


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("name", OFFICE)
async def test_an_office_file_is_read_whatever_it_is_called(call, workspace, name):
    (workspace / "a").write_bytes(sample(name))
    text = await call("read", file_path="a")
    assert "crème 4 € 苹果" in text and "Total" in text and "42" in text


async def test_a_pdf_is_read_by_pages_and_names_those_without_text(call, workspace):
    (workspace / "a").write_bytes(make_pdf("Hello", "", "World"))
    assert await call("read", file_path="a") == (
        "1\t[page 1]\n2\tHello\n3\t[page 2 has no text; it may be a scan]\n4\t[page 3]\n5\tWorld"
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: b"\x7fELF\0\0", "binary"),
        (lambda: b"%PDF-1.7 rubbish", "damaged"),
        (lambda: make_pdf(""), "no text"),
        (lambda: make_pdf("Hello", password="p"), "encrypted"),
        (lambda: sample("locked.docx"), "password"),
        (lambda: sample("letter.docx")[:2000], "damaged"),
        (lambda: zipped({"Index/Document.iwa": "x"}), "Pages.*PDF"),
        (lambda: b"{\\rtf1 }", "no text"),
    ],
)
async def test_an_unreadable_file_is_refused_with_the_cause(call, workspace, data, cause):
    (workspace / "a").write_bytes(data())
    with pytest.raises(ToolError, match=cause):
        await call("read", file_path="a")


@pytest.mark.parametrize("name", ["letter.rtf", "letter.docx"])
async def test_a_document_is_not_edited_as_text(call, workspace, name):
    (workspace / name).write_bytes(sample(name))
    with pytest.raises(ToolError, match="not plain text"):
        await call("edit", file_path=name, old_string="Total", new_string="Süm")


async def test_a_received_file_gives_its_text_up_to_a_limit(workers, tmp_path):
    def read(data, limit=1000):
        (tmp_path / "file").write_bytes(data)
        return text_of(workers, "ann", tmp_path / "file", "menu.csv", limit)

    assert await read("\ufeffcrème;4 €".encode()) == "crème;4 €"
    assert await read(make_pdf("Hello", "World"), 12) == "[page 1]\nHel\n[cut at 12 characters]"
    assert "苹果" in await read(sample("sheet.xlsx"))
    with pytest.raises(ToolError, match=r"^menu\.csv is not UTF-8 text.*encoding"):
        await read("crème;4 €".encode("cp1252"))


async def test_a_side_chat_reads_an_office_file(rig):
    await rig.start()
    await rig.ask("hi")
    rig.workspace().mkdir(parents=True, exist_ok=True)
    (rig.workspace() / "a.xlsx").write_bytes(sample("sheet.xlsx"))
    reading = model.Say(calls=[model.call("read", file_path="a.xlsx")])
    rig.model.script = lambda asked: "done" if "苹果" in asked.text else reading
    await rig.ask("/side what is in a.xlsx?")
    assert "| Total | 42 |" in rig.model.requests[-1].text
