import asyncio
import io
import os
import re
import tracemalloc

import pytest
from PIL import Image as pillow
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from core.files import pdf
from core.model.types import Model
from core.tools import search
from core.tools.files import file_tools
from core.tools.tool import Context, ToolError


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def call(workspace):
    tools = {tool.name: tool for tool in file_tools() + search.search_tools()}

    def call(name, vision=False, **arguments):
        model = Model(name="main", url="", id="", vision=vision)
        return tools[name].run(
            arguments, Context(conversation=1, turn=1, call="c", workspace=workspace, model=model)
        )

    return call


def plant(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def make_pdf(*texts, password=None):
    writer = PdfWriter()
    for text in texts:
        page = writer.add_blank_page(200, 200)
        font = DictionaryObject({NameObject("/BaseFont"): NameObject("/Helvetica")})
        font[NameObject("/Subtype")] = NameObject("/Type1")
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content = DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def test_only_the_tools_that_change_nothing_are_read_only():
    assert [t.name for t in file_tools() + search.search_tools() if not t.read_only] == ["write", "edit"]


async def test_read_numbers_lines_and_says_how_to_go_on(call, workspace):
    (workspace / "a").write_bytes(b"one\r\ntwo\xff\r\nthree")
    assert await call("read", file_path="a") == "1\tone\n2\ttwo\ufffd\n3\tthree"
    page = await call("read", file_path="a", offset=2, limit=1)
    assert page == "2\ttwo\ufffd\n[More follows: read on with offset=3.]"
    with pytest.raises(ToolError, match="ends at line 3"):
        await call("read", file_path="a", offset=4)


async def test_paging_through_a_long_file_shows_each_line_once(call, workspace):
    rows = [f"row {number} of the file" for number in range(5000)]
    (workspace / "a").write_text("\n".join(rows))
    shown, offset = [], [1]
    while offset:
        page = await call("read", file_path="a", offset=int(offset[0]))
        assert len(page) < 45_100
        shown += re.findall(r"\t(.*)", page)
        offset = re.findall(r"offset=(\d+)", page)
    assert shown == rows


async def test_a_huge_line_is_cut_without_being_loaded(call, workspace):
    (workspace / "a").write_text("x" * 20_000_000 + "\nnext")
    tracemalloc.start()
    page = await call("read", file_path="a")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert page.endswith("x [line cut at 10,000 bytes]\n2\tnext")
    assert peak < 2_000_000


async def test_a_pdf_is_read_by_pages(call, workspace):
    (workspace / "a").write_bytes(data := make_pdf("Hello", "", "World"))
    assert await call("read", file_path="a") == "1\t[page 1]\n2\tHello\n3\t[page 3]\n4\tWorld"
    assert pdf.text(data, 12) == "[page 1]\nHel\n[cut at 12 characters]"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: b"PK\0\0", "binary"),
        (lambda: b"%PDF-1.7 rubbish", "damaged"),
        (lambda: make_pdf(""), "no text"),
        (lambda: make_pdf("Hello", password="p"), "encrypted"),
    ],
)
async def test_an_unreadable_file_is_refused_with_the_cause(call, workspace, data, cause):
    (workspace / "a").write_bytes(data())
    with pytest.raises(ToolError, match=cause):
        await call("read", file_path="a")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n\xe9\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\n\xe9\r\n"),
        (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\nc\nd\r\n", "\nb\nc\n", "-", b"a-d\r\n"),
        (b"a\r\nb\r\nc\nd", "c\nd", "d\nc", b"a\r\nb\r\nd\nc"),
        (b"a.c\nabc\n", "a.c\r\n", "\\1\r\n", b"\\1\nabc\n"),
    ],
)
async def test_edit_keeps_line_ends_other_bytes_and_the_mode(call, workspace, before, old, new, after):
    (file := workspace / "a").write_bytes(before)
    file.chmod(0o750)
    await call("edit", file_path="a", old_string=old, new_string=new)
    assert file.read_bytes() == after
    assert file.stat().st_mode & 0o777 == 0o750


async def test_edit_changes_several_places_only_when_told(call, workspace):
    (file := workspace / "a").write_text("x x")
    for old, cause in [("x", "2 times"), ("z", "not in a"), ("", "empty")]:
        with pytest.raises(ToolError, match=cause):
            await call("edit", file_path="a", old_string=old, new_string="y")
    await call("edit", file_path="a", old_string="x", new_string="y", replace_all=True)
    assert file.read_text() == "y y"


async def test_parallel_calls_on_one_file_apply_in_order(call, workspace):
    results = await asyncio.gather(
        call("write", file_path="new/a", content="<0>"),
        *(call("edit", file_path="./new/a", old_string=f"<{n}>", new_string=f"<{n + 1}>") for n in range(20)),
        call("read", file_path=str(workspace / "new/a")),
    )
    assert results[-1] == "1\t<20>"


async def test_a_failed_write_leaves_nothing_behind(call, workspace):
    (workspace / "folder").mkdir()
    with pytest.raises(ToolError, match="is a folder"):
        await call("write", file_path="folder", content="x")
    assert os.listdir(workspace) == ["folder"]


async def test_only_a_model_that_can_see_gets_an_image(call, workspace):
    pillow.new("RGB", (4, 4)).save(workspace / "a.png")
    assert (await call("read_image", vision=True, file_path="a.png")).images[0].media_type == "image/png"
    with pytest.raises(ToolError, match="can't see"):
        await call("read_image", file_path="a.png")


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.py", "a.py src/b.py src/x/c.py .venv/e.py"),
        ("./*.py", "a.py"),
        ("{workspace}/*.py", "a.py"),
        ("src/*.{py,m{d,dx}}", "src/b.py src/d.md"),
        ("src/**/[!b].p?", "src/x/c.py"),
        ("src/[id].ts", "src/[id].ts"),
    ],
)
async def test_glob_finds_files(call, workspace, pattern, found):
    names = ["a.py", "src/b.py", "src/x/c.py", "src/d.md", "src/[id].ts", ".git/h.py", ".venv/e.py"]
    plant(workspace, dict.fromkeys(names, ""))
    listed = await call("glob", pattern=pattern.replace("{workspace}", str(workspace)))
    assert listed.split() == found.split()


async def test_grep_skips_git_binaries_fifos_and_links_out(call, workspace):
    plant(workspace, {"a.py": "x\nneedle", "b.md": "needle", ".git/c": "needle", "d": "\0needle"})
    plant(workspace.parent, {"out/secret": "needle"})
    (workspace / "folder").symlink_to("../out")
    (workspace / "file").symlink_to("../out/secret")
    os.mkfifo(workspace / "pipe")
    assert await call("grep", pattern="ne+dle") == "a.py:2:needle\nb.md:1:needle"
    assert await call("grep", pattern="needle", include="*.{md,txt}") == "b.md:1:needle"
    assert await call("grep", pattern="needle", path="a.py") == "a.py:2:needle"
    assert await call("glob", pattern="secret") == "No matches."


async def test_grep_bounds_its_results_and_shows_the_match_in_a_long_line(call, workspace):
    plant(workspace, {"a": "x" * 50_000 + "needle" + "x" * 50_000 + "\nneedle" * 1000})
    first, *rest, last = (await call("grep", pattern="needle")).split("\n")
    assert "needle" in first and len(first) < 320
    assert len(rest) == 249 and "There are more" in last


async def test_a_pattern_that_backtracks_without_end_is_stopped(call, workspace, monkeypatch):
    monkeypatch.setattr(search, "SECONDS", 0.2)
    plant(workspace, {"a": "a" * 80 + "!"})
    assert "Stopped after" in await call("grep", pattern="(a|aa)+$")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("grep", {"pattern": "f("}, "not a valid"),
        ("grep", {"pattern": "((a{999}){999}){999}"}, "too large"),
        ("grep", {"pattern": "a", "path": "missing"}, "does not exist"),
        ("glob", {"pattern": "*.{py"}, "not a valid"),
        ("glob", {"pattern": "../*"}, "outside"),
        ("glob", {"pattern": "*", "path": ".."}, "outside"),
    ],
)
async def test_a_bad_search_is_refused_with_the_cause(call, name, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await call(name, **arguments)
