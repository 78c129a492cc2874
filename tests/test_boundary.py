"""The parts of the boundary that an import rule can't state."""

import ast
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = {
    str(path.relative_to(ROOT)): path.read_text()
    for package in ("adapters", "core", "gateway")
    for path in (ROOT / package).rglob("*.py")
}


def users_of(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def test_the_host_imports_only_itself_and_the_standard_library():
    imported = set()
    for name in (name for name in SOURCES if name.startswith("core/host/")):
        for node in ast.walk(ast.parse(SOURCES[name])):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {getattr(node, "module", each.name) for each in node.names}
    foreign = {each for each in imported if each.partition(".")[0] not in sys.stdlib_module_names}
    assert foreign and all(f"{each}.".startswith("core.host.") for each in foreign)


def test_only_the_few_that_may_start_a_process_do():
    allowed = ("core/host/", "core/workspace/connection.py", "core/workers/", "core/git/", "gateway/cli/")
    starters = users_of(r"create_subprocess_|subprocess_exec|os\.(fork|system|popen|exec|posix_spawn|spawn)")
    assert starters and all(name.startswith(allowed) for name in starters), starters


def test_only_a_worker_unpickles_and_nothing_runs_an_operation_past_the_seam():
    assert users_of(r"pickle\.load") == {"core/workers/serve.py"}
    assert users_of(r"\.function\(") == {"core/host/runner.py", "core/host/operations.py"}
    assert all(name.startswith("core/host/") for name in users_of(r"\.run_outside\("))
