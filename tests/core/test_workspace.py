import os

import pytest

from core.files import workspace as files
from core.tools.tool import ToolError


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
        files.open_inside(workspace, path, "rb")


def test_a_link_that_stays_inside_is_followed(workspace):
    (workspace / "real").write_text("one")
    (workspace / "link").symlink_to(workspace / "real")
    files.store(workspace, "link", b"two")
    assert (workspace / "link").is_symlink()
    assert files.load(workspace, "link", 3) == (workspace / "real").read_bytes() == b"two"


@pytest.mark.parametrize("mode", ["rb", "wb"])
@pytest.mark.parametrize(("path", "target"), [("x/secret", "../work-other"), ("x", "../work-other/secret")])
def test_a_link_swapped_in_after_the_check_is_not_followed(workspace, monkeypatch, path, target, mode):
    check = files.resolve

    def check_then_swap(*arguments):
        real = check(*arguments)
        (workspace / "x").symlink_to(target)
        return real

    monkeypatch.setattr(files, "resolve", check_then_swap)
    with pytest.raises(ToolError):
        files.open_inside(workspace, path, mode)
    assert (workspace.parent / "work-other/secret").read_text() == "secret"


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
    (source := tmp_path / "download").write_text("content")
    assert files.keep(workspace, source, name) == f"uploads/{kept}"
    assert (workspace / "uploads" / kept).read_text() == "content"


def test_a_received_file_replaces_nothing(workspace, tmp_path):
    (workspace / "uploads").mkdir()
    (workspace / "uploads/a.txt").write_text("first")
    (workspace / "uploads/a-2.txt").symlink_to(tmp_path / "planted")
    (source := tmp_path / "download").write_text("second")
    assert files.keep(workspace, source, "a.txt") == "uploads/a-3.txt"
    assert (workspace / "uploads/a.txt").read_text() == "first"
    assert not (tmp_path / "planted").exists()
