import asyncio
import os
import shutil
import sys

import pytest

from core.host.policy import Command, Network
from core.host.transcript import Transcript
from core.tools.tool import ToolError
from tests.hosts import sandbox_problem

# Two descendants, one of them a daemon in a session of its own, hold the FIFO `alive` open until they die.
TREE = "exec 3>alive; sleep 90 & (setsid sh -c 'echo >&3; sleep 90; touch late' &); sleep 90; touch late"


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "data/workspaces/one").mkdir(parents=True)
    return tmp_path / "data/workspaces/one"


@pytest.fixture
def confined(hosts):
    async def confined(shown=(), hidden=()):
        if problem := sandbox_problem():
            pytest.skip(problem)
        await hosts.restart(shown=shown, hidden=hidden)
        return "sandbox"

    return confined


@pytest.fixture(params=["sandbox", "bare"])
async def either(request, confined):
    return "bare" if request.param == "bare" else await confined()


@pytest.fixture
def start(hosts, workspace):
    def start(where, command, workdir=workspace, **network):
        return hosts.open(workspace).start("key", Command(command, str(workdir), where, Network(**network)))

    return start


@pytest.fixture
def run(start):
    async def run(*arguments, **network):
        process = await start(*arguments, **network)
        return await process.wait(), process.output.read()[0]

    return run


@pytest.fixture
def alive(workspace):
    if not shutil.which("setsid"):
        pytest.skip("setsid is not installed")
    os.mkfifo(workspace / "alive")

    async def started():
        fifo = await asyncio.to_thread(open, workspace / "alive", "rb", 0)
        assert await asyncio.to_thread(fifo.read, 1) == b"\n"
        return fifo

    return started


async def test_a_command_gives_its_code_and_merged_output(either, run, workspace):
    (workspace / "sub").mkdir()
    command = r"echo 你好; printf '\xff\n' >&2; cat; yes | head -1; echo made > file; exit 3"
    assert await run(either, command, workspace / "sub") == (3, "你好\n\ufffd\ny\n")
    assert (workspace / "sub/file").read_text() == "made\n"


async def test_the_environment_holds_no_secret(either, run, monkeypatch):
    monkeypatch.setenv("ANY_NAME", "hunter2")
    monkeypatch.setenv("HTTPS_PROXY", "http://user:hunter2@127.0.0.1:1")
    _, output = await run(either, "env; cat /proc/$PPID/environ", public=True)
    assert "PATH=" in output and "hunter2" not in output


async def test_a_background_child_does_not_hang_the_wait(either, run):
    assert await run(either, "sleep 900 & echo done") == (0, "done\n")


async def test_kill_ends_the_whole_tree(either, start, workspace, alive):
    process = await start(either, TREE)
    with await alive() as fifo:
        await process.kill()
        os.set_blocking(fifo.fileno(), False)
        assert fifo.read(1) == b""
    assert await process.wait() == 137
    assert not (workspace / "late").exists()


async def test_a_command_can_be_killed_as_it_starts(either, start):
    process = await start(either, "sleep 900")
    await process.kill()
    assert await process.wait() == 137


async def test_the_tree_of_a_command_with_no_lease_dies_with_the_gateway(either, hosts, workspace, alive):
    script = f"""
import asyncio, pathlib
from core.host.policy import Command
from tests.core.sandboxing import Hosts
async def main():
    opened = Hosts(pathlib.Path({str(hosts.state)!r})).open(pathlib.Path({str(workspace)!r}))
    await (await opened.start("key", Command({TREE!r}, where={either!r}))).wait()
asyncio.run(main())
"""
    gateway = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    with await alive() as fifo:
        gateway.kill()
        await gateway.wait()
        assert await asyncio.to_thread(fifo.read, 1) == b""
    assert not (workspace / "late").exists()


async def test_a_command_that_prints_without_end_is_stopped(either, start):
    command = "echo first; trap '' PIPE; yes; sleep 900"
    process = await start(either, command)
    await process.wait()
    text, _ = process.output.read()
    assert len(text) < 41_000
    assert text.startswith("first\ny\n") and "dropped" in text and text.endswith("over 64 MB.]\n")


async def test_what_cannot_start_is_refused_with_the_cause(either, run, workspace):
    for command, workdir, cause in [
        ("a\0", workspace, "NUL"),
        ("#" * 3_000_000, workspace, "to a file"),
        ("true", workspace / "missing", "not a folder"),
        ("true", workspace.parent, "outside"),
    ]:
        with pytest.raises(ToolError, match=cause):
            await run(either, command, workdir)


def test_output_is_read_from_any_position_without_being_used_up():
    output = Transcript()
    output.add("a" * 9_999)
    output.add("bc")
    assert output.read(9_998) == output.read(9_998) == ("abc", 10_001)
    output.add("d" * 5 + "e" * 30_000)
    assert output.read(10_001) == ("\n[… 5 characters dropped …]\n" + "e" * 30_000, 40_006)
    assert output.read(40_005) == ("e", 40_006)
    assert output.read(40_006) == ("", 40_006)


async def test_the_sandbox_sees_only_what_it_is_given(run, confined, tmp_path, monkeypatch):
    files = ["home/key", "home/tools/tool", "data/db", "data/workspaces/two/file", "data/skills/skill"]
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name + "\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    sandbox = await confined([tmp_path / "home/tools", tmp_path / "data/skills"], [tmp_path / "data"])
    _, output = await run(sandbox, f"cd {tmp_path}; cat {' '.join(files)} 2>/dev/null")
    assert output.split() == ["home/tools/tool", "data/skills/skill"]


async def test_hidden_files_stay_unseen_inside_readable_folders(run, confined, tmp_path, workspace):
    for file in [tmp_path / "open", tmp_path / "config.toml", tmp_path / "data/db", workspace / ".env"]:
        file.write_text(file.name + "\n")
    (tmp_path / "alias").symlink_to("data")
    hidden = [tmp_path / "config.toml", tmp_path / "alias", workspace / ".env", tmp_path / "missing"]
    sandbox = await confined([tmp_path], hidden)
    command = (
        f"touch made; cat .env; cd {tmp_path}; cat open config.toml data/db alias/db; touch new data/new"
    )
    _, output = await run(sandbox, f"exec 2>/dev/null; {command}; ls data")
    assert output.split() == ["open", "workspaces"]
    assert (workspace / "made").exists() and not (tmp_path / "new").exists()


async def test_the_sandbox_has_no_privilege_and_no_sight_of_the_gateway(run, confined):
    command = (
        f"grep CapEff /proc/self/status; test -w /usr || test -e /etc/shadow || test -e /proc/{os.getpid()}"
    )
    assert await run(await confined(), command) == (1, "CapEff:\t0000000000000000\n")


async def test_the_path_keeps_the_entries_that_can_be_seen(run, confined, tmp_path, monkeypatch):
    for name in ("real", "unseen"):
        (tmp_path / name).mkdir()
    (tmp_path / "real/greet").write_text("#!/bin/sh\necho $PATH")
    (tmp_path / "real/greet").chmod(0o755)
    (tmp_path / "linked").symlink_to("real")
    monkeypatch.setenv("PATH", f"{tmp_path}/unseen:{tmp_path}/linked:{os.environ['PATH']}")
    _, output = await run(await confined([tmp_path / "linked"]), "greet")
    entries = (each for each in output.split(":") if not each.startswith("/sandbox/git/"))
    assert next(entries) == f"{tmp_path}/linked"


@pytest.mark.parametrize("allowed", ["nothing", "public", "listed"])
async def test_the_machines_loopback_is_there_only_when_listed(run, confined, allowed):
    sandbox = await confined()
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        network = {"public": allowed == "public", "hosts": [f"127.0.0.1:{port}"] * (allowed == "listed")}
        code, _ = await run(sandbox, f"exec 3<>/dev/tcp/127.0.0.1/{port}", **network)
    assert (code == 0) == (allowed == "listed")


async def test_a_missing_or_failing_bubblewrap_is_named(hosts, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not installed" in await hosts.open(workspace).problem()
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    await hosts.restart()
    assert "no namespaces" in await hosts.open(workspace).problem()
