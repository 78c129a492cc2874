"""File tools keep what `read` hides, and take characters that look alike."""

import pytest

from core.engine.transcript import clip
from core.tools.tool import ToolError


@pytest.mark.parametrize(
    ("mark", "encoding", "end"),
    [
        ("", "utf-8", "\r\n"),
        ("", "utf-8", "\r"),
        ("\ufeff", "utf-8", "\n"),
        ("\ufeff", "utf-8", "\r"),
        ("\ufeff", "utf-16-le", "\r\n"),
        ("\ufeff", "utf-16-be", "\n"),
    ],
)
async def test_a_files_form_survives(call, workspace, mark, encoding, end):
    (file := workspace / "a").write_bytes(f"{mark}é{end}b{end}".encode(encoding))
    assert await call("read", file_path="a") == "1\té\n2\tb"
    await call("write", file_path="a", content="ü\nc\n")
    await call("edit", file_path="a", old_string="ü\nc", new_string="ü\nd\ne")
    assert file.read_bytes() == f"{mark}ü{end}d{end}e{end}".encode(encoding)


async def test_write_destroys_nothing_unseen(call, workspace):
    files = {"plan": b"PK\3\4", "p": b"\x89PNG\r\n", "old": b"cr\xe8me", "a\u2013b": b"x"}
    for name, data in files.items():
        (workspace / name).write_bytes(data)
    causes = {"plan": "document", "p": "picture", "new.docx": "document", "old": "encoding", "a-b": "looks"}
    for name, cause in causes.items():
        with pytest.raises(ToolError, match=cause):
            await call("write", file_path=name, content="text")
    assert {each.name: each.read_bytes() for each in workspace.iterdir()} == files
    await call("write", file_path="old", content="thé", encoding="cp1252")
    assert (workspace / "old").read_bytes() == b"th\xe9"
    with pytest.raises(ToolError, match="is a picture"):
        await call("read", file_path="p")


async def test_look_alikes_are_matched_and_kept(call, workspace):
    (file := workspace / "l\u2019e\u0301te\u0301\u202f1").write_text("Prix\xa0: 4 cafe\u0301\u200bs")
    assert "Prix\xa0: 4" in await call("grep", pattern="Prix : \\d café")
    assert await call("glob", pattern="l'été *") == file.name
    await call("edit", file_path="l'été 1", old_string="Prix : 4 cafés", new_string="Prix : 5 cafés")
    assert file.read_text() == "Prix\xa0: 5 cafe\u0301\u200bs"


@pytest.mark.parametrize(
    ("mark", "saved", "named"),
    [("\ufeff", "utf-16-le", "utf-16"), ("\ufeff", "utf-16-be", "utf-16-be"), ("", "cp1252", "cp1252")],
)
async def test_a_named_encoding_survives(call, workspace, mark, saved, named):
    (file := workspace / "a").write_bytes(f"{mark}é\r\nb\r\n".encode(saved))
    assert await call("read", file_path="a", encoding=named) == "1\té\n2\tb"
    await call("write", file_path="a", content="ü\nc\n", encoding=named)
    await call("edit", file_path="a", old_string="c", new_string="d\n€", encoding=named)
    assert file.read_bytes() == f"{mark}ü\r\nd\r\n€\r\n".encode(saved)


async def test_edit_changes_no_byte_beside_its_own(call, workspace):
    (file := workspace / "a").write_bytes(data := "\ufeffab".encode("utf-16-be"))
    with pytest.raises(ToolError, match="exact encoding"):
        await call("edit", file_path="a", old_string="a", new_string="c", encoding="utf-16")
    assert file.read_bytes() == data


async def test_what_a_result_left_out_is_not_written_back(call, workspace):
    shown = clip("x" * 5000, 30)
    (file := workspace / "a").write_text("KEY=the-real-one")
    with pytest.raises(ToolError, match="not shown"):
        await call("write", file_path="a", content=shown)
    assert file.read_text() == "KEY=the-real-one"
    for content in (shown, f"{shown}\nmore"):
        await call("write", file_path="log", content=content)
    assert (workspace / "log").read_text() == f"{shown}\nmore"
