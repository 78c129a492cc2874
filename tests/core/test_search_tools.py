import os
import random
import shutil
import subprocess
import threading

import pytest
import regex

from core.files.search import results, ripgrep
from core.files.search.patterns import SearchPattern
from core.tools import search
from core.tools.tool import ToolError
from core.workers.pool import Workers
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
    await call("grep", pattern="a")
    monkeypatch.setattr(search, "SECONDS", 1)
    plant(workspace, {"a": "aa", "b": "a" * 80 + "!"})
    assert (await call("grep", pattern="^(a|aa)+$")).startswith("a:1:aa\n[Stopped after 1 s.")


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


@pytest.mark.parametrize("pattern", ["((a{999}){999}){999}", "(?x)(?:a{1000})#a\n{3000}"])
async def test_a_pattern_that_takes_all_memory_fails_alone(workspace, pattern):
    small = Workers(memory=100 * 2**20)
    with pytest.raises(ToolError, match="100 MiB of memory"):
        await small.run("", results.grep, workspace, ".", pattern, None, 40)
    await small.close()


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


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
async def test_ignore_files_mean_what_they_do_to_git(call, workspace):
    chance = random.Random(1)
    folders = ["", "a/", "b/", "a/b/", "a/b/a/", "b/a.c/"]
    plant(
        workspace, {folder + name: "" for folder in folders for name in ("ab", "b.c", ".c", "#", "x y", "[")}
    )
    pieces = [*"ab*?//", "**", "**/", "/**", ".c", "[ab]", "[!a]", "[a-c]", "\\#", "x y", " ", "\\["]
    git = {"cwd": workspace, "env": {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}, "text": True}
    subprocess.check_output(["git", "init", "-q"], **git)
    for _ in range(400):
        rules = {
            f"{folder}.gitignore": "\n".join(
                chance.choice(["", "", "!"]) + "".join(chance.choices(pieces, k=chance.randint(1, 3)))
                for _ in range(3)
            )
            for folder in ("", "a/")
        }
        if any(regex.search(r"[^/*\n]\*\*+/", text) for text in rules.values()):
            continue  # Git's manual says that `a**/` means `a*/`, but git 2.39 takes it otherwise.
        plant(workspace, rules)
        kept = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], **git)
        listed = [line for line in (await call("glob", pattern="*")).split("\n") if "No matches" not in line]
        assert sorted(listed) == sorted(kept.splitlines()), rules


needs_ripgrep = pytest.mark.skipif(not shutil.which("rg"), reason="ripgrep is not installed")


@needs_ripgrep
def test_ripgrep_rules_out_what_cannot_match_and_nothing_that_it_did_not_see():
    def kept(pattern, *texts):
        blocks = iter([(str(number), 1, text) for number, text in enumerate(texts)])
        return [int(block[0]) for block in ripgrep.sifted(blocks, SearchPattern(pattern).for_ripgrep())]

    assert kept(r"(?i)^\s*(def|class) \w+[.(]$", b"x", b"DEF a(", b"def", b" a(", b"class b.") == [1, 4]
    assert kept("a", b"b", b"a\n" * 1000, *[b"a" + b"b" * 50_000] * 40) == list(range(1, 42))
    refused = [("a", 1, b"a"), ("b", 1, b"b")]
    assert list(ripgrep.sifted(iter(refused), "(")) == refused


@needs_ripgrep
async def test_results_are_the_same_with_ripgrep_without_it_and_line_by_line(workspace, workers, monkeypatch):
    chance = random.Random(1)
    letters = [
        *(each.encode() for each in "aabkKsi_1 \t.-\n\n\réÉ苹٣\u212aſİ\u00a0\x1c😀"),
        b"\r\n",
        b"\xff",
        b"\xe8\x8b",
    ]
    files = {
        f"{number:02}": b"".join(chance.choices(letters, k=chance.randint(0, 6))) for number in range(60)
    }
    files |= {"bom": "\ufeffa\r\n\r\nb".encode()}
    for name, data in files.items():
        (workspace / name).write_bytes(data)
    atoms = [
        *"abkSIé苹. \ufffd",
        *[
            r"\w",
            r"\W",
            r"\d",
            r"\s",
            r"\S",
            r"\.",
            r"\-",
            r"[a-k]",
            r"[^a]",
            r"[é\d]",
            r"(a|\s)",
            r"(?:k|)",
            r"\p{L}",
            r"[[:upper:]]",
        ],
    ]
    marks = ["^", "$", r"\b", r"\B", "|", "(?=a)", "(?<!b)", r"\Z"]
    repeats = ["", "", "", "", "*", "+", "?", "{2}", "{1,2}?", "*+", "{,2}"]
    await workers.run("", os.getpid)
    monkeypatch.setenv("PATH", "")
    bare = Workers()
    assert await workers.run("", shutil.which, "rg") and not await bare.run("", shutil.which, "rg")
    for _ in range(500):
        pattern = chance.choice(["", "", "(?i)"]) + "".join(
            chance.choice(marks) if chance.random() < 0.25 else chance.choice(atoms) + chance.choice(repeats)
            for _ in range(chance.randint(1, 3))
        )
        expected = [
            f"{name}:{number}:{line}"
            for name, data in files.items()
            if (text := data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
            for number, line in enumerate(text.removesuffix("\n").split("\n"), 1)
            if regex.search(pattern, line)
        ]
        for each in (workers, bare):
            found = await each.run("", results.grep, workspace, ".", pattern, None, 40)
            assert found == ("\n".join(expected) or "No matches."), pattern
    await bare.close()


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
