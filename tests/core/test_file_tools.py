import asyncio
import json
import os
import re
import tracemalloc
from functools import partial

import pytest
from PIL import Image as pillow

from core.host.files import text
from core.host.operations import Here
from core.support.secrets import Redactor
from core.tools.files import file_tools
from core.tools.search import search_tools
from core.tools.tool import ToolError
from core.workspace.machine import AT_ONCE_FOR_ONE
from tests.core.sandboxing import script


def test_only_the_tools_that_change_nothing_are_read_only(workers):
    tools = file_tools(workers, Redactor([])) + search_tools()
    assert [each.name for each in tools if not each.read_only] == ["write", "edit"]


async def test_read_numbers_lines_and_says_how_to_go_on(call, workspace):
    (workspace / "a").write_bytes("\ufeffone\r\ntwo€\r\nthree".encode())
    assert await call("read", file_path="a") == "1\tone\n2\ttwo€\n3\tthree"
    page = await call("read", file_path="a", offset=2, limit=1)
    assert page == "2\ttwo€\n[More follows: read on with offset=3.]"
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


@pytest.mark.parametrize("size", [14_000, 45_000, 45_001, 65_535, 65_536, 200_000])
async def test_all_of_a_long_line_can_be_read(call, workspace, size):
    line = json.dumps([f"é{number}" for number in range(size)], ensure_ascii=False)[:size]
    (workspace / "a").write_text(f"first\r\n{line}\r\nlast")
    shown, place = {}, {"offset": 1}
    while place:
        page = await call("read", file_path="a", **place)
        assert len(page) < 45_100
        for number, part in re.findall(r"(\d+)\t(.*)", page):
            shown[number] = shown.get(number, "") + part
        place = dict(re.findall(r"(offset|column)=(\d+)", page))
    assert shown == {"1": "first", "2": line, "3": "last"}


async def test_a_huge_line_is_passed_without_being_loaded(workspace):
    (workspace / "a").write_text("x" * 60_000_000 + "\nnext")
    tracemalloc.start()
    first, second = (text.page.function(Here(root=workspace), "a", line, 1, None, None) for line in (1, 2))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert first.endswith("offset=1, column=45001.]") and second == "2\tnext" and peak < 5_000_000


@pytest.mark.parametrize(
    ("row", "encoding"),
    [
        ("crème;4 €", "cp1252"),
        ("苹果,4", "GBK"),
        ("a,4", "utf-16-le"),
        ("表,4", "cp932"),
    ],
)
async def test_another_encoding_is_named_can_be_read_and_is_never_mixed(call, workspace, row, encoding):
    (workspace / "a.csv").write_bytes(data := f"{row}\r\n".encode(encoding))
    with pytest.raises(ToolError, match=r"a\.csv is not UTF-8.*Read it with its encoding"):
        await call("read", file_path="a.csv")
    assert await call("read", file_path="a.csv", encoding=encoding) == f"1\t{row}"
    with pytest.raises(ToolError, match=r"another encoding.*iconv"):
        await call("edit", file_path="a.csv", old_string="4", new_string="5 €")
    assert (workspace / "a.csv").read_bytes() == data


@pytest.mark.parametrize(
    ("encoding", "cause"), [("ascii", "not ascii"), ("hex", "no text encoding"), ("a\0", "no text encoding")]
)
async def test_a_wrong_encoding_is_refused(call, workspace, encoding, cause):
    (workspace / "a").write_text("é")
    with pytest.raises(ToolError, match=cause):
        await call("read", file_path="a", encoding=encoding)


async def test_results_and_errors_give_paths_within_the_workspace(call, workspace):
    assert await call("write", file_path=f"{workspace}/a/b", content="x") == "Wrote 1 bytes to a/b."
    with pytest.raises(ToolError, match=r"^a/c does not exist"):
        await call("read", file_path=f"{workspace}/a/c")


async def test_edits_through_two_names_of_a_file_all_land(call, workspace):
    (workspace / "a").write_text("".join(f"<{n}>" for n in range(40)))
    (workspace / "b").symlink_to("a")
    await asyncio.gather(
        *(call("edit", file_path="ab"[n % 2], old_string=f"<{n}>", new_string=".") for n in range(40))
    )
    assert (workspace / "a").read_text() == "." * 40


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n\xc3\xa9\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\n\xc3\xa9\r\n"),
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


async def test_a_call_that_waits_for_its_persons_share_keeps_nobody_from_the_file(call, workspace, hosts):
    await hosts.restart(ripgrep=str(script(workspace.parent / "rg", "exec sleep 600")))
    (workspace / "a").write_text("shared")
    anns = [call("glob", account="ann", pattern="*") for _ in range(AT_ONCE_FOR_ONE)]
    waiting = [*map(asyncio.ensure_future, (*anns, call("read", account="ann", file_path="a")))]
    await asyncio.sleep(0)
    assert await call("read", account="bob", file_path="a") == "1\tshared"
    assert not any(each.done() for each in waiting)
    for each in waiting:
        each.cancel()
    await asyncio.wait(waiting)


async def test_two_peoples_edits_of_one_file_all_land(call, workspace):
    (workspace / "a").write_text("".join(f"<{n}>" for n in range(40)))
    edit = partial(call, "edit", file_path="a", new_string=".")
    await asyncio.gather(*(edit(account=str(n % 2), old_string=f"<{n}>") for n in range(40)))
    assert (workspace / "a").read_text() == "." * 40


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
