import os
import threading
from contextlib import suppress

import pytest

from core.host.files import access as files
from core.host.files import uploads
from core.host.operations import Here
from core.tools.tool import ToolError
from tests.hosts import sandbox_problem


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work-other").mkdir()
    (tmp_path / "work-other/secret").write_text("secret")
    return tmp_path / "work"


@pytest.mark.parametrize("path", ["../work-other/secret", "out/secret", "new/../../work-other", "~/x"])
def test_a_path_that_leads_outside_is_refused(workspace, path):
    (workspace / "out").symlink_to("../work-other")
    with pytest.raises(ToolError, match="outside the workspace"):
        files.resolve(workspace, path)


@pytest.mark.parametrize("path", ["a\0b", "\ud800", "x" * 300, "x/" * 5000, "loop", "pipe", ".", "missing"])
def test_what_is_no_regular_file_is_refused_at_once(workspace, path):
    (workspace / "loop").symlink_to("loop")
    os.mkfifo(workspace / "pipe")
    with pytest.raises(ToolError):
        files.open_inside(workspace, path)


def test_a_link_that_stays_inside_is_followed(workspace):
    (workspace / "real").write_text("one")
    (workspace / "link").symlink_to(workspace / "real")
    files.store(workspace, "link", b"two")
    assert (workspace / "link").is_symlink()
    assert files.load(workspace, "link", 3) == (workspace / "real").read_bytes() == b"two"


@pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")
@pytest.mark.parametrize(("path", "target"), [("x/secret", "../work-other"), ("x", "../work-other/secret")])
async def test_a_link_swapped_in_after_the_check_leads_nowhere(hosts, workspace, path, target):
    done, seen, opened = threading.Event(), set(), hosts.open(workspace)
    await opened.call(uploads.store, path, b"mine")
    (workspace / "x.link").symlink_to(target)

    def swap():
        while not done.is_set():
            for old, new in [("x", "x.spare"), ("x.link", "x"), ("x", "x.link"), ("x.spare", "x")]:
                with suppress(OSError):
                    os.rename(workspace / old, workspace / new)

    (swapper := threading.Thread(target=swap)).start()
    try:
        for _ in range(100):
            with suppress(ToolError):
                seen.add(await opened.call(files.fetch, path, 100))
                await opened.call(uploads.store, path, b"mine")
    finally:
        done.set()
        swapper.join()
    assert b"secret" not in seen and (workspace.parent / "work-other/secret").read_text() == "secret"


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("../../up.txt", "up.txt"),
        ("C:\\Users\\a b.PDF", "a_b.PDF"),
        ("季度 报告.docx", "季度_报告.docx"),
        ("-rf $(x);\n\0\u202e.sh", "rf_x.sh"),
        (".env", "file.env"),
        ("..", "file"),
        ("", "file"),
        ("长" * 500 + ".tar.gz", "长" * 40 + ".tar.gz"),
    ],
)
def test_a_received_file_gets_a_safe_name(workspace, tmp_path, name, kept):
    assert uploads.keep.function(Here(root=workspace, state=tmp_path), name, b"content", "shelf").name == kept
    assert (tmp_path / "shelf" / kept).read_text() == "content"


def test_a_received_file_replaces_nothing(workspace, tmp_path):
    (workspace / "uploads").mkdir()
    (workspace / "uploads/a.txt").write_text("first")
    (workspace / "uploads/a-2.txt").symlink_to(tmp_path / "planted")
    here = Here(root=tmp_path, state=workspace)
    assert uploads.keep.function(here, "a.txt", b"second", "uploads").name == "a-3.txt"
    assert (workspace / "uploads/a.txt").read_text() == "first"
    assert not (tmp_path / "planted").exists()
