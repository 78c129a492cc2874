import os

import pytest

from core.tools import search
from core.tools.tool import ToolError
from tests.core.tooling import plant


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
