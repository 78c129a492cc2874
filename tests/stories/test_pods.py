"""Kubernetes, behind a stand-in for `kubectl`."""

import asyncio
import os
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from core.engine import outages
from core.workspace.far.mirror import Mirror
from tests.agents import outside
from tests.agents.test_keys import EVERYTHING, PRELUDE, leaked, provider, start
from tests.fakes.forges import FakeGitHub
from tests.fakes.forges import site as forges
from tests.fakes.model import call
from tests.gateway.features.looking import press, screen
from tests.gateway.test_network import ALLOW, site
from tests.hosts import host_of
from tests.machines import kubectl
from tests.machines.chats import make_shop
from tests.machines.pod_chats import *  # noqa: F403
from tests.machines.pod_chats import WAIT, Cluster
from tests.rig import OWNER
from tests.stories.test_long_job import git

__all__ = ["provider", "site"]


def in_pods(cluster, name):
    """Finds a file of the workspace's. A glob would fail on a folder that goes while it looks."""
    found = (Path(folder, name) for folder, _, files in os.walk(cluster.states / "pods") if name in files)
    return [each for each in found if each.parent.name == "shop"]


@pytest.fixture
async def cluster(rig, tmp_path, monkeypatch):
    if not kubectl.possible():
        pytest.skip("sandboxes can't be nested here")
    monkeypatch.setenv("PATH", kubectl.install(folder := tmp_path / "cluster"))
    yield await Cluster.begin(
        rig, kubectl.entry(), make_shop(tmp_path / "shop"), folder, folder / "claims/work"
    )
    await rig.stop()
    for pod in folder.glob("pods/*"):
        kubectl.delete(pod)


async def test_an_outside_agent_and_allowed_hosts_work_in_a_pod(rig, cluster, site):
    assert "refused a connection" in await cluster.bash(fetch := f"curl -s {site}")
    await press(rig, await outside.shown(rig, "private address"), ALLOW)
    assert "hello from outside" in await cluster.bash(fetch)
    await outside.begin(rig)
    assert await rig.ask("hello")
    assert list(cluster.states.glob("pods/**/sandbox/agents/*/*/*-owners")), screen(rig.chat.seen[-3:])
    assert not list(rig.data.glob("sandbox/agents/*/*/*/home/*"))


async def test_an_outside_agent_uses_a_key_in_a_pod_without_holding_it(rig, cluster, provider):
    (cluster.shop / "script").write_text(f"{PRELUDE}ask $URL/hello; {EVERYTHING}")
    await start(rig, provider, {"KEY": provider.access}, hosts=[provider.plain])
    await rig.ask(f"do: run URL=http://{provider.plain} bash script >printed 2>&1")
    seen = (cluster.shop / "printed").read_text(errors="replace")
    assert "welcome" in seen and "stand-in" in seen and not leaked(provider, seen), seen[:999]
    files = (Path(folder, name) for folder, _, names in os.walk(cluster.states / "pods") for name in names)
    assert not leaked(provider, str([each.read_bytes() for each in files if each.is_file()]))


async def test_a_task_is_set_up_fetches_and_opens_a_pull_request_with_no_token_there(rig, cluster, tmp_path):
    (tmp_path / "forge").mkdir()
    async with FakeGitHub(tmp_path / "forge") as forge:
        repo = await forge.create("shop", {"a.txt": "one\n", ".gitignore": ".env\nready\n"})
        clone = tmp_path / "clone"
        await forges.git(tmp_path, "clone", "-q", forge.remote(repo), clone, config=forge.login(forges.OWNER))
        (clone / ".env").write_text("KEY=pear\n")
        listed = {"path": clone, "machine": "k8s", "copy": [".env"], "setup": "cp .env ready"}
        await rig.start(
            forges={"home": {"kind": forge.kind, "url": forge.url, "token": forge.token}},
            workspaces={"shop": listed},
        )
        work = "cat ready && git fetch && echo two > a.txt && git add -A && git commit -m Fix"
        printed, thread = await cluster.task(work)
        assert "KEY=pear" in printed and "1 file changed" in printed, printed
        said = screen(await rig.ask("/pr", *thread))
        tip = await forge.tip(repo, f"sidegate/{cluster.folder.name}")
        assert tip == await forges.git(cluster.folder, "rev-parse", "HEAD") and "#1" in said, said
    files = (each for each in cluster.states.rglob("*") if each.is_file())
    assert not any(forge.token.encode() in each.read_bytes() for each in files)


async def test_restore_leaves_what_a_merge_in_the_pod_brought(rig, cluster):
    git(cluster.shop, "switch", "-qc", "up")
    (cluster.shop / "a.txt").write_text("merged\n")
    git(cluster.shop, "commit", "-qam", "Up")
    git(cluster.shop, "switch", "-q", "main")
    await cluster.bash("git merge up; echo mine > own.txt")
    await press(rig, await rig.reply("/undo"), "Restore files")
    assert (cluster.shop / "a.txt").read_text() == "merged\n" and not (cluster.shop / "own.txt").exists()


async def test_a_gateway_with_no_sandbox_of_its_own_needs_no_approval_for_a_pod(rig, cluster):
    (broken := cluster.states / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: not here' >&2; exit 1\n")
    broken.chmod(0o755)
    (hook := cluster.shop / ".git/hooks/commit-msg").write_text('#!/bin/sh\necho "home $HOME" >> "$1"\n')
    hook.chmod(0o755)
    await rig.start()
    assert await rig.gateway.assembly.base.workspaces.machine.problem()
    _, thread = await cluster.task("echo two > a.txt")
    assert "-one\n+two" in screen(await rig.ask("/diff", *thread))
    await cluster.until_pods(0, passing=3 * 3600)
    await rig.start()
    await press(rig, await rig.reply("/close", *thread), "Commit")
    assert "home /sandbox/home" in git(cluster.shop, "log", "--branches"), screen(rig.chat.seen[-3:])


async def test_the_gateways_own_settings_neither_reach_a_pod_nor_change(rig, cluster):
    (own := cluster.shop / ".env").write_text("token")
    (cluster.shop / "beside").write_text("plain")
    workspaces = rig.gateway.assembly.base.workspaces
    workspaces._options = replace(workspaces._options, hidden=[*workspaces._options.hidden, own])
    printed = await cluster.bash("cat beside .env; echo mine > .env")
    assert "plain" in printed and "token" not in printed
    await outside.shown(rig, "not taken from the pod")
    assert own.read_text() == "token"


async def test_an_idle_pod_with_a_repository_that_cannot_travel_stays(rig, cluster):
    await cluster.bash("git init -q inner; cd inner; echo x > x; git add x; git commit -qm Inner")
    pods = rig.gateway.assembly.base.workspaces.pods
    await pods.rest(*pods.all)
    assert pods.live and await outside.shown(rig, "is idle, but stays")
    await cluster.bash("rm -rf inner")
    await pods.rest(*pods.all)
    assert not pods.live


async def test_large_ignored_files_outlast_an_idle_pod_and_the_operators_stay_home(rig, cluster):
    (cluster.shop / ".git/info/exclude").write_text("*.bin\nnode_modules\n")
    (cluster.shop / "own.bin").write_bytes(bytes(6_000_000))
    await cluster.bash("truncate -s 6M result.bin; mkdir node_modules; touch node_modules/m")
    pods = rig.gateway.assembly.base.workspaces.pods
    await pods.rest(*pods.all)
    assert not pods.live and (cluster.shop / "result.bin").stat().st_size == 6 * 2**20
    assert (await cluster.bash("ls")).startswith("a.txt\nresult.bin\n\n")


async def test_a_closed_tasks_large_ignored_files_come_back(rig, cluster):
    (cluster.shop / ".git/info/exclude").write_text("*.bin\n")
    _, thread = await cluster.task("truncate -s 6M result.bin")
    await rig.ask("/close", *thread)
    await outside.shown(rig, "result.bin", 60)
    await cluster.until_pods(0)
    assert "6291456" in await cluster.bash("wc -c result.bin", *thread)


async def test_a_tasks_new_pod_is_set_up_once_before_its_first_command(rig, cluster):
    listed = {"path": cluster.shop, "machine": "k8s", "setup": "echo ran >> ~/count; echo . >> runs"}
    await rig.start(workspaces={"shop": listed})
    _, thread = await cluster.task("true")
    pods = rig.gateway.assembly.base.workspaces.pods
    await pods.rest(*pods.all)
    for _ in range(2):
        assert (await cluster.bash("cat ~/count runs", *thread)).startswith("ran\n.\n.\n\n")
    assert cluster.heard().count("setup has run") == 2


async def test_the_model_hears_of_an_edit_while_that_is_being_saved(rig, cluster, monkeypatch):
    await cluster.bash("true")
    pull, heard = Mirror.pull, asyncio.Event()

    async def slow(mirror, extent):
        if in_pods(cluster, "new.txt"):
            await heard.wait()
        await pull(mirror, extent)

    monkeypatch.setattr(Mirror, "pull", slow)
    asked = len(rig.model.requests)
    rig.wanted.append(call("write", file_path="new.txt", content="new"))
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "write")
    await outside.until(lambda: len(rig.model.requests) == asked + 2, 30)
    assert not (cluster.shop / "new.txt").exists()
    heard.set()
    await rig.settle()
    assert (cluster.shop / "new.txt").read_text() == "new"


async def test_too_much_to_save_keeps_a_pod_until_its_task_is_discarded(rig, cluster):
    _, thread = await cluster.task("git commit --allow-empty -m Kept; truncate -s 3G huge")
    pods = rig.gateway.assembly.base.workspaces.pods
    await pods.rest(*pods.all)
    assert pods.live and await outside.shown(rig, "is idle, but stays")
    await press(rig, await rig.reply("/close", *thread), "Discard")
    await outside.shown(rig, "goes with its pod", 60)
    await cluster.until_pods(0)
    assert "Kept" in git(cluster.shop, "log", "--branches")


async def test_a_silent_cluster_is_waited_for_and_is_no_loss(rig, cluster, monkeypatch):
    monkeypatch.setattr(outages, "QUIET_SECONDS", 0.2)
    await cluster.bash("true")
    rig.wanted.append(call("bash", command=f"echo ran >> count; {WAIT}; cat count", description="Build"))
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "build")
    await outside.until(lambda: in_pods(cluster, "count"), 60)
    cluster.switch.touch()
    (pod,) = rig.gateway.assembly.base.workspaces.pods.all
    os.killpg(host_of(pod.machine), signal.SIGKILL)
    await outside.shown(rig, "k8s is out of reach")
    in_pods(cluster, "count")[0].with_name("go").touch()
    cluster.mend()
    await outside.shown(rig, "k8s is back", 60)
    await rig.settle()
    assert cluster.result().count("ran") == 1 and (cluster.shop / "count").read_text() == "ran\n"
    assert "lost" not in screen(rig.chat.seen)


async def test_a_command_whose_pod_is_deleted_is_not_run_again(rig, cluster):
    await cluster.bash("echo saved > s.txt")
    rig.wanted.append(call("bash", command=f"touch unsaved; {WAIT}", description="Build"))
    rig.wanted.append(call("bash", command="ls", description="Look"))
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "build")
    await outside.until(lambda: in_pods(cluster, "unsaved"), 60)
    await cluster.delete_pods()
    await outside.shown(rig, "pod was lost", 60)
    await rig.settle()
    assert cluster.result().startswith("a.txt\ns.txt\n\n") and "Gone are" in cluster.heard()


async def test_a_bad_image_or_folder_is_named_and_holds_up_no_talk(rig, cluster):
    await rig.start(machines={"k8s": kubectl.entry(image="missing")})
    assert "Check the machine's `image`" in await cluster.bash("true")
    assert "one" in await cluster.use("read", file_path="a.txt")
    assert "ImagePullBackOff" in screen(await rig.ask("/status"))
    (cluster.shop / ".gitattributes").write_text("*.txt filter=git-crypt\n")
    assert "git-crypt keeps a.txt" in await cluster.bash("true")


async def test_a_pod_with_no_sandbox_asks_first(rig, cluster):
    await rig.start(sandbox=False)
    work = "echo two > a.txt; git commit -qam Two; git clone -q . ignored"
    (cluster.shop / ".git/info/exclude").write_text("ignored\n")
    rig.wanted.append(call("bash", command=work, description="Try"))
    for key, value in (("name", "A"), ("email", "a@example.org")):
        git(cluster.shop, "config", f"user.{key}", value)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "go")
    await press(rig, await outside.shown(rig, "git commit", 60), "Allow")
    await rig.settle()
    assert "Two" in git(cluster.shop, "log") and not git(cluster.shop, "status", "--porcelain")
    pods = rig.gateway.assembly.base.workspaces.pods
    await pods.rest(*pods.all)
    assert pods.live and await outside.shown(rig, "ignored is a repository of its own")
