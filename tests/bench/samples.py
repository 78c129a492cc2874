"""Answers and workspaces like real ones."""

import itertools
import subprocess
import sysconfig
from pathlib import Path

from tests.bench.sizes import sized

SOURCE_FILES = sized(20_000, 200)
RARE_WORD = "needle_in_the_tree"
SMALL_LIMITS = {"SIDEGATE_SANDBOX_MEMORY_MB": "256", "SIDEGATE_SANDBOX_PROCESSES": "128"}
"""A command then meets its limits long before the machine meets its own."""
_FILE_BYTES = 4200
_PASSAGE = (
    "## A heading\n\nSome **bold** words, `code`, and a [link](https://example.org) in a sentence that is "
    "long enough to be usual.\n\n- one item\n- another\n\n```python\nprint('a block')\n```\n\n"
)


def markdown(characters):
    return _PASSAGE * round(characters / len(_PASSAGE))


def furnish(workspace):
    (workspace / "AGENTS.md").write_text(markdown(2000))
    add_skills(workspace, 20)


def add_skills(workspace, count, more_header=""):
    for number in range(count):
        (folder := workspace / "skills" / f"chore-{number}").mkdir(parents=True)
        header = f"name: {folder.name}\ndescription: Use it for chore {number}, step by step.\n{more_header}"
        (folder / "SKILL.md").write_text(f"---\n{header}---\n{markdown(1000)}")


def source_tree(workspace):
    """Makes a repository of 84 MB from pieces of Python's library. One file in 1,000 has `RARE_WORD`."""
    library = b"".join(path.read_bytes() for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    starts = itertools.cycle(range(0, len(library) - _FILE_BYTES, _FILE_BYTES))
    for number, start in zip(range(SOURCE_FILES), starts, strict=False):
        (folder := workspace / str(number // 20)).mkdir(parents=True, exist_ok=True)
        last_line = f"\n{RARE_WORD}\n" if number % 1000 == 0 else "\n"
        (folder / f"{number}.py").write_bytes(library[start : start + _FILE_BYTES] + last_line.encode())
    subprocess.run(["git", "init", "--quiet"], cwd=workspace, check=True)


def add_huge_picture(workspace):
    from PIL import Image

    Image.new("RGB", (7000, 7000)).save(workspace / "wide.png")


def add_dense_skills(workspace):
    add_skills(workspace, 200, f"metadata: [{'[a], ' * 1500}]\n")


def add_odd_files(workspace):
    with (workspace / "sparse").open("wb") as file:
        file.truncate(2**40)
    subprocess.run(["mkdir", "-p", "deep/" * 1100], cwd=workspace, check=True)
