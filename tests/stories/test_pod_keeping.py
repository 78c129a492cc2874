"""What a pod must not take with it, and whom it must not hold up."""

import asyncio

from core.workspace.far.placing import Placing
from tests.agents import outside
from tests.fakes.model import call
from tests.gateway.features.looking import press
from tests.machines.pod_chats import WAIT
from tests.rig import OWNER
from tests.stories.test_long_job import git
from tests.stories.test_pods import cluster, in_pods

__all__ = ["cluster"]


async def test_an_idle_pod_with_no_sandbox_leaves_its_stash_on_a_branch(rig, cluster):
    await rig.start(sandbox=False)
    command = "echo stashed > a.txt; git -c user.name=A -c user.email=a@example.org stash"
    rig.wanted.append(call("bash", command=command, description="Try"))
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "go")
    await press(rig, await outside.shown(rig, "stashed", 60), "Allow")
    await rig.settle()
    await cluster.until_pods(0, passing=3 * 3600)
    (branch,) = git(cluster.shop, "branch", "--list", "sidegate/*").split()
    assert git(cluster.shop, "show", f"{branch}:a.txt") == "stashed\n"


async def test_recovering_the_checkpoints_waits_for_no_pod(rig, cluster, monkeypatch):
    rig.wanted.append(call("bash", command=f"touch begun; {WAIT}", description="Build"))
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "build")
    await outside.until(lambda: in_pods(cluster, "begun"), 60)
    asked, answered = asyncio.Event(), asyncio.Event()

    async def silent(*_):
        asked.set()
        await answered.wait()

    monkeypatch.setattr(Placing, "save_folder", silent)
    async with asyncio.timeout(20):
        await rig.gateway.assembly.parts.checkpoints.recover()
        await asked.wait()
    answered.set()
