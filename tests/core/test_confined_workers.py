"""A worker that a stranger's file has taken over finds nothing of the operator's."""

import os
import socket
from pathlib import Path

import pytest

from core.host.sandbox.confinement import CODE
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
