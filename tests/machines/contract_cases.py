"""What holds for a workspace, whichever way its machine is reached."""

import asyncio
import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

import pytest

from core.host.files import access, editing, search, uploads
from core.host.policy import Mount, Network, Program
from core.support.errors import ToolError
from core.workspace.arrival import package
from core.workspace.far.report import Report, report_on
from core.workspace.protocols import Unreachable
from tests.hosts import host_of, until
from tests.machines.ways import SECRET, WAYS, Gateway, isolated, printed, route_of

pytestmark = [isolated, pytest.mark.timeout(400)]
FAR = [way for way in WAYS if way != "local"]
JOB = "echo ran >> runs; echo before; until [ -e go ]; do sleep 0.1; done; echo after; exit 7"
SERVER = """python3 -c 'import http.server as h
s = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler); print(s.server_port); s.serve_forever()'"""


@pytest.fixture(autouse=True)
def host_start():
    """Hosts start as a gateway starts them, since these cases kill the process."""


@pytest.fixture(params=WAYS)
async def gateway(request, monkeypatch):
    monkeypatch.setenv("SIDEGATE_TELEGRAM_TOKEN", SECRET)
    monkeypatch.setenv("ANOTHER_VARIABLE", "of-the-gateway")
    monkeypatch.setenv("no_proxy", "of-the-gateway")
    route, folder = route_of(request.param)
    yield (gateway := Gateway(route, folder / os.urandom(4).hex()))
    await gateway.machine.close()


far_only = pytest.mark.parametrize("gateway", FAR, indirect=True)


async def started_job(gateway):
    job = await gateway.start(JOB, lease=300, key=gateway.path.name)
    await until(lambda: printed(job) == "before")
    return job


async def assert_ends_once(gateway, job):
    await gateway.open().call(editing.write, "go", "")
    assert (await job.wait(), printed(job)) == (7, "before\nafter")
    assert await gateway.run("cat runs") == "ran"
    job.release()


async def started_server(gateway, **how):
    await gateway.open().call(editing.write, "page", "served")
    server = await gateway.start(SERVER, **how)
    await until(lambda: printed(server))
    return server, int(printed(server))


async def test_the_machine_lacks_nothing(gateway):
    assert await report_on(gateway.machine, 350) == Report("ready")


async def test_operations(gateway):
    workspace, data = gateway.open(), bytes(range(256)) * 12_000 + b"\x10\x11\n~.\n"
    await workspace.call(editing.write, "a/名.txt", "one\n")
    await workspace.call(editing.edit, "a/名.txt", "one", "two", False)
    assert "a/名.txt" in await workspace.call(search.grep, ".", "tw.", None, 30)
    await workspace.call(uploads.store, "large", data)
    assert await workspace.call(access.fetch, "large", len(data)) == data
    with pytest.raises(ToolError, match="does not exist"):
        await workspace.call(access.fetch, "absent", 10)


async def test_commands_print_fail_and_are_killed(gateway):
    process = await gateway.start("pwd; yes | head -1; echo 错 >&2; exit 3")
    assert (await process.wait(), printed(process)) == (3, f"{gateway.path}\ny\n错")
    sleeper = await gateway.start("sleep 600")
    await sleeper.kill()
    assert await sleeper.wait() == 137


async def test_a_command_has_no_privileges_and_no_token(gateway):
    status = await gateway.run("grep -E '^(CapEff|NoNewPrivs)' /proc/self/status; ls /var/run/secrets")
    assert status.split()[:4] == ["CapEff:", "0" * 16, "NoNewPrivs:", "1"] and "No such file" in status


async def test_homes_and_mounts_are_kept_apart(gateway):
    mine = Mount(f"private/{gateway.path.name}", Path("/sandbox/mine"), writable=True)
    gateway.workspaces.mounts.append(lambda binding: [mine] if binding.owner else [])
    owner = {"owner": True}
    keeper = await gateway.start("echo x | tee ~/kept /tmp/kept /sandbox/mine/kept; OWN=1 sleep 600", owner)
    await until(lambda: printed(keeper))
    state = gateway.machine.facts.state if gateway.machine.facts else gateway.route.setup.state
    places = "~/kept /tmp/kept /sandbox/mine/kept"
    look = f"cat {places} {state}/{mine.source}/kept /proc/[0-9]*/root/sandbox/mine/kept 2>/dev/null"
    assert await gateway.run(f"{look}; grep -ls OWN=1 /proc/[0-9]*/environ") == ""
    assert await gateway.run(f"cat {places}", owner) == "x\nx\nx"


@far_only
async def test_no_variable_of_the_gateway_arrives(gateway):
    seen = await gateway.run("env", where="outside")
    assert "PATH=" in seen and SECRET not in seen and "of-the-gateway" not in seen


async def test_a_job_outlives_a_cut_connection(gateway):
    job = await started_job(gateway)
    os.killpg(host_of(gateway.machine), signal.SIGKILL)
    first = gateway.machine._connection
    await until(lambda: not first.alive)
    await assert_ends_once(gateway, job)


@far_only
async def test_a_silent_link_is_noticed_and_replaced(gateway):
    await gateway.restart(heartbeat=1)
    job = await started_job(gateway)
    os.killpg(host_of(gateway.machine), signal.SIGSTOP)
    with pytest.raises(Unreachable, match="silent"):
        await gateway.open().call(access.locate, ".")
    await assert_ends_once(gateway, job)


@far_only
async def test_a_host_that_hears_nothing_ends_with_its_unleased_commands(gateway):
    await gateway.restart(heartbeat=1)
    holder = await gateway.start("exec 9>held; flock 9; echo holding; sleep 600")
    await until(lambda: printed(holder))
    gateway.machine._connection._beating.cancel()
    other = Gateway(gateway.route, gateway.path)
    assert await other.run("flock --wait 60 held echo free") == "free"
    await other.machine.close()


async def test_a_job_outlives_an_upgrade(gateway, tmp_path):
    await started_job(gateway)
    shutil.copytree(Path(access.__file__).parents[1], tmp_path / "core/host")
    (tmp_path / "core/__init__.py").write_text("NEWER = True\n")
    await gateway.restart(code=partial(package, tmp_path))
    assert gateway.path.name in await gateway.machine.commands()
    if facts := gateway.machine.facts:
        versions = await gateway.run(f"ls {facts.state}/sandbox/code", where="outside")
        assert not facts.installed and {package().digest, package(tmp_path).digest} <= set(versions.split())
    await assert_ends_once(gateway, await gateway.machine.attach(gateway.path.name))


async def test_a_program_has_its_standard_streams(gateway):
    process = await gateway.start("cat", program=Program())
    reader, writer = await process.stdio(2**21)
    writer.write(line := b"x" * 2**20 + b"\n")
    assert await reader.readline() == line
    writer.write_eof()
    assert await process.wait() == 0
    writer.close()


async def test_ports_lead_both_ways(gateway):
    server, port = await started_server(gateway, loopback="shared")
    reader, writer = await server.connect(port)
    writer.write(b"GET /page HTTP/1.0\r\n\r\n")
    assert (await reader.read()).endswith(b"served")
    writer.close()

    def greet(_, writer):
        writer.write(b"from the gateway")
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as ours:
        inner = await server.expose(ours.sockets[0].getsockname()[1])
        assert await gateway.run(f"cat </dev/tcp/127.0.0.1/{inner}", loopback="shared") == "from the gateway"


async def test_the_network_is_reached_only_through_hosts(gateway):
    _, port = await started_server(gateway, where="outside")
    fetch = f"curl -s --noproxy '' http://127.0.0.1:{port}/page"
    assert await gateway.run(fetch, network=Network(hosts=[f"127.0.0.1:{port}"])) == "served"
    refused, heard = await gateway.start(fetch), []
    refused.on_refused(lambda host, *_: heard.append(host))
    await refused.wait()
    await until(lambda: heard)
    assert heard == [f"127.0.0.1:{port}"] and "served" not in printed(refused)
    assert await gateway.run(f"curl -s --noproxy '*' http://127.0.0.1:{port}/page; echo $?") == "7"
    assert await gateway.run("awk 'NR > 1' /proc/self/net/route") == ""


@pytest.mark.parametrize("delay", [0, 0.05])
async def test_a_call_is_one_round_trip(gateway, tmp_path, delay):
    tap = [sys.executable, str(Path(__file__).with_name("tap.py")), str(log := tmp_path / "log"), str(delay)]
    await gateway.restart([*tap, *gateway.route.command], heartbeat=600)
    await gateway.open().call(editing.write, "file", "one")
    before = len(log.read_text())
    for _ in range(3):
        assert await gateway.open().call(access.fetch, "file", 10) == b"one"
    turns = log.read_text()[before:]
    assert (turns.count("><"), turns[0], turns[-1]) == (3, ">", "<")


@pytest.mark.parametrize("sent", ["oversized frame", "endless message"])
async def test_what_a_host_sends_is_bounded(gateway, tmp_path, sent):
    """The tap takes the host's place once the file exists."""
    tap = [sys.executable, str(Path(__file__).with_name("tap.py")), str(tmp_path / "log"), "0"]
    await gateway.restart([*tap, *gateway.route.command], heartbeat=600)
    await gateway.open().call(access.locate, ".")
    (tmp_path / "log.fault").write_text(sent)
    with pytest.raises(Unreachable, match="too large"):
        await gateway.open().call(access.locate, ".")
    (tmp_path / "log.fault").unlink()
    assert await gateway.open().call(access.locate, ".") == gateway.path
