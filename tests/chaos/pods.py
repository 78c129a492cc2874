"""A hardship of clusters: a task works in pods, which are deleted between its commands and during them."""

import asyncio

from tests.chaos.benches import Bench
from tests.chaos.crowd import OWNER
from tests.chaos.workshop import Workshop
from tests.machines import kubectl
from tests.stories.test_long_job import git


class PodBench(Bench):
    deleted = 0

    def __str__(self):
        return "the task in pods"

    @property
    def pods(self):
        return [each.parent for each in self.shop.parent.glob("cluster/pods/*/manifest")]

    async def work(self):
        await self._say(f"/workspace {self.shop.name}", self.shop.name)
        tag, answer = await self._run(self._step, "/task work\n")
        self._place, (folder,) = answer.place, self._tasks()
        await self._arrival(branch := f"sidegate/{folder.name}", tag)
        self._delete()
        last, _ = await self._run(lambda new: f"test -f loose-{tag} && {self._step(new)}")
        await self._arrival(branch, last)
        await self._lose_a_command()
        await self._press(
            await self._say("/close", "uncommitted changes"), "Commit", "The task is closed, and"
        )
        for each in (tag, last):
            assert git(self.shop, "show", f"{branch}:loose-{each}") == "once\n", "a file is lost or doubled"
        self.awaited = "the closed task's pod to go"
        while self.pods:
            await asyncio.sleep(0.1)

    def _step(self, tag):
        return f"{self._committing(tag, f'echo {tag}')} && echo once >> loose-{tag}"

    async def _lose_a_command(self):
        """A command that were run again would never end."""

        async def strike():
            while not any(any(pod.glob("work/**/home/begun")) for pod in self.pods):
                await asyncio.sleep(0.1)
            self._delete()

        tag, striking = self._story.tag("w"), asyncio.create_task(strike())
        self._story.work[tag] = "touch ~/begun; sleep 3600"
        try:
            await self._say(f"{tag} do: run it", "ran: |so it is set aside")
        finally:
            striking.cancel()

    def _delete(self):
        for pod in self.pods:
            kubectl.delete(pod)
            self.deleted += 1


class DeletedPods(Workshop):
    possible = staticmethod(kubectl.possible)

    async def __aenter__(self):
        await super(Workshop, self).__aenter__()
        telegram, shop = self.crowds[0].fake, self.folder / "podshop"
        self._benches, self._work = [PodBench(telegram, telegram.group(9), OWNER, "", self.story, shop)], []
        first = kubectl.install(self.folder / "cluster").partition(":")[0]
        self.variables["PATH"] = f"{first}:{self.variables['PATH']}"
        self.add("SIDEGATE_MACHINES", {"k8s": kubectl.entry()})
        self.add("SIDEGATE_WORKSPACES", {shop.name: {"path": str(shop), "machine": "k8s"}})
        return self

    async def __aexit__(self, *_):
        await super().__aexit__()
        for pod in self.folder.glob("cluster/pods/*"):
            kubectl.delete(pod)

    def felt(self, requests):
        return self._benches[0].deleted
