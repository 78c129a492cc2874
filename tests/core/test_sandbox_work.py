"""Homes, ports, options and limits, in real bubblewrap."""

import os
import shutil
import subprocess
import tempfile

import pytest

from core.host.policy import Limits
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, printed, repository, script, write


async def test_a_path_entry_in_a_workspace_opens_nothing(desk, monkeypatch):
    script(desk.home / "private/bin/tool", "echo private")
    (desk.workspace / "bin").symlink_to(desk.home / "private/bin")
    monkeypatch.setenv("PATH", f"{desk.workspace}/bin:{os.environ['PATH']}")
    await desk.open({desk.workspace: WorkspaceOptions()})
    assert (await desk.run(f"cat {desk.home}/private/bin/tool"))[0]


async def test_a_link_that_a_command_could_point_anywhere_opens_nothing(desk):
    private = write(desk.home / "private/diary", "hunter2\n")
    (dotfiles := desk.home / "dotfiles").mkdir()
    (desk.home / ".config/git").mkdir(parents=True)
    for name, target in {
        ".config/git/ignore": private,
        "read": private.parent,
        "write": private.parent,
    }.items():
        (dotfiles / name[-5:]).symlink_to(target)
        (desk.home / name).symlink_to(dotfiles / name[-5:])
    options = WorkspaceOptions(read=[desk.home / "read"], write=[desk.home / "write"])
    await desk.open({desk.workspace: options, dotfiles: WorkspaceOptions()})
    assert await desk.output(f"cat /etc/gitignore {private} 2>/dev/null; true") == ""


@pytest.mark.parametrize("ignore", [".config/git/ignore", "named"])
async def test_an_owner_gets_gits_identity_and_ignore_file_but_no_other_setting(desk, ignore):
    repository(desk.workspace)
    write(desk.home / ignore, ".env\n")
    if ignore == "named":
        git(desk.home, "config", "--global", "core.excludesFile", "~/named")
    write(desk.home / "work.gitconfig", "[user]\nemail = work@example.org\n[http]\nextraHeader = hunter2\n")
    git(desk.home, "config", "--global", "includeIf.gitdir:~/code/.path", "work.gitconfig")
    work = "touch .env new; git add -A; git commit -qm x; git show --format='%an %ae' --name-only"
    assert (await desk.output(work)).split() == ["Dev", "work@example.org", "new"]
    assert "hunter2" not in await desk.output("git config --list")
    assert (await desk.run("git config user.name", owner=False))[0]


async def test_the_home_and_tmp_last_and_are_apart_for_users_and_workspaces(desk):
    await desk.output(
        "echo a > ~/note; echo b > /tmp/note; mkdir ~/cache; touch ~/cache/x; chmod 500 ~/cache"
    )
    await desk.open()
    assert await desk.output("cat ~/note /tmp/note") == "a\nb"
    assert await desk.output('[ "$(getent passwd $(id -u) | cut -d: -f6)" = ~ ]') == ""
    (other := desk.folder / "other").mkdir()
    look = "cat ~/note /tmp/note 2>/dev/null; true"
    assert await desk.output(look, owner=False) == await desk.output(look, other) == ""
    await desk.hosts.workspaces.erase(desk.workspace)
    assert await desk.output(f"{look}; test ! -e ~/cache") == ""


async def test_a_home_that_has_gone_unused_is_removed(desk):
    await desk.output("touch ~/note")
    await desk.hosts.workspaces.tidy()
    (note,) = desk.folder.rglob("note")
    os.utime(note.parents[2], (0, 0))
    await desk.hosts.workspaces.tidy()
    assert not note.parents[2].exists()
    assert await desk.output("test ! -e ~/note") == ""


async def test_a_job_is_reached_by_its_own_conversation_alone_also_after_a_restart(desk):
    if not shutil.which("perl"):
        pytest.skip("perl is not installed")
    listen = (
        'my $s = IO::Socket::INET->new(Listen => 9, LocalAddr => "127.0.0.1:8000") or die; warn "up"; sleep'
    )
    jobs = [
        await desk.start(f"perl -MIO::Socket -e '{listen}'", main=n, key=str(n), lease=600) for n in (1, 2)
    ]
    for job in jobs:
        await printed(job, "up")
    await jobs[1].kill()
    connect = "exec 3<>/dev/tcp/127.0.0.1/8000"
    (other := desk.folder / "other").mkdir()
    assert (await desk.run(connect, main=1))[0] == 0
    assert (await desk.run(connect, main=2))[0] and (await desk.run(connect, other, main=1))[0]
    await desk.open()
    assert (await desk.run(connect, main=1))[0] == 0 and (await desk.run(connect, main=2))[0]


async def test_a_workspaces_options_apply_to_it_alone(desk):
    data, cache = write(desk.home / "datasets/rows", "rows\n").parent, desk.home / ".cache/shared"
    cache.mkdir(parents=True)
    env = {"PATH": "$HOME/bin:$PATH", "PRICE": "$5 'a'"}
    await desk.open({desk.workspace: WorkspaceOptions(read=[data], write=[cache], env=env)})
    first = "echo $PATH | tr : '\\n' | grep -vm1 ^/sandbox/git/"
    work = f'cat {data}/rows; touch ~/.cache/shared/new; echo "$PRICE"; {first}'
    assert await desk.output(work, owner=False) == "rows\n$5 'a'\n/sandbox/home/bin"
    assert (cache / "new").exists() and (await desk.run(f"touch {data}/new"))[0]
    (other := desk.folder / "other").mkdir()
    assert await desk.output(f"ls {data} {cache} 2>/dev/null; echo $PRICE", other) == ""


async def test_a_file_of_etc_can_be_added(desk):
    if not os.path.exists("/etc/shells"):
        pytest.skip("there is no /etc/shells")
    assert (await desk.run("cat /etc/shells"))[0]
    await desk.open(shown=[type(desk.home)("/etc/shells")])
    assert await desk.output("test -s /etc/shells && test -s /etc/group && git config user.name") == "Dev"


async def test_a_command_is_stopped_past_the_memory_of_all_its_processes(desk):
    await desk.open(limits=Limits(memory_mb=40))
    hold = "(x=$(head -c 12000000 /dev/zero | tr '\\0' a); sleep {}; true) &"
    assert await desk.output(hold.format(0.6) + "wait") == ""
    code, text = await desk.run(hold.format(90) * 5 + "wait")
    assert code == 137 and "over 40 MB of memory" in text


@pytest.mark.parametrize(
    "command",
    ["node -e 'new WebAssembly.Memory({initial: 1}); setTimeout(() => {}, 600)'", "java -Xmx16g -version"],
)
async def test_address_space_that_is_only_reserved_does_not_count(desk, command):
    if not shutil.which(command.split()[0]):
        pytest.skip("it is not installed")
    await desk.open(limits=Limits(memory_mb=500))
    await desk.output(command)


async def test_a_command_is_stopped_past_its_processes(desk):
    await desk.open(limits=Limits(processes=10))
    code, text = await desk.run("for i in {1..12}; do sleep 90 & done; wait")
    assert code == 137 and "over 10 processes" in text


@pytest.mark.parametrize("place", ["/tmp", "/dev/shm", "~"])
async def test_a_command_is_stopped_past_its_temporary_space_which_is_then_freed(desk, place):
    await desk.open(limits=Limits(temp_mb=1))
    code, text = await desk.run(f"touch ~/small; head -c 2000000 /dev/urandom > {place}/big; sleep 90")
    assert code == 137 and "over 1 MB" in text
    assert await desk.output(f"test ! -e {place}/big") == ""
    assert any(desk.folder.rglob("small")) == (place != "~")
    assert (await desk.run("touch /dev/big"))[0]


async def test_a_command_outside_has_the_operators_agent_and_none_of_sidegates_secrets(desk, monkeypatch):
    if not shutil.which("ssh-agent"):
        pytest.skip("ssh-agent is not installed")
    await desk.open(secrets=["hunter2hunter2", "1"])
    subprocess.run(
        ["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "made-up", "-f", desk.home / "key"], check=True
    )
    with tempfile.TemporaryDirectory() as short:
        agent = subprocess.Popen(["ssh-agent", "-D", "-a", f"{short}/agent"], stdout=subprocess.PIPE)
        try:
            agent.stdout.readline()
            variables = {"SSH_AUTH_SOCK": f"{short}/agent", "MINE": "1", "OTHER": "a hunter2hunter2"}
            for name, value in (variables | {"sidegate_model_key": "hunter2"}).items():
                monkeypatch.setenv(name, value)
            process = await desk.start("ssh-add -q ~/key; ssh-add -l; env", where="outside")
            assert await process.wait() == 0
            text = process.output.read()[0]
            assert "made-up" in text and "MINE=1" in text and "hunter2" not in text
            assert (await desk.run(f"SSH_AUTH_SOCK={short}/agent ssh-add -l"))[0]
        finally:
            agent.terminate()
            agent.communicate()
