"""What the gateway makes of a far host that answers wrongly. A small program stands for that host."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from core.host import loader
from core.host import messages as m
from core.host.errors import GitError, ToolError
from core.host.files import access, skills
from core.host.files.uploads import FilePart
from core.workspace.machine import Machine
from core.workspace.protocols import WorkspaceId
from core.workspace.routes import Far, Route
from core.workspace.transfer import download
from core.workspace.workspaces import SandboxOptions, Workspaces
from tests.hosts import until

FACTS = {"system": "linux", "python": [3, 11, 0], "missing": [], "state": "/state", "identity": "0" * 32}
HOST = """
import struct, sys
read, (greeting, ready, answer) = sys.stdin.buffer.read, sys.argv[1:]
read(int(sys.stdin.buffer.readline()))
print(greeting, flush=True)
while head := read(9):
    channel, kind, size = struct.unpack(">IBI", head)
    if read(size):
        with open(ready if channel == 1 else answer, "rb") as file:
            while piece := file.read(2**17):
                sys.stdout.buffer.write(struct.pack(">IBI", channel, not file.peek(), len(piece)) + piece)
    sys.stdout.buffer.write(struct.pack(">IBI", channel, 2, 0))
    sys.stdout.flush()
"""


@pytest.fixture
async def answering(tmp_path):
    made = []

    def answering(message, **far):
        (ready := tmp_path / "ready").write_bytes(m.Ready(None).encode())
        (answer := tmp_path / "answer").write_bytes(message.encode())
        greeting = loader.MARK + json.dumps(FACTS | {"installed": True})
        command = [sys.executable, "-I", "-S", "-c", HOST, greeting, str(ready), str(answer)]
        route = Route(command, {}, m.Setup(Path("/state"), "test", sandbox=True), far=Far(**far))
        made.append(machine := Machine(lambda: route))
        return machine, Workspaces(machine, SandboxOptions(), dict).open_with(WorkspaceId(Path("/work")), ())

    yield answering
    for machine in made:
        await machine.close()


@pytest.mark.parametrize(
    ("named", "kind"),
    [("GitError", GitError), *((each, ToolError) for each in ("Unusable", "Unreachable", "MachineLost", ""))],
)
async def test_it_names_only_a_hosts_errors_and_steers_no_terminal(answering, named, kind):
    _, workspace = answering(m.Failed("no\x1b[2J\ud800", named))
    with pytest.raises(ToolError) as raised:
        await workspace.call(access.locate, ".")
    assert type(raised.value) is kind and str(raised.value).isprintable()


@pytest.mark.parametrize(
    "excess",
    [{"instructions": "x" * 300_000}, {"found": ["x"] * 2000}, {"instructions_file": "other"}],
    ids=range(3),
)
async def test_it_cannot_swell_the_prompt(answering, excess):
    _, workspace = answering(m.Returned(asdict(skills.Survey()) | excess))
    with pytest.raises(ToolError, match="makes no sense"):
        await workspace.call(skills.survey)


async def test_it_cannot_send_a_file_byte_by_byte(answering):
    _, workspace = answering(m.Returned(FilePart("a", 10**6, 1, b"x")))
    with pytest.raises(ToolError, match="changed"):
        await anext((await download(workspace, "a", 10**7))[1])


async def test_a_stale_connection_ends_when_idle_and_the_next_request_opens_another(answering):
    verdicts = [False, True]

    async def is_stale():
        return bool(verdicts and verdicts.pop(0))

    machine, workspace = answering(m.Returned("/work"), heartbeat=0.2, is_stale=is_stale)
    await workspace.call(access.locate, ".")
    await until(lambda: not machine.connected)
    assert not verdicts and await workspace.call(access.locate, ".") == Path("/work")
