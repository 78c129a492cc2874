import os
import threading

import pytest

from core.tools import search
from core.tools.tool import ToolError
from tests.core.sandboxing import script
from tests.core.tooling import plant
from tests.hosts import sandbox_problem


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


async def test_a_search_without_end_is_stopped_and_gives_what_it_has(call, hosts, tmp_path, monkeypatch):
    await hosts.restart(ripgrep=str(script(tmp_path / "rg", r"printf './a\0001:1:aa\n'; exec sleep 600")))
    monkeypatch.setattr(search, "SECONDS", 1)
    assert (await call("grep", pattern="a")).startswith("a:1:aa\n[Stopped after 1 s.")


async def test_a_pattern_that_would_backtrack_without_end_is_answered(call, workspace):
    plant(workspace, {"a": "aa", "b": "a" * 80 + "!"})
    assert await call("grep", pattern="^(a|aa)+$") == "a:1:aa"


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("grep", {"pattern": "f("}, "not a valid"),
        ("grep", {"pattern": "a", "include": "/*"}, "outside the workspace"),
        ("grep", {"pattern": "a", "path": "missing"}, "does not exist"),
        ("glob", {"pattern": "*.{py"}, "not a valid"),
        ("glob", {"pattern": "../*"}, "outside"),
        ("glob", {"pattern": "*", "path": ".."}, "outside"),
    ],
)
async def test_a_bad_search_is_refused_with_the_cause(call, name, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await call(name, **arguments)


async def test_a_pattern_that_would_take_all_memory_is_refused(call):
    with pytest.raises(ToolError, match="size limit"):
        await call("grep", pattern="((a{999}){999}){999}")


async def test_the_first_of_very_many_results_are_the_projects_own_in_order(call, workspace):
    plant(workspace, dict.fromkeys(["node_modules/a", "z/b", "z/a"], "needle\n" * 6000) | {"few": "needle"})
    lines = (await call("grep", pattern="needle")).split("\n")
    assert lines[:-1] == ["few:1:needle", *(f"z/a:{number}:needle" for number in range(1, 250))]


async def test_odd_names_and_a_match_far_into_a_line_are_shown(call, workspace):
    plant(workspace, {"a\nb:1": "needle", "-c": "é" * 900_000 + "needle" + "y" * 900_000})
    long, rest = (await call("grep", pattern="needle")).split("\n", 1)
    assert long == f"-c:1:…{'é' * 100}needle{'y' * 194}…" and rest == "a\nb:1:1:needle"


async def test_a_machine_without_ripgrep_is_told_how_to_get_it(call, hosts, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    await hosts.restart(ripgrep="")
    with pytest.raises(ToolError, match="Install the package ripgrep"):
        await call("grep", pattern="a")


async def test_lines_are_counted_through_a_long_file(call, workspace):
    plant(workspace, {"a": "".join(f"row {number}\r\n" for number in range(1, 100_001))})
    assert await call("grep", pattern="^row (7|99999)$") == "a:7:row 7\na:99999:row 99999"


async def test_what_is_ignored_is_left_out_until_it_is_asked_for(call, workspace):
    plant(
        workspace,
        dict.fromkeys(["src/a.py", "src/b.log", "src/c.tmp", "src/keep.log", "dist/d.log"], "needle"),
    )
    plant(workspace, {".gitignore": "*.log\r\n/dist/\r\n*.tmp", "src/.ignore": "!keep.log"})
    assert await call("grep", pattern="needle") == "src/a.py:1:needle\nsrc/keep.log:1:needle"
    assert await call("glob", pattern="*.log", path="src") == "src/keep.log"
    assert "give it as path" in await call("glob", pattern="dist/*")
    assert await call("glob", pattern="*", path="dist") == "dist/d.log"
    assert await call("grep", pattern="needle", path="src/b.log") == "src/b.log:1:needle"


@pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")
async def test_a_search_stays_inside_while_links_are_swapped_in(call, workspace):
    plant(workspace, {"folder/a": "needle", "file": "needle"})
    plant(workspace.parent, {"out/a": "needle secret", "out/secret": "needle"})
    (workspace / "folder.link").symlink_to("../out")
    (workspace / "file.link").symlink_to("../out/a")
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in ("folder", "file"):
                for old, new in [("", ".spare"), (".link", ""), (".spare", ".link")]:
                    os.rename(workspace / (name + old), workspace / (name + new))

    (swapper := threading.Thread(target=swap)).start()
    try:
        seen = [await call("grep", pattern="needle") + await call("glob", pattern="*") for _ in range(100)]
    finally:
        done.set()
        swapper.join()
    assert ":1:needle" in str(seen) and "secret" not in str(seen)
