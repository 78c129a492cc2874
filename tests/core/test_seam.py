"""The protocol, and commands that outlive their host. All of it runs over real hosts."""

import asyncio
import os
import shutil
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from core.host import frames
from core.host import messages as m
from core.host.codec import Malformed, checked, pack, unpack
from core.host.files import access, editing, search, uploads
from core.host.policy import Command, Mount, Program
from core.host.transcript import Transcript
from core.support.errors import ToolError
from core.workspace.machine import AT_ONCE_FOR_ONE
from core.workspace.protocols import CommandLost, Unreachable
from core.workspace.transfer import download
from tests.core.sandboxing import printed, script
from tests.hosts import children_of, host_of, is_gone, records, sandbox_problem, until

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def host_start():
    """These hosts are started as a gateway starts them."""


@dataclass
class Sample:
    name: str
    parts: dict[str, bytes | None]
    kind: Literal["a", "b"] = "a"
    place: Path = Path()


@pytest.fixture(params=["sandbox", "bare"])
def job(request, hosts):
    if request.param == "sandbox" and sandbox_problem():
        pytest.skip(sandbox_problem())
    return lambda text, lease=600, **how: Command(text, where=request.param, lease=lease, **how)


def test_values_come_back_as_they_went():
    value = [Sample("odd \udcff", {"x": b"\0\xff", "y": None, "z": b""}, "b", Path("/a")), Sample("", {})]
    assert checked(list[Sample], unpack(pack(value))) == value


@pytest.mark.parametrize(
    "value",
    [
        None,
        {"name": "a"},
        {"name": 1, "parts": {}},
        {"name": "", "parts": {"x": "text"}},
        {"name": "", "parts": {}, "kind": "c"},
    ],
)
def test_a_value_of_another_type_is_refused(value):
    with pytest.raises(Malformed):
        checked(Sample, unpack(pack(value)))


@pytest.mark.parametrize(
    "text", [b"", b"[" * 100_000, b'{"\\u0000":9}', b'{"\\u0000":-1}', b'{"\\u0000":"a"}']
)
def test_what_is_not_json_and_bytes_is_refused(text):
    with pytest.raises(Malformed):
        unpack(len(text).to_bytes(4) + text)


def test_a_copy_of_a_transcript_reads_the_same_however_late_it_joins():
    original, copy = Transcript(), Transcript()
    for text in ("a" * 9000, "b" * 2000, "c" * 70_000, "d"):
        original.add(text)
        late = Transcript()
        for each, position in ((copy, copy.length), (copy, 0), (late, 0)):
            for piece in original.since(position):
                each.put(*piece)
            assert each.read() == original.read()


@pytest.mark.parametrize(
    ("reply", "error", "cause"),
    [
        (m.Returned(5).encode(), ToolError, "makes no sense"),
        (m.Started().encode(), ToolError, "makes no sense"),
        (b"\x80\x04K\x01.", Unreachable, "broke the protocol"),
        (m.Returned("x" * 2**21).encode(), Unreachable, "too large"),
    ],
    ids=["type", "kind", "pickle", "size"],
)
async def test_a_hosts_reply_is_checked_and_bounded(hosts, workspace, tmp_path, reply, error, cause):
    for number, message in enumerate((m.Ready(None).encode(), reply), 1):
        (tmp_path / str(number)).write_bytes(
            b"".join([*frames.frames_of(number, message), frames.closing_frame(number)])
        )
    program = f"""
import os
for name in "12":
    os.read(0, 2**20)
    with open({str(tmp_path)!r} + "/" + name, "rb") as file, open(1, "wb", closefd=False) as out:
        out.write(file.read())
os.read(0, 1)"""
    await hosts.restart(route={"command": [sys.executable, "-c", program]})
    with pytest.raises(error, match=cause):
        await hosts.open(workspace).call(editing.write, "a", "b")


async def test_a_host_that_cannot_start_is_named(hosts, workspace):
    await hosts.restart(route={"command": ["sh", "-c", "echo no route to it >&2"]})
    with pytest.raises(Unreachable, match="no route to it"):
        await hosts.open(workspace).call(editing.write, "a", "b")


async def test_a_large_file_goes_there_and_back(hosts, workspace):
    data, opened = os.urandom(uploads.PART_BYTES * 2 + 5), hosts.open(workspace)
    await opened.call(uploads.store, "uploads/big", data)
    assert b"".join([each async for each in (await download(opened, "uploads/big", len(data)))[1]]) == data
    with pytest.raises(ToolError, match="over the limit"):
        await download(opened, "uploads/big", len(data) - 1)


async def test_a_slow_operation_holds_up_nobody_else_and_ends_when_cancelled(hosts, workspace, tmp_path):
    ripgrep = script(tmp_path / "rg", "echo >> began; exec sleep 600")
    await hosts.restart(ripgrep=str(ripgrep))
    ann, bob = (hosts.open(workspace, account=name) for name in ("ann", "bob"))
    slow = [asyncio.create_task(ann.call(search.glob, ".", "*", 50)) for _ in range(AT_ONCE_FOR_ONE * 3)]
    began = workspace / "began"
    await until(lambda: began.exists() and len(began.read_text()) == AT_ONCE_FOR_ONE)
    assert await bob.call(editing.write, "a", "b") == "Wrote 1 bytes to a."
    assert not any(each.done() for each in slow)
    tree = [host_of(hosts.workspaces.machine)]
    for each in tree:
        tree += children_of(each)
    sleepers = [each for each in tree if Path(f"/proc/{each}/comm").read_text() == "sleep\n"]
    assert len(sleepers) == AT_ONCE_FOR_ONE
    for each in slow:
        each.cancel()
    await asyncio.wait(slow)
    await until(lambda: all(map(is_gone, sleepers)))


async def test_a_workspace_that_was_made_anew_is_the_one_that_is_used(hosts, workspace):
    await hosts.open(workspace).call(editing.write, "a", "old")
    workspace.rename(workspace.with_name("old"))
    await hosts.open(workspace).call(editing.write, "a", "new")
    assert (workspace / "a").read_text() == "new"


async def test_commands_see_no_operation_and_mounts_are_as_the_policy_says(desk):
    mounts = [Mount("kept/in", desk.workspace / "in"), Mount("kept/out", Path("/sandbox/out"), writable=True)]
    desk.hosts.workspaces.mounts.append(lambda _: mounts)
    (desk.folder / "data/kept/in").mkdir(parents=True)
    (desk.folder / "data/kept/in/a").write_text("given")
    assert await desk.hosts.open(desk.workspace).call(access.fetch, "in/a", 10) == b"given"
    with pytest.raises(ToolError, match="Read-only"):
        await desk.hosts.open(desk.workspace).call(editing.write, "in/a", "x")
    assert await desk.output(
        "cat in/a > /sandbox/out/b; ls -I registries -I browser /sandbox; grep -h python /proc/*/comm; true"
    ) == ("bin\ngit\nhome\nout")
    assert (desk.folder / "data/kept/out/b").read_text() == "given" and (await desk.run("touch in/b"))[0]


@pytest.mark.parametrize("ends", ["meanwhile", "afterwards"])
async def test_a_command_outlives_its_gateway_with_its_output_whole(hosts, workspace, job, ends):
    command = job(f"echo ran >> log; echo one; {WAIT_FOR_GO}; echo two; exit 3")
    await printed(await hosts.open(workspace).start("key", command), "one")
    await hosts.restart()
    if ends == "meanwhile":
        (workspace / "go").touch()
        await until(lambda: any(hosts.state.rglob("outcome")))
    attached, again = (
        await hosts.open(workspace).attach("key"),
        await hosts.open(workspace).start("key", command),
    )
    (workspace / "go").touch()
    for each in (attached, again):
        assert (await each.wait(), each.output.read()[0]) == (3, "one\ntwo\n")
    assert (workspace / "log").read_text() == "ran\n"
    attached.release()
    await until(lambda: not records(hosts.state))
    assert await hosts.open(workspace).attach("key") is None


async def test_a_command_is_followed_again_when_its_host_is_killed(hosts, workspace, job):
    process = await hosts.open(workspace).start("key", job(f"echo one; {WAIT_FOR_GO}; echo two"))
    await printed(process, "one")
    os.kill(host_of(hosts.workspaces.machine), signal.SIGKILL)
    (workspace / "go").touch()
    assert (await process.wait(), process.output.read()[0]) == (0, "one\ntwo\n")


async def test_a_kill_reaches_a_command_whose_host_has_just_died(hosts, workspace, job):
    process = await hosts.open(workspace).start("key", job("sleep 600"))
    os.kill(host_of(hosts.workspaces.machine), signal.SIGKILL)
    await process.kill()
    assert await process.wait() == 137


async def test_a_command_ends_when_its_lease_runs_out(hosts, workspace, job):
    await hosts.open(workspace).start("key", job("sleep 600", lease=0.01))
    await hosts.restart()
    await until(lambda: any(hosts.state.rglob("outcome")))
    process = await hosts.open(workspace).attach("key")
    assert await process.wait() == 137 and "away for too long" in process.output.read()[0]


async def test_a_command_whose_keeper_is_gone_is_lost_and_not_run_again(hosts, workspace):
    command = Command("echo ran >> log; kill -9 $PPID", where="bare", lease=600)
    for _ in range(2):
        with pytest.raises(CommandLost):
            await (await hosts.open(workspace).start("key", command)).wait()
    assert (workspace / "log").read_text() == "ran\n"


async def test_a_command_for_the_sandbox_never_runs_bare(hosts, workspace):
    await hosts.restart(sandbox=False)
    with pytest.raises(ToolError, match="no sandbox"):
        await hosts.open(workspace).start("key", Command("touch ran"))
    assert not (workspace / "ran").exists()


async def test_a_programs_streams_carry_much_both_ways(hosts, workspace, job):
    process = await hosts.open(workspace).start("key", job("cat", lease=0, program=Program()))
    reader, writer = await process.stdio(2**16)
    writer.write(data := os.urandom(3_000_000))
    writer.write_eof()
    assert await reader.read() == data and await process.wait() == 0
    writer.close()


async def test_ports_lead_into_and_out_of_the_sandbox_through_frames(desk):
    async def greet(reader, writer):
        writer.write(b"hello " + await reader.readline())
        writer.close()

    listen = 'my $s = IO::Socket::INET->new(Listen => 9, LocalAddr => "127.0.0.1:8000"); warn "up";'
    relay = 'my $c = $s->accept; my $o = IO::Socket::INET->new("127.0.0.1:" . (0 + <$c>));'
    relay += 'print $o "you\\n"; print {$c} scalar <$o>'
    process = await desk.start(f"perl -MIO::Socket -e '{listen} {relay}'")
    await printed(process, "up")
    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        inner = await process.expose(server.sockets[0].getsockname()[1])
        reader, writer = await process.connect(8000)
        writer.write(b"%d\n" % inner)
        assert await reader.read() == b"hello you\n"
        writer.close()


async def test_changes_are_announced_by_a_machine_that_shares_no_files(hosts, workspace):
    await hosts.restart(route={"shares_files": False})
    opened, file = hosts.open(workspace), str(workspace / "AGENTS.md")
    assert opened.last_seen(file) == "unknown"
    await opened.watch([file])
    await until(lambda: opened.last_seen(file) is None)
    Path(file).write_text("four")
    await until(lambda: (opened.last_seen(file) or (0,) * 4)[2] == 4)
    os.kill(host_of(hosts.workspaces.machine), signal.SIGKILL)
    await until(lambda: opened.last_seen(file) == "unknown")


@pytest.mark.skipif(bool(sandbox_problem()), reason="needs a sandbox")
async def test_an_operation_runs_although_a_path_goes_while_its_sandbox_starts(
    hosts, workspace, tmp_path, monkeypatch
):
    (marker := workspace / ".git").mkdir()
    removing = f'case "$*" in */sandbox/code*) rmdir {marker};; esac'
    slow = script(tmp_path / "bin/bwrap", f'{removing}\nexec {shutil.which("bwrap")} "$@"')
    monkeypatch.setenv("PATH", str(slow.parent), prepend=os.pathsep)
    assert await hosts.open(workspace).call(editing.write, "a", "b") == "Wrote 1 bytes to a."
    assert not marker.exists()
