"""A worker that a stranger's file has taken over finds nothing of the operator's."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from core.host.sandbox.confinement import CODE
from core.host.sandbox.interpreter import PYTHON
from tests.hosts import sandbox_problem

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")


async def test_it_reads_the_spool_and_has_neither_the_operators_files_nor_the_network(rig):
    await rig.start()
    base = rig.gateway.assembly.base
    paths = [
        base.spool,
        rig.data / "sidegate.db",
        CODE / "pyproject.toml",
        Path(f"/proc/{os.getpid()}/environ"),
    ]
    for confined, seen in ((True, [True, False, False, False]), (False, [True] * 4)):
        assert [await base.workers.run("", os.path.exists, each, confined=confined) for each in paths] == seen
    assert not await base.workers.run("", os.access, base.spool, os.W_OK)
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(RuntimeError, match="refused"):
        await base.workers.run("", socket.create_connection, server.getsockname())


IN_BOTH_SANDBOXES = """
import subprocess, sys
from pathlib import Path
from core.host.policy import Policy
from core.host.sandbox import bubblewrap, confinement, interpreter, planner

folder = Path(sys.argv[1])
plan = planner.Planner(folder).for_operations(Policy(workspace=folder), interpreter.files(), {}, None)
runner = [*bubblewrap.Bubblewrap(enabled=True).launcher(), *plan.options]
for words in (confinement.launcher(folder, []), runner):
    look = f"import os, zlib; print(os.path.exists({sys.argv[2]!r}))"
    subprocess.run([*words, interpreter.PYTHON, "-I", "-S", "-c", look], check=True)
"""


def test_a_python_whose_loader_lies_elsewhere_starts_without_what_lies_beside_that(tmp_path):
    """Homebrew's names a link in its prefix, which leads to another package's folder."""
    program = PYTHON.read_bytes()
    if not (loader := re.search(rb"/lib[\w/]*/ld-linux[\w.-]+", program[:4096])):
        pytest.skip("this Python has another loader")
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # The new name must fit in the old one's place.
        (cellar := Path(short, "Cellar")).mkdir()
        Path(short, "ld.so").symlink_to(shutil.copy(os.fsdecode(loader[0]), cellar / "ld.so"))
        (notes := cellar / "notes").touch()
        (python := tmp_path / "python/bin/python").parent.mkdir(parents=True)
        python.write_bytes(
            program.replace(loader[0], f"{short}/ld.so".encode().ljust(len(loader[0]), b"\0"), 1)
        )
        python.chmod(0o755)
        (tmp_path / "python/lib").symlink_to(Path(sys.base_prefix, "lib"))
        (spool := tmp_path / "spool").mkdir()
        done = subprocess.run([python, "-c", IN_BOTH_SANDBOXES, spool, notes], cwd=CODE, capture_output=True)
    assert done.stdout.split() == [b"False", b"False"], done.stderr
