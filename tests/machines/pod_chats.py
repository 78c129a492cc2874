"""A workspace on Kubernetes, used from the chat. The fixture `cluster` says what answers `kubectl`."""

import asyncio
import shutil
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gateway.cli.pod_checks import check_cluster
from gateway.features.machines.pods import LOOK_SECONDS
from tests.agents.outside import shown
from tests.fakes.model import Say
from tests.gateway.features.looking import press, screen
from tests.machines.chats import Far
from tests.machines.kubectl import NAMESPACE
from tests.rig import OWNER, USER
from tests.stories.test_long_job import git

WAIT = "until [ -e go ]; do sleep 0.05; done"


async def _settle(rig):
    async with asyncio.timeout(180):  # A pod takes its time to start.
        await rig.chat.host.settled()


@dataclass
class Cluster(Far):
    entry: dict
    volume: Path
    """The claim `work` leads here."""

    @classmethod
    async def begin(cls, rig, entry, shop, folder, volume):
        rig.wanted, rig.settle = [], partial(_settle, rig)
        rig.model.script = lambda _: Say(calls=[rig.wanted.pop(0)]) if rig.wanted else "Done."
        workspaces = {"shop": {"path": shop, "machine": "k8s", "allow": ["users"]}}
        await rig.start(machines={"k8s": entry}, workspaces=workspaces)
        await rig.ask("/workspace shop")
        return cls(rig, shop, folder, folder / "cut", entry, volume)

    async def kubectl(self, *words):
        done = await asyncio.to_thread(subprocess.run, ["kubectl", NAMESPACE, *words], capture_output=True)
        assert not done.returncode, done.stderr
        return done.stdout.decode()

    async def pods(self):
        selector = "--selector=app.kubernetes.io/name=sidegate-workspace"
        return (await self.kubectl("get", "pods", selector, "--output=name")).replace("pod/", "").split()

    async def delete_pods(self):
        for name in (names := set(await self.pods())):
            await self.kubectl("delete", "pod", name, "--ignore-not-found", "--wait=false")
        async with asyncio.timeout(90):
            while names.intersection(await self.pods()):
                await asyncio.sleep(0.5)

    async def until_pods(self, count, *, passing=0):
        async with asyncio.timeout(90):
            while len(await self.pods()) != count:
                await self.rig.pass_time(passing) if passing else None
                await asyncio.sleep(0.2)

    async def found_in_pod(self, word):
        """Lists the files of the one pod that hold a word."""
        (name,), search = await self.pods(), f"grep -rlIs -D skip {word} {self.rig.data} || true"
        return await self.kubectl("exec", "--stdin", "--container=workspace", name, "--", "sh", "-c", search)

    async def task(self, command, **more):
        await self.rig.ask("/workspace shop", OWNER, group := self.rig.chat.group())
        printed = await self.bash(command, OWNER, group, typed="/task work", **more)
        return printed, (OWNER, self.rig.chat.threads[-1])

    @property
    def folder(self) -> Path:
        (folder,) = self.rig.data.glob("workspaces/tasks/*")
        return folder

    def heard(self):
        return str(self.rig.model.requests[-1].messages)


async def test_talk_and_reading_make_no_pod_and_a_change_comes_home(rig, cluster):
    assert "one" in await cluster.use("read", file_path="a.txt", files=[("n.txt", b"fig")])
    assert "one" in await cluster.use("read", typed="/side look", file_path="a.txt")
    await rig.ask("/close")
    assert not await cluster.pods() and "none just now" in screen(await rig.ask("/status"))
    (cluster.shop / ".git/info/exclude").write_text("node_modules\n")
    printed = await cluster.bash(
        "cat uploads/n.txt; echo two > a.txt; mkdir node_modules; id > node_modules/m; env"
    )
    assert "fig" in printed and rig.model.key not in printed, printed
    assert (cluster.shop / "a.txt").read_text() == "two\n" and not (cluster.shop / "node_modules").exists()
    assert "uid=" in await cluster.use("read", file_path=f"{cluster.shop}/node_modules/m")
    assert "Its pod on k8s: connected." in screen(await rig.ask("/status"))
    assert "k8s" not in screen(await rig.ask("/status", USER))
    await rig.start()
    assert "-one\n+two" in screen(await rig.ask("/diff"))
    await rig.reply("/undo")
    await press(rig, await rig.reply("/undo"), "Restore files")
    (cluster.shop / "mine.txt").write_text("by hand\n")
    assert "one\nby hand" in await cluster.bash("cat a.txt mine.txt")
    await rig.ask("/workspace shop", USER)
    assert "No such file" in await cluster.bash("ls node_modules", USER)
    assert len(await cluster.pods()) == 2


async def test_a_task_outlasts_a_restart_and_its_pod_and_takes_the_last_with_it(rig, cluster):
    printed, thread = await cluster.task(
        "echo b > b.txt; git add b.txt; git commit -m 'Add b'; echo c > c.txt"
    )
    branch = f"sidegate/{cluster.folder.name}"
    assert "Add b" in git(cluster.shop, "log", branch), printed
    await cluster.bash(f"echo ran >> ~/count; {WAIT}; echo built", *thread, run_in_background=True)
    await rig.start()
    assert (await cluster.bash("touch go; cat ~/count", *thread)).count("ran") == 1
    async with asyncio.timeout(60):
        while "built" not in cluster.heard().replace("echo built", ""):
            await asyncio.sleep(0.05)
    await rig.settle()
    await cluster.bash("rm go; sleep 600", *thread, run_in_background=True)
    await cluster.delete_pods()
    assert (await shown(rig, "pod was lost", 60)).place == thread[1]
    await shown(rig, "Job ", 60)
    await rig.settle()
    printed = await cluster.bash("cat c.txt ~/count; git commit --amend -qm Amended; git status -sb", *thread)
    assert printed.startswith("c\n") and "No such file" in printed and f"## {branch}" in printed, printed
    assert "pod was lost" in cluster.heard() and not await rig.read(lambda tx: tx.jobs.running())
    await press(rig, await rig.reply("/close", *thread), "Commit")
    await rig.settle()
    log = git(cluster.shop, "log", "--name-only", branch)
    assert "c.txt" in log and "Amended" in log and "Add b" not in log, screen(rig.chat.seen[-3:])
    await cluster.until_pods(0)


async def test_an_idle_pod_goes_with_its_work_saved_but_not_while_a_job_runs(rig, cluster):
    _, thread = await cluster.task("echo stashed > a.txt; git stash; echo draft > d.txt")
    await cluster.bash(f"{WAIT}; echo late > late.txt", *thread, run_in_background=True)
    for _ in range(3):
        await rig.pass_time(3 * 3600)
        await asyncio.sleep(0.3)
    assert len(await cluster.pods()) == 1
    await cluster.bash("touch go", *thread)
    await cluster.until_pods(0, passing=3 * 3600)
    assert "stashed" in git(cluster.shop, "log", "--branches", "-p", "-m")
    assert "draft\nlate" in await cluster.bash("cat d.txt late.txt", *thread)
    assert "idle pod was removed" in cluster.heard() and "pod was lost" not in screen(rig.chat.seen)


async def test_forget_erases_in_the_pod_and_an_orphan_is_swept(rig, cluster):
    await cluster.bash("echo plumtree > ~/note", files=[("n.txt", b"plumtree")])
    assert len((await cluster.found_in_pod("plumtree")).split()) >= 2
    await press(rig, await rig.reply("/forget"), "Erase")
    await rig.settle()
    assert not await cluster.found_in_pod("plumtree")
    await rig.stop()
    shutil.rmtree(rig.data / "sandbox/mirrors")
    await rig.start()
    await cluster.until_pods(0, passing=LOOK_SECONDS)


async def test_a_volume_keeps_a_deleted_pods_files_and_is_emptied_at_the_end(rig, cluster):
    await rig.start(
        machines={"k8s": cluster.entry | {"kubernetes": cluster.entry["kubernetes"] | {"volume": "work"}}}
    )
    _, thread = await cluster.task("echo plum > ~/note")
    assert list(cluster.volume.rglob("note"))
    await cluster.delete_pods()
    await rig.start()
    assert "plum" in await cluster.bash("cat ~/note", *thread)
    await rig.ask("/close", *thread)
    await cluster.until_pods(0)
    assert not [each for each in cluster.volume.rglob("*") if each.is_file()]
    assert "lost" not in screen(rig.chat.seen)


async def test_doctor_tries_a_pod_and_leaves_none(rig, cluster):
    settings = rig.gateway.assembly.base.settings
    findings = await check_cluster(settings, "k8s")
    assert [each.status for each in findings] == ["ok", "ok"], findings
    await cluster.until_pods(0)
    settings.machines["k8s"].kubernetes.namespace = "sidegate"
    assert "access.yaml" in (await check_cluster(settings, "k8s"))[0].detail
    settings.machines["k8s"].kubernetes.namespace = "sidegate-work"
