"""The formats of Office 97 to 2003 show what today's do, and say what they can't."""

import pytest

from core.files import documents
from tests.core.tooling import sample

SHOWN = {
    "parts.doc": [
        *("# Fern care", "Boxed words", "Price five", "| moss | 3 |", "Why Monday?"),
        *("[page header: Draft for the shed]", "[page footer: Keep dry]"),
        "[Left out: pictures or other media (1)]",
    ],
    "parts.xls": [
        *("| row | C | D | E | F |", "| 6 | fern | 3 | 25.6% | aside |", "| 7 | moss | 4 |  |  |"),
        *("| 9 | 2023-03-15 | 7 | €4.50 |  |", "[C12 link: https://ferns.test/]", "[merged: C10:D11]"),
        *("[D6 comment: Why three?]", "## Old (hidden sheet)", "| 2 | ivy |"),
    ],
    "parts.ppt": ["(slide 3)", "About Ivy 苹果", "> Speaker notes: Say Ivy slowly", "(slide 5)", "## End"],
}


@pytest.mark.parametrize("name", SHOWN)
async def test_an_old_file_shows_its_parts(call, workspace, name):
    (workspace / "a").write_bytes(sample(name))
    lines = [each.partition("\t")[2].strip() for each in (await call("read", file_path="a")).split("\n")]
    assert lines[0].startswith("[This may leave out") and set(lines) >= set(SHOWN[name])


def test_a_workbook_too_large_to_convert_gives_its_visible_rows_and_says_so(monkeypatch):
    monkeypatch.setattr("core.files.office.legacy._LARGEST_WORKBOOK", 10)
    text = "".join(documents.parts(sample("parts.xls")))
    assert text.startswith("[This may leave out hidden or filtered rows") and "| fern | 3 |" in text
